"""Progress on standard error, shown only if that is a terminal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn


@contextmanager
def counting(label: str, total: int | None = None) -> Generator[Callable[[int], None]]:
    """Gives a function to tell how many of `total` are done."""
    console = Console(stderr=True)
    count = "{task.completed:,}" + f" of {total}" * bool(total)
    columns = TextColumn(label), BarColumn(), TextColumn(count), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not sys.stderr.isatty()
    ) as progress:
        task = progress.add_task(label, total=total)
        yield lambda done: progress.update(task, completed=done)
