"""The one lowering of all row-wise work: maps, reductions, scans, gathers, slices and repeats."""
