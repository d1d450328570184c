"""Lowered IR to vendor source: one device op, one call."""
