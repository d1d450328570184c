"""Command lines, file reading and reports."""
