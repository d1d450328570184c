"""How kernels are written: the instruction builder, and the tiling of matrices."""
