"""Top-k, sort and argmax on PTO."""
