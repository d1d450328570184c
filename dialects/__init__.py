"""Ops, types, verifiers and assembly forms, and the machine facts of each target."""
