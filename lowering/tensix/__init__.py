"""Lowerings to Tenstorrent Tensix."""
