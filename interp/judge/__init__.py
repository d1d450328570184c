"""The meaning of `sort` and `rows`, and the judge of a run.

Every emitted package carries a copy, so these modules import only NumPy and one another.
"""
