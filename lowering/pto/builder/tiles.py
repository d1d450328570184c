"""The layer in which PTO kernels are written.

A kernel is written once, against `TileBuilder`, and run twice: by `Estimator`, which adds up its
cycles and bytes for the planner, and by `Writer`, which builds its IR.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from ....dialects.pto import arithmetic, movement
from ....dialects.pto.base import VectorOp
from ....dialects.pto.chips import BLOCK_BYTES, MAX_REPEAT, MAX_TILE_ROWS, REPEAT_BYTES, Chip
from ....dialects.pto.manual import Order
from ....dialects.pto.sync import FlagOp, Pipe, SetFlagOp, WaitFlagOp
from ....dialects.pto.types import PAD_MAX, PAD_MIN, PAD_ZERO, Element
from ...builder import Scalar, named
from ...chunks import round_up
from .storage import View, Window, ramp, whole_blocks

INF = float("inf")
WORD_BITS = 32
_PADS = {0.0: PAD_ZERO, INF: PAD_MAX, -INF: PAD_MIN}

Operand = View | Scalar | float


class DoesNotFit(Exception):
    """A plan asks for what the chip cannot do."""


class TileBuilder(ABC):
    """What one core does in one phase of a program."""

    def __init__(self, chip: Chip, cores: int, core: Scalar) -> None:
        self.chip = chip
        self.cores = cores
        self.core: Scalar = core
        self._floor: int = 0
        self._top: int = 0
        self._loaded: int | None = None
        self._events: dict[Pipe, int] = {}
        self._closing: list[Callable[[], None]] = []

    # What `Estimator` and `Writer` do differently.

    @abstractmethod
    def loop(self, count: Scalar, name: str) -> AbstractContextManager[Scalar]:
        """The body, for each index from 0 to `count`."""

    @abstractmethod
    def when_less(self, lhs: Scalar, rhs: Scalar, share: float) -> AbstractContextManager[None]:
        """The body, if `lhs < rhs`. For estimates, that holds `share` of the time."""

    @abstractmethod
    def portion(self, total: Scalar, parts: int, part: Scalar) -> tuple[Scalar, Scalar]:
        """The start and length of one of `parts` even shares of `total`."""

    @abstractmethod
    def minimum(self, lhs: Scalar, rhs: Scalar) -> Scalar: ...

    @abstractmethod
    def maximum(self, lhs: Scalar, rhs: Scalar) -> Scalar: ...

    @abstractmethod
    def running(self, count: int, name: str, body: Callable[[Scalar, Scalar], Scalar]) -> None:
        """A loop that carries a total from 0: `body(index, total)` gives the next one."""

    @abstractmethod
    def once(self, turn: Scalar) -> AbstractContextManager[None]:
        """The body, in the first turn of the loops around it."""

    @abstractmethod
    def unlikely(self, condition: Scalar) -> AbstractContextManager[None]:
        """The body, if a value read from data is not 0. Estimates take it to be 0."""

    @abstractmethod
    def otherwise(self) -> AbstractContextManager[None]:
        """The body, unless the `unlikely` one just before it ran."""

    @abstractmethod
    def read(self, tile: View, offset: Scalar, guess: int, typical: bool = False) -> Scalar:
        """An i32 of a tile, on the scalar pipe. Estimates take it to be `guess`.

        The audit covers all its values, as long as they only bound a loop or decide an `unlikely`
        branch. Otherwise it must be `typical`: the audit then takes the guess too, and says so.
        """

    @abstractmethod
    def phase(self, name: str) -> None:
        """Name the ops that follow."""

    def comment(self, text: str) -> None:  # noqa: B027
        """Explain the ops that follow, in emitted source."""

    @abstractmethod
    def sync_cores(self) -> None:
        """Let all pipes finish, and wait for the other cores, which may then load what was stored.

        Every core of the launch must call it equally often.
        """

    @abstractmethod
    def vector(self, op: type[VectorOp], dst: View, *ins: Operand, mode: str | None = None) -> None:
        """One op of the vector pipe, ordered after the one before."""

    @abstractmethod
    def sort_elements(self, dst: View, sources: Sequence[View], order: Order) -> None:
        """On `pto-manual`: the `vsort32` of one source, or the `vmrgsort4` of four."""

    @abstractmethod
    def load(self, dst: View, src: Window) -> None: ...

    @abstractmethod
    def store(self, dst: Window, src: View) -> None: ...

    @abstractmethod
    def flag(self, op: type[FlagOp], source: Pipe, sink: Pipe, event: Scalar) -> None: ...

    @abstractmethod
    def barrier(self, pipe: Pipe) -> None: ...

    # Work and memory.

    @contextmanager
    def share(self, items: int, batch: int = 1) -> Generator[tuple[Scalar, Scalar]]:
        """Loop over this core's items, `batch` at a time; yield the step and its first item.

        The last step goes back over items already done rather than run short, so that every
        tile is full.
        """
        if batch > items // self.cores:
            raise DoesNotFit(f"a batch of {batch} is more than a core's {items // self.cores} rows")
        first, count = self.portion(items, self.cores, self.core)
        with self.loop((count + (batch - 1)) // batch, "step") as step:
            done = step if batch == 1 else self.minimum(step * batch, count - batch)
            yield step, named("item", first + done)

    @contextmanager
    def on_cores(self, count: int) -> Generator[None]:
        """The body, on the first `count` cores, which then are all that it sees."""
        cores, core = self.cores, self.core
        with self.when_less(core if count < cores else 0, count, share=1.0):
            self.cores, self.core = count, core if count > 1 else 0
            yield
        self.cores, self.core = cores, core

    def alloc(self, name: str, element: Element, rows: int, cols: int) -> View:
        if rows > MAX_TILE_ROWS:
            raise DoesNotFit(f"a tile has at most {MAX_TILE_ROWS} rows, not {rows}")
        view = View.at(name, element, self._top, rows, cols)
        self.reserve(view.bytes)
        return view

    def alloc_like(self, name: str, tile: View, element: Element | None = None) -> View:
        if tile.col_major:
            return self.alloc_like(name, tile.flat, element).column
        fresh = self.alloc(name, element or tile.element, tile.rows, tile.cols)
        return fresh.valid(tile.valid_cols, tile.valid_rows)

    @property
    def first_free(self) -> int:
        """The address at which the next tile would lie."""
        return self._top

    def reserve(self, size: int) -> None:
        self._top += size
        if self._top > self.chip.usable_bytes:
            raise DoesNotFit(f"it needs more than the {self.chip.usable_bytes} bytes of UB")

    @contextmanager
    def scope(self) -> Generator[None]:
        """Free what the body allocates. Only the vector pipe may use such tiles."""
        top = self._top
        yield
        self._top = top

    @contextmanager
    def keeping(self, tile: View) -> Generator[None]:
        """Keep a tile at the start of UB through all the phases of the body."""
        assert tile.address == self._top == 0
        self._floor = self._top = tile.bytes
        yield
        self._floor = 0

    # Flags.

    def handshake(self, source: Pipe, sink: Pipe, event: Scalar) -> None:
        """Let `sink` go on only when `source` has done all that it was given."""
        self.flag(SetFlagOp, source, sink, event)
        self.flag(WaitFlagOp, source, sink, event)

    def await_loads(self) -> None:
        """Let the vector pipe go on only when all loads so far have landed."""
        if self._loaded is None:
            self._loaded = self._new_events(Pipe.MTE2, 1)
        self.handshake(Pipe.MTE2, Pipe.V, self._loaded)

    def on_close(self, step: Callable[[], None]) -> None:
        """Leave something for the end of the phase, before the wait for its last stores."""
        self._closing.insert(0, step)

    def credits(self, source: Pipe, sink: Pipe, count: int) -> int:
        """The first of `count` new flags, which start raised and are lowered by `close`."""
        first = self._new_events(sink if source == Pipe.V else source, count)
        for event in range(first, first + count):
            self.flag(SetFlagOp, source, sink, event)
            self._closing.append(lambda event=event: self.flag(WaitFlagOp, source, sink, event))
        return first

    def _new_events(self, pipe: Pipe, count: int) -> int:
        """Event ids for both directions between `pipe` and the vector pipe."""
        first = self._events.get(pipe, 0)
        self._events[pipe] = first + count
        return first

    def close(self) -> None:
        """Lower the flags that are still raised."""
        for step in self._closing:
            step()
        self._closing = []

    def start_afresh(self) -> None:
        """Free all of UB and every flag. All pipes must finish before they are used again."""
        self.close()
        self._top, self._events, self._loaded = self._floor, {}, None

    def next_phase(self) -> None:
        """Let all pipes finish, and start afresh."""
        self.start_afresh()
        self.barrier(Pipe.ALL)

    # Arithmetic. A method that returns nothing works in place.

    def update(self, op: type[VectorOp], tile: View, *others: Operand) -> None:
        self.vector(op, tile.flat, tile.flat, *map(_flat, others))

    def derive(self, name: str, op: type[VectorOp], tile: View, *others: Operand) -> View:
        result = self.alloc_like(name, tile)
        self.vector(op, result.flat, tile.flat, *map(_flat, others))
        return result

    def copy(self, dst: View, src: View) -> None:
        """Copy a tile, converting its elements if the types differ."""
        op = movement.TMovOp if dst.element == src.element else movement.TCvtOp
        if dst.col_major or (dst.is_full and src.is_full):
            dst, src = dst.flat, src.flat
        self.vector(op, dst, src)

    def copy_corner(self, dst: View, src: View) -> None:
        """Fill the valid part of `dst` from a tile of words whose rows may have another length."""
        src = src.valid(dst.valid_cols)
        if dst.cols == src.cols:
            self.copy(dst, src)
        else:  # TMOV wants one shape, and adding 0 to an integer keeps every bit.
            self.vector(arithmetic.TAddsOp, dst.holding(Element.I32), src.holding(Element.I32), 0)

    def converted(self, name: str, tile: View, element: Element) -> View:
        result = self.alloc_like(name, tile, element)
        self.copy(result, tile)
        return result

    def fill(self, tile: View, value: Scalar | float) -> None:
        self.vector(movement.TExpandsOp, tile.flat, value)

    def pad(self, tile: View, cols: Scalar, value: float) -> None:
        """Fill a tile beyond its valid rows and its first `cols` columns with 0 or an infinity."""
        whole = tile.valid(tile.cols)
        if (
            tile.rows > MAX_REPEAT and whole.is_full
        ):  # the header of A2/A3 skips rows of a tall tile
            for row in range(0, tile.rows, MAX_REPEAT):
                rows = min(MAX_REPEAT, tile.rows - row)
                self.pad(tile.shaped(rows, tile.cols, row * tile.cols), cols, value)
        elif not tile.valid(cols).is_full:
            padded = replace(whole, valid_rows=tile.rows, pad=_PADS[value])
            self.vector(movement.TFillPadInplaceOp, padded, whole.valid(cols))

    def compare(self, name: str, tile: View, predicate: str, other: View | float) -> View:
        mask = self.alloc(name, Element.UI8, 1, arithmetic.mask_bytes(tile.flat.cols))
        op = arithmetic.TCmpOp if isinstance(other, View) else arithmetic.TCmpsOp
        self.vector(op, mask, tile.flat, _flat(other), mode=predicate)
        return mask

    def words(self, mask: View, tile: View) -> View:
        """The mask of a whole tile, as i32."""
        return View.at(mask.name, Element.I32, mask.address, 1, tile.flat.cols // WORD_BITS)

    def overwrite(self, mask: View, tile: View, source: View) -> None:
        """Replace the elements of `tile` where `mask` is set."""
        with self.scope():
            tmp = self.alloc("tmp", tile.element, 1, whole_blocks(1, tile.element))
            self.vector(arithmetic.TSelOp, tile.flat, mask, source.flat, tile.flat, tmp)

    def keep(self, mask: View, tile: View, otherwise: Operand) -> None:
        """Replace the elements of `tile` where `mask` is clear."""
        with self.scope():
            tmp = self.alloc("tmp", tile.element, 1, whole_blocks(1, tile.element))
            if isinstance(otherwise, View):
                self.vector(arithmetic.TSelOp, tile.flat, mask, tile.flat, otherwise.flat, tmp)
            else:
                if self.chip.stages_scalars:  # the scalar pipe runs ahead, and writes `tmp`
                    self.handshake(Pipe.V, Pipe.S, 0)
                self.vector(arithmetic.TSelsOp, tile.flat, mask, tile.flat, tmp, otherwise)

    def column(self, name: str, rows: int) -> View:
        return self.alloc(name, Element.F32, 1, rows).column

    def reduce(
        self, name: str, op: type[arithmetic.RowReduceOp], tile: View, dst: View | None = None
    ) -> View:
        """A column with the maximum, the minimum or the sum of each row."""
        result = dst or self.column(name, tile.rows)
        with self.scope():
            lanes = REPEAT_BYTES // tile.element.size
            if tile.rows == 1 and tile.is_full and tile.cols % lanes == 0 and tile.cols > 4 * lanes:
                # One long row takes an instruction for each repeat; many short rows share one.
                tile = self.reduce(name, op, tile.shaped(tile.cols // lanes, lanes)).flat
            small = arithmetic.reduces_in_place(tile.cols, tile.element)
            tmp = self.alloc_like("tmp", tile.shaped(1, lanes) if small else tile)
            if op is not arithmetic.TRowSumOp or result.rows == tile.rows:
                self.vector(op, result, tile, tmp)
            elif tile.rows == 1:
                self.vector(op, result.flat, tile, tmp)
            else:
                # A sum needs as many rows as its source; a maximum of one packs it into a column.
                sums = self.alloc("sums", tile.element, tile.rows, 1)
                self.vector(op, sums, tile, tmp)
                self.vector(arithmetic.TRowMaxOp, result, sums, tmp)
        return result

    def broadcast(
        self, op: type[arithmetic.RowExpandOp], tile: View, column: View, dst: View | None = None
    ) -> None:
        """Combine each row with its value in `column`."""
        with self.scope():
            tmp = self.alloc("tmp", tile.element, 1, column.rows * BLOCK_BYTES // tile.element.size)
            self.vector(op, dst or tile, tile, column, tmp)

    def gather(self, dst: View, tile: View, indices: View) -> None:
        with self.scope():
            tmp = self.alloc_like("tmp", indices)
            self.vector(movement.TGatherOp, dst.flat, tile.flat, indices.flat, tmp.flat)

    def transpose(self, dst: View, src: View) -> None:
        with self.scope():
            count = round_up(src.rows, movement.TRANSPOSE_BLOCK) * src.cols
            self.vector(movement.TTransOp, dst, src, self.alloc("tmp", src.element, 1, count))

    def lanes(self, name: str, count: int) -> View:
        """Start to load 0, 1, 2, ... Only a later flag from the loading pipe makes it readable."""
        tile = self.alloc(name, Element.I32, 1, count)
        self.load(tile, Window(ramp(count), 0, 0))
        return tile


def _flat(operand: Operand) -> Operand:
    return operand.flat if isinstance(operand, View) else operand
