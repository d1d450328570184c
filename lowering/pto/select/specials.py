"""Joining the two results that f32 with NaN needs. `keys.Guard` says why there are two."""

from dataclasses import replace

from ....dialects.pto.types import Element
from ..builder.program import Phase, row_phase, together
from ..builder.storage import Matrix
from ..builder.sweep import Sweep
from ..builder.tiles import TileBuilder
from ..keys import INFINITY_CLASS, NAN, NAN_CLASS, Guard
from .selection import Selection, Selector


def select_twice(result: Selection, selector: Selector) -> list[Phase]:
    """Select by value and by class, in the same launches, and join the two."""

    def copy(prefix: str, matrix: Matrix | None) -> Matrix | None:
        return matrix and replace(matrix, name=f"{prefix}_{matrix.name}")

    tied = replace(result, values=copy("tied", result.values), indices=copy("tied", result.indices))
    kinds = Matrix("classes", Element.F32, result.x.rows, result.k)
    keys = replace(result.keys, guard=Guard.CLASSES)
    classes = replace(result, values=kinds, indices=copy("class", result.indices), keys=keys)

    def join(b: TileBuilder) -> None:
        """Take each place from `tied`, unless its class is NaN or +inf."""
        sweep = Sweep(b, result.x.rows, result.k)
        kind_box = sweep.inbox(kinds)
        special = classes.indices and sweep.inbox(classes.indices)
        inboxes, outbox = [*map(sweep.inbox, tied.results)], sweep.outbox(*result.results)
        with sweep.rows() as row, sweep.chunks(result.k) as col:
            kind = kind_box.floats(row, col, 0.0)
            with outbox.send(row, col) as tiles:
                for inbox, tile in zip(inboxes, tiles, strict=True):
                    with inbox.receive(row, col, 0.0) as loaded:
                        b.copy(tile, loaded)
                if result.values:
                    b.keep(b.compare("numbers", kind, "LT", NAN_CLASS), tiles[0], NAN)
                if special:
                    with special.receive(row, col, 0.0) as theirs:
                        b.keep(b.compare("plain", kind, "LT", INFINITY_CLASS), tiles[-1], theirs)

    both = map(together, selector(tied), selector(classes))
    return [*both, row_phase("join", result.x.rows, join)]
