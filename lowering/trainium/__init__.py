"""Lowers the `sort` dialect to NKI kernels for AWS Trainium."""
