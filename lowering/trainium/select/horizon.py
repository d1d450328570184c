"""Skips what lies past the rows' horizon, by choosing among selections of several widths.

An instruction's size is fixed when the kernel is compiled, and it works on many rows at once. So a
core finds the greatest horizon of its rows, and branches to the narrowest selection that covers it.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from xdsl.dialects.builtin import i32

from ....dialects.nisa.tensors import Alu
from ...chunks import ceil_div, ceil_log2
from ...planning import Unsupported
from ..builder.instructions import NkiBuilder
from ..builder.tiling import Matrix
from ..builder.views import View
from .chain import Prefix, Schedule, can_do
from .levels import Level
from .order import Task
from .search import Search

LEAST_WIDTH = 4096
"""Narrower rows would save less than the branch costs."""
_MOST_ROWS = 8192
"""A core's horizons lie in one partition."""
_MOST_PREFIXES = 4
_SAVING = 0.8
"""A prefix is worth its code if it takes at most this share of the next wider one's time."""
_NONE = "none"


def cheapest_prefixes(search: Search, task: Task) -> tuple[Prefix, ...]:
    """Narrowest first: powers of two, and k if there is nothing to sort."""
    if task.width < LEAST_WIDTH or task.rows > _MOST_ROWS:
        return ()
    least = max(task.k + (not task.sorted), LEAST_WIDTH // 8)
    widths = [1 << power for power in reversed(range(ceil_log2(least), ceil_log2(task.width)))]
    found, limit = list[Prefix](), search.best(task).cycles
    widths += [task.k] if task.k < task.width and not task.sorted else []
    for width in widths:
        if (best := search.best(replace(task, width=width))).cycles <= _SAVING * limit:
            found.insert(0, Prefix(width, best.levels))
            limit = best.cycles
    return tuple(found[:: ceil_div(len(found), _MOST_PREFIXES) or 1])


def spell_prefixes(prefixes: tuple[Prefix, ...]) -> str:
    return "/".join(f"{x.width}:{'+'.join(map(str, x.levels))}" for x in prefixes) or _NONE


def parse_prefixes(text: str, search: Search, task: Task) -> tuple[Prefix, ...]:
    found: list[Prefix] = []
    for each in text.split("/") if text != _NONE else ():
        digits, _, levels = each.partition(":")
        width = int(digits) if digits.isdecimal() and len(digits) <= 8 else 0
        if not max([task.k, *(x.width + 1 for x in found)]) <= width < task.width:
            raise Unsupported(
                f"needs prefixes such as '4096:snake', rising from {task.k} to under {task.width}, "
                f"not '{each}'"
            )
        found.append(Prefix(width, tuple(map(Level.parse, levels.split("+")))))
        shorter = replace(task, width=width)
        is_legal = task.rows <= _MOST_ROWS and can_do(shorter, found[-1].levels)
        if not (is_legal and search.fits_sbuf(shorter, found[-1].levels)):
            raise Unsupported(f"cannot keep {task.k} of a prefix by '{each}'")
    return tuple(found)


def by_horizon(
    nki: NkiBuilder, task: Task, schedule: Schedule, horizon: Matrix | None
) -> Iterator[tuple[Task, Schedule]]:
    """Builds the caller's body for each width, of which the device runs one."""
    if horizon is None or not schedule.prefixes:
        yield task, schedule
        return
    nki.phase("horizon")
    nki.comment("Branch to the narrowest selection that covers this core's longest row.")
    lengths = nki.load("horizon", horizon.data.at(0, (0, 1), (horizon.pitch, task.rows)))
    longest = nki.reduce("longest", Alu.MAXIMUM, lengths)
    variants = [*schedule.prefixes, Prefix(task.width, schedule.levels)]
    flags, least = list[View](), -math.inf
    for width, _ in variants:
        most = width if width < task.width else math.inf
        nearest = nki.map("nearest", longest, (Alu.MAXIMUM, least), (Alu.MINIMUM, most))
        flags.append(nki.map(f"within{width}", nearest, (Alu.EQUAL, longest), dtype=i32))
        least = width + 1
    for number in nki.branches(flags):
        width, levels = variants[number]
        yield replace(task, width=width), replace(schedule, levels=levels, prefixes=())
