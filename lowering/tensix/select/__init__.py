"""Our own strategies for top-k, sort, argmax and argmin."""
