"""Converts a graph to a module of `sort` and `rows` ops."""

from .program import convert

__all__ = ["convert"]
