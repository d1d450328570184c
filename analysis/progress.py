"""How far a walk without data has come, judged by where its threads are in their kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from ..dialects import host
from ..interp.events import Thread, laps_around

Progress = Callable[[float], None]
"""Told, now and then, which share of the work is done."""


class WalkProgress:
    """Every launch counts alike, and so does every core of one."""

    def __init__(self, module: ModuleOp, progress: Progress | None) -> None:
        self._progress = progress
        self._launches = _count_launches(module) if progress else 1
        self._launch, self._cores, self._done, self._share = -1, 1, 0, 0.0

    def start_launch(self, cores: int) -> None:
        self._launch, self._cores, self._done = self._launch + 1, max(cores, 1), 0

    def finish_cores(self, done: int) -> None:
        self._done = done
        self.report(())

    def report(self, running: Sequence[Sequence[Thread]]) -> None:
        if self._progress:
            cores = self._done + sum(max(map(_position, core)) for core in running)
            share = (self._launch + cores / self._cores) / self._launches
            self._share = min(max(self._share, share), 1.0)
            self._progress(self._share)


def _count_launches(module: ModuleOp) -> int:
    """The ops of the entry function that belong to a target's dialect, and so launch something."""
    entry: func.FuncOp = host.entry_function(module)
    shared = ("host", "func", "arith", "scf")
    return max(sum(op.dialect_name() not in shared for op in entry.body.block.ops), 1)


def _position(thread: Thread) -> float:
    """The share of its outermost running loop that the thread has behind it."""
    position, part = 0.0, 1.0
    for loop, number in laps_around(thread.lap):
        part /= len(loop.indices)
        position += number * part
    return position
