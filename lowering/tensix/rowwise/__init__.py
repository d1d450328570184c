"""The row-wise work before and after a selection."""
