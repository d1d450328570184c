"""From vector code over any number of values, and from networks, to `sfpu` routines."""
