"""The machine model of Tenstorrent Tensix."""
