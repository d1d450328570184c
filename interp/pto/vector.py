"""The tile ops of the vector pipe, but for the sorts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...dialects.pto import arithmetic, movement
from ...dialects.pto.base import VectorOp
from ...dialects.pto.types import PAD_MAX, PAD_ZERO, Element, Tile
from ...dialects.scalars import COMPARISONS
from ..arithmetic import quiet
from ..events import Events, Work
from ..executor import Semantics
from ..memory import DTYPES, Array, Fault, Region
from .core import IN_KERNEL, Core, checked
from .transfers import AtMost

VECTOR = Semantics()

Formula = Callable[..., Array]
"""Takes the op, the core, and an array for each of `ins` but `tmp`."""


class Call(NamedTuple):
    """One execution of an op, whose operands meet its constraints."""

    sources: Sequence[Tile]
    scalar: float | None
    tmp: Tile | None
    cycles: float


def _call(core: Core, op: VectorOp, ins: Sequence[Any], dst: Tile) -> Call:
    def decode() -> Call:
        named = dict(zip(op.form, ins, strict=True))
        scalar = named.pop("scalar", None)
        tiles: list[Tile] = list(named.values())
        checked(op.check, dst, tiles)
        tmp: Tile | None = named.pop("tmp", None)
        if isinstance(op, arithmetic.RowReduceOp):
            tmp = None if arithmetic.reduces_in_place(tiles[0].cols, dst.element) else tmp
        cycles = core.machine.costs.vector_cycles(type(op), dst, tiles)
        return Call(list(named.values()), scalar, tmp, cycles)

    return core.machine.once((op, *ins, dst), decode)


def _divide(op: VectorOp, core: Core, a: Array, b: Array) -> Array:
    return np.where(b == 0, np.nan, a / b)


def _maximum(op: VectorOp, core: Core, a: Array, b: Array) -> Array:
    return core.machine.maximum(quiet(a), quiet(b))


def _plain(function: Callable[..., Array]) -> Formula:
    def formula(op: VectorOp, core: Core, *operands: Array) -> Array:
        return function(*operands)

    return formula


def _row_max(op: VectorOp, core: Core, a: Array) -> Array:
    return core.machine.maximum.reduce(quiet(a), axis=1, keepdims=True)


def _minimum(op: VectorOp, core: Core, a: Array, b: Array) -> Array:
    return core.machine.minimum(quiet(a), quiet(b))


def _row_min(op: VectorOp, core: Core, a: Array) -> Array:
    return core.machine.minimum.reduce(quiet(a), axis=1, keepdims=True)


def _shift(op: VectorOp, core: Core, a: Array, bits: Array) -> Array:
    if not 0 <= int(bits) < 32:
        raise Fault(f"shifts by 0 to 31 bits, not {int(bits)}")
    return a << bits if isinstance(op, arithmetic.TShlsOp) else a >> bits


def _row_sum(a: Array) -> Array:
    return a.sum(axis=1, keepdims=True)


def _first_row(a: Array) -> Array:
    return a[:1]


def _pattern(op: VectorOp, core: Core, a: Array) -> Array:
    first, step = movement.MASK_PATTERNS[str(op.mode)]
    return a[:, first::step]


_FORMULAS: dict[type[VectorOp], Formula] = {
    arithmetic.TAbsOp: _plain(np.abs),
    arithmetic.TExpOp: _plain(np.exp),
    arithmetic.TLogOp: _plain(np.log),
    arithmetic.TAddOp: _plain(np.add),
    arithmetic.TAddsOp: _plain(np.add),
    arithmetic.TRowExpandAddOp: _plain(np.add),
    arithmetic.TSubOp: _plain(np.subtract),
    arithmetic.TRowExpandSubOp: _plain(np.subtract),
    arithmetic.TMulOp: _plain(np.multiply),
    arithmetic.TMulsOp: _plain(np.multiply),
    arithmetic.TRowExpandMulOp: _plain(np.multiply),
    arithmetic.TDivOp: _divide,
    arithmetic.TRowExpandDivOp: _divide,
    arithmetic.TMaxOp: _maximum,
    arithmetic.TMaxsOp: _maximum,
    arithmetic.TRowExpandMaxOp: _maximum,
    arithmetic.TMinsOp: _minimum,
    arithmetic.TMinOp: _minimum,
    arithmetic.TRowExpandMinOp: _minimum,
    arithmetic.TAndOp: _plain(np.bitwise_and),
    arithmetic.TOrOp: _plain(np.bitwise_or),
    arithmetic.TNotOp: _plain(np.invert),
    arithmetic.TShlsOp: _shift,
    arithmetic.TShrsOp: _shift,
    arithmetic.TRowMaxOp: _row_max,
    arithmetic.TRowMinOp: _row_min,
    arithmetic.TRowSumOp: _plain(_row_sum),
    movement.TExpandsOp: _plain(np.asarray),
    movement.TColExpandOp: _plain(_first_row),
    movement.TTransOp: _plain(np.transpose),
}


def _scalar(call: Call, element: Element) -> list[Array]:
    return [] if call.scalar is None else [np.array(call.scalar).astype(DTYPES[element])]


def _issue(
    core: Core,
    call: Call,
    result: Region,
    compute: Callable[[], Array],
    spoilt: Region | None = None,
    reads: Sequence[Region] | None = None,
    peeks: bool = False,
) -> Events:
    """Write `result`. The rest of `spoilt`, and all of `tmp`, is left undefined."""
    scratch = [core.whole(call.tmp)] if call.tmp else []
    scratch += [spoilt] if spoilt else []

    def apply() -> None:
        values = compute()
        for region in scratch:
            region.undefine()
        result.write(values)

    reads = [core.corner(tile) for tile in call.sources] if reads is None else reads
    yield from core.vector(
        reads, scratch if spoilt else [*scratch, result], apply, call.cycles, peeks=peeks
    )


VECTOR.untimed(*_FORMULAS, arithmetic.TCmpsOp, arithmetic.TSelsOp)


@VECTOR.of(*_FORMULAS, on=IN_KERNEL)
def by_formula(core: Core, op: VectorOp, *operands: Any) -> Events:
    *ins, dst = operands
    call = _call(core, op, ins, dst)

    def compute() -> Array:
        arrays = [*map(core.read, call.sources), *_scalar(call, dst.element)]
        values = _FORMULAS[type(op)](op, core, *arrays).astype(DTYPES[dst.element], copy=False)
        return values if values.shape == dst.valid else np.broadcast_to(values, dst.valid)

    spoilt = core.blocks(dst) if dst.element == Element.UI8 else None
    yield from _issue(core, call, core.corner(dst), compute, spoilt)


@VECTOR.of(movement.TMovOp, on=IN_KERNEL)
def tmov(core: Core, op: VectorOp, src: Tile, dst: Tile) -> Events:
    call = _call(core, op, [src], dst)
    yield from _issue(core, call, core.corner(dst), lambda: core.read(src), core.blocks(dst))


@VECTOR.of(movement.TCvtOp, on=IN_KERNEL)
def tcvt(core: Core, op: VectorOp, src: Tile, dst: Tile) -> Events:
    def convert() -> Array:
        values = core.read(src)
        return (np.rint(values) if dst.element == Element.I32 else values).astype(
            DTYPES[dst.element]
        )

    yield from _issue(core, _call(core, op, [src], dst), core.corner(dst), convert)


@VECTOR.of(movement.TFillPadInplaceOp, on=IN_KERNEL)
def tfillpad_inplace(core: Core, op: VectorOp, src: Tile, dst: Tile) -> Events:
    call, dtype = _call(core, op, [src], dst), DTYPES[dst.element]
    line, kept = dst.cols * dtype.itemsize, src.valid_cols * dtype.itemsize
    right = Region(core.ub, dst.address + kept, line - kept, ((line, src.valid_rows),))
    below = core.span(dst.address + src.valid_rows * line, (dst.rows - src.valid_rows) * line)
    beyond = [region for region in (right, below) if region.bytes]
    if isinstance(src, AtMost):
        beyond = [core.whole(dst)]

    def apply() -> None:
        limits = np.iinfo(dtype) if dtype.kind in "iu" else None
        least, greatest = (limits.min, limits.max) if limits else (-np.inf, np.inf)
        value = {PAD_ZERO: 0, PAD_MAX: greatest}.get(dst.pad, least)
        for region in beyond:
            region.write(np.full(region.bytes // dtype.itemsize, value, dtype))

    # The device rewrites the block in which the valid corner ends, so the load must have landed.
    yield from core.vector([core.corner(src)], beyond, apply, call.cycles, peeks=True)


@VECTOR.of(movement.TGatherOp, on=IN_KERNEL)
def tgather(core: Core, op: VectorOp, *operands: Tile) -> Events:
    *ins, dst = operands
    call, src = _call(core, op, ins, dst), ins[0]
    if op.mode:
        yield from _issue(core, call, core.corner(dst), lambda: _pattern(op, core, core.read(src)))
        return
    table = core.whole(src)

    def pick() -> Array:
        indices, count = core.read(ins[1]), src.rows * src.cols
        if (stray := (indices < 0) | (indices >= count)).any():
            raise Fault(f"is out of bounds: index {indices[stray][0]} in a tile of {count}")
        if not table.select(core.ub.defined).reshape(count, -1)[indices].all():
            raise Fault("picks an element that was never written")
        return table.peek(DTYPES[src.element])[indices]

    yield from _issue(
        core, call, core.corner(dst), pick, reads=[table, core.corner(ins[1])], peeks=True
    )


def _bits(core: Core, mask: Tile, data: Tile) -> Region:
    return core.span(mask.address, -(-data.valid_cols // 8))


@VECTOR.of(arithmetic.TCmpOp, arithmetic.TCmpsOp, on=IN_KERNEL)
def compare(core: Core, op: VectorOp, src: Tile, other: Any, mask: Tile) -> Events:
    call = _call(core, op, [src, other], mask)

    def compute() -> Array:
        operands: list[Any] = [*map(core.read, call.sources), *_scalar(call, src.element)]
        return np.packbits(COMPARISONS[str(op.mode).lower()](*operands), bitorder="little")

    spoilt = core.span(mask.address, arithmetic.mask_bytes(src.valid_cols))
    yield from _issue(core, call, _bits(core, mask, src), compute, spoilt)


@VECTOR.of(arithmetic.TSelOp, arithmetic.TSelsOp, on=IN_KERNEL)
def select(core: Core, op: VectorOp, *operands: Any) -> Events:
    *ins, dst = operands
    call = _call(core, op, ins, dst)
    mask, *sources = call.sources
    bits, scalar = _bits(core, mask, dst), _scalar(call, dst.element)
    reads = [bits, *map(core.corner, sources)]
    staged = None
    if scalar and call.tmp and core.machine.chip.stages_scalars:
        staged = core.span(call.tmp.address, dst.element.size)
        yield Work(writes=[staged], apply=partial(staged.write, *scalar))

    def compute() -> Array:
        chosen = np.unpackbits(bits.read(np.uint8), count=dst.valid_cols, bitorder="little")
        otherwise = [staged.read(DTYPES[dst.element])] if staged else scalar
        return np.where(chosen.view(np.bool_), *map(core.read, sources), *otherwise)

    yield from _issue(core, call, core.corner(dst), compute, reads=reads)
