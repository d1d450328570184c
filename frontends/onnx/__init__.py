"""Reads ONNX models, through the `onnx` package."""

from .reader import read_file, read_proto

__all__ = ["read_file", "read_proto"]
