"""Finds the loops in straight-line code: stretches that repeat with other numbers."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

_LEAST_SAVING = 4
"""A loop must spare the reader this many statements."""
_MOST_TABLES = 2


class Course(NamedTuple):
    """A number in turn `i` of a loop: `first + step * i`, or `first + table[i]`."""

    first: int
    step: int = 0
    table: tuple[int, ...] = ()

    @staticmethod
    def through(numbers: Sequence[int]) -> "Course":
        if len(steps := {b - a for a, b in pairwise(numbers)}) <= 1:
            return Course(numbers[0], max(steps, default=0))
        return Course(min(numbers), table=tuple(x - min(numbers) for x in numbers))


class Stretch(NamedTuple):
    """The statements from `start` on, one for each course, run `turns` times."""

    start: int
    turns: int
    courses: Sequence[Course]

    @property
    def tables(self) -> list[tuple[int, ...]]:
        return list(dict.fromkeys(x.table for x in self.courses if x.table))


def stretches(shapes: Sequence[Hashable], numbers: Sequence[int]) -> Iterator[Stretch]:
    """Covers the statements in order. A loop repeats their shapes, and may vary their numbers."""
    letters: dict[Hashable, str] = {}
    text = "".join(letters.setdefault(shape, chr(len(letters))) for shape in shapes)
    start = 0
    while start < len(text):
        best = max(_loops(text, numbers, start), key=_saving, default=None)
        if not best or _saving(best) < _LEAST_SAVING:
            best = Stretch(start, 1, [Course(numbers[start])])
        yield best
        start += best.turns * len(best.courses)


def _saving(loop: Stretch) -> int:
    return (loop.turns - 1) * len(loop.courses) - len(loop.tables)


def _loops(text: str, numbers: Sequence[int], start: int) -> Iterator[Stretch]:
    again = start
    while 0 < (again := text.find(text[start], again + 1)) <= (start + len(text)) // 2:
        body, turns = text[start:again], 1
        while text.startswith(body, start + turns * len(body)):
            turns += 1
        if turns > 1:
            end = start + turns * len(body)
            courses = [Course.through(numbers[n : end : len(body)]) for n in range(start, again)]
            if len((loop := Stretch(start, turns, courses)).tables) <= _MOST_TABLES:
                yield loop
