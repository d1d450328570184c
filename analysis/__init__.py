"""Audits and cost: the interpreter's executor, run without data."""
