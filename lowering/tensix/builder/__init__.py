"""Builders of Tensix programs: kernels, buffers, and the ways that tiles reach DST."""
