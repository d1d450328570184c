"""The second selection of crowded rows, where a row does not fit one tile. `keys` says why."""

from dataclasses import replace
from itertools import pairwise

from ....dialects.pto.chips import REPEAT_BYTES, Chip
from ....dialects.pto.sync import Pipe
from ....dialects.pto.types import Element
from ...builder import named
from ...chunks import ceil_div
from ..builder.ports import Inbox, Outbox
from ..builder.program import Phase, cores_of, run_phases, stays_on_core, together
from ..builder.storage import Matrix, View, Window
from ..builder.tiles import TileBuilder
from ..keys import any_set
from .selection import Selection, Selector, kept

_CROWDED = View.at("crowded", Element.F32, 0, 1, REPEAT_BYTES // Element.F32.size)
"""The start of UB, where a core has room for a note of every core."""
_LONGEST_JOIN = 4096


def exact_phases(chip: Chip, selection: Selection, selector: Selector, often: bool) -> list[Phase]:
    """Select by score. Then, if some row proved crowded, select by class and join the two.

    The second selection is not left to a branch if it is needed `often`, or has many launches.
    """
    if not selection.keys.can_crowd:
        return selector(selection)
    x, k = selection.x, selection.k
    by_class = replace(
        selection,
        values=Matrix("classes", selection.keys.element, x.rows, k),
        indices=selection.indices and Matrix("places", Element.I32, x.rows, k),
        keys=selection.keys.by_class,
    )
    second, join = selector(by_class), _join_phase(selection, by_class)
    if often or any(phase.parameters for phase in second):
        return [*map(together, selector(selection), second), join]
    first, second = selector(replace(selection, crowded=_CROWDED)), [*second, join]
    if all(stays_on_core(chip, *pair) for pair in pairwise([*first, *second])):
        return [_each_core_for_itself(first, second)]
    return [_all_cores_together(chip, first, second)]


def _each_core_for_itself(first: list[Phase], second: list[Phase]) -> Phase:
    def body(b: TileBuilder) -> None:
        with b.keeping(_CROWDED):
            run_phases(b, first)
            b.handshake(Pipe.V, Pipe.S, 0)
            with b.unlikely(b.read(_CROWDED.holding(Element.I32), 0, guess=0)):
                b.comment(
                    "Some values of these rows share a score. Select again, by their classes."
                )
                b.next_phase()
                run_phases(b, second)

    return replace(first[0], body=body)


def _all_cores_together(chip: Chip, first: list[Phase], second: list[Phase]) -> Phase:
    """The cores exchange their notes at the meeting that the first selection has anyway."""
    reading, *merging = first
    notes = Matrix("crowded", Element.F32, 1, reading.cores(chip))

    def read_and_note(b: TileBuilder) -> None:
        reading.body(b)
        b.close()
        b.handshake(Pipe.V, Pipe.MTE3, 0)
        b.store(Window(notes, 0, b.core), _CROWDED.valid(1))

    def body(b: TileBuilder) -> None:
        with b.keeping(_CROWDED):
            run_phases(b, [replace(reading, body=read_and_note)])
            b.start_afresh()
            b.sync_cores()
            run_phases(b, merging)
            b.phase("see whether any row was crowded")
            b.load(_CROWDED.valid(notes.cols), Window(notes, 0, 0))
            b.handshake(Pipe.MTE2, Pipe.V, 0)
            answer = b.alloc("answer", Element.F32, 1, 1)
            any_set(b, _CROWDED.valid(notes.cols).holding(Element.I32), answer)
            b.handshake(Pipe.V, Pipe.S, 0)
            with b.unlikely(b.read(answer.holding(Element.I32), 0, guess=0)):
                b.comment("Some values of a row share a score. Select again, by their classes.")
                b.start_afresh()
                b.sync_cores()
                run_phases(b, second)

    return Phase(reading.name, 1, cores_of([*first, *second], chip), body, syncs=True)


def _join_phase(selection: Selection, by_class: Selection) -> Phase:
    """Correct the results where they lie."""
    rows, cols = selection.x.rows, min(kept(selection.k), _LONGEST_JOIN)
    parts = ceil_div(selection.k, cols)

    def body(b: TileBuilder) -> None:
        ours, theirs = ([Inbox(b, m, 1, cols) for m in x.results] for x in (selection, by_class))
        outbox = Outbox(b, selection.results, 1, cols)
        with b.share(rows * parts) as (_, item):
            row, col = named("row", item // parts), named("col", item % parts * cols)
            with outbox.send(row, col) as tiles:
                for inbox, tile in zip(ours, tiles, strict=True):
                    with inbox.receive(row, col, 0.0) as loaded:
                        b.copy(tile, loaded)
                with theirs[0].receive(row, col, 0.0) as classes:
                    plain = selection.keys.join(b, selection.values and tiles[0], classes)
                if selection.indices:
                    with theirs[1].receive(row, col, 0.0) as places:
                        b.keep(plain, tiles[-1], places)

    return Phase("join", rows, parts, body)
