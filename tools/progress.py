"""Progress on standard error, shown only if that is a terminal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn


def counting(label: str, total: int | None) -> AbstractContextManager[Callable[..., None]]:
    """Gives a function to tell how many of `total` are done, and a new total if there is one."""
    return _bar(label, total, "{task.completed:,}" + " of {task.total:,}" * bool(total))


def sharing(label: str) -> AbstractContextManager[Callable[[float], None]]:
    """Gives a function to tell which share of the work is done."""
    return _bar(label, 1, "{task.completed:.0%}")


@contextmanager
def _bar(label: str, total: int | None, count: str) -> Generator[Callable[..., None]]:
    columns = TextColumn(label), BarColumn(), TextColumn(count), TimeElapsedColumn()
    console, hidden = Console(stderr=True), not sys.stderr.isatty()
    with Progress(*columns, console=console, transient=True, disable=hidden) as progress:
        task = progress.add_task(label, total=total)

        def update(done: float, total: int | None = None) -> None:
            progress.update(task, completed=done, total=total)

        yield update
