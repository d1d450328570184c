"""The vector unit: routines of `sfpu` instructions, compiled to a few NumPy calls each."""
