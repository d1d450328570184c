"""What a counter has been through, so that a wait knows which signals it follows."""

from __future__ import annotations

from bisect import bisect_left
from typing import Generic, TypeVar

T = TypeVar("T")


class History(Generic[T]):
    """The values of a counter since it was last assigned, each with a mark of its signal."""

    def __init__(self, value: int, mark: T) -> None:
        self.values, self.marks = [value], [mark]

    def record(self, value: int, mark: T) -> None:
        if value < self.values[-1]:
            self.values, self.marks = [], []
        self.values.append(value)
        self.marks.append(mark)

    def forget_below(self, value: int) -> None:
        """Drop what no wait for `value` or more can need."""
        count = bisect_left(self.values, value)
        del self.values[:count], self.marks[:count]

    def reaching(self, value: int) -> T:
        """The mark of the signal that first brought the counter to `value`."""
        return self.marks[bisect_left(self.values, value)]
