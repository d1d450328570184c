"""Selections that arrange the vendor's three top-k calls. They are the readable path."""
