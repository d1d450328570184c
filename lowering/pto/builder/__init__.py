"""The layer in which PTO kernels are written, estimated and turned into IR."""
