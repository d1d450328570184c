"""JAX, StableHLO, PyTorch and ONNX, into the `sort` and `rows` dialects."""
