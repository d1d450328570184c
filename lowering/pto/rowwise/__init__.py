"""The row-wise work around a selection."""
