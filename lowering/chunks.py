"""Cutting work into chunks, and sharing it between cores."""

from __future__ import annotations

from .builder import Scalar, minimum, named


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, multiple: int) -> int:
    return ceil_div(a, multiple) * multiple


def ceil_log2(a: int) -> int:
    return (a - 1).bit_length()


def next_power_of_two(a: int) -> int:
    return 1 << ceil_log2(a)


def share(items: int, parts: int, part: Scalar) -> tuple[Scalar, Scalar]:
    """The first item and the end of `part`'s share. Shares differ by one, the larger first."""
    each, extra = divmod(items, parts)
    if extra == 0:
        first = named("first", part * each)
        return first, first + each
    first = named("first", part * each + minimum(part, extra))
    return first, named("end", (part + 1) * each + minimum(part + 1, extra))
