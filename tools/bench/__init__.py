"""The problems, figures and reports of `sortir bench`."""
