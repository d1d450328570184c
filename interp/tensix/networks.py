"""The compare-exchange networks of `topk_local_sort`, `topk_merge` and `topk_rebuild`.

They follow ckernel_sfpu_topk.h comparator by comparator, so ties and unsorted input come out as
they do on the device. A network acts on the 64 rows of a slab, each column on its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...dialects.ttkernel.costs import wide_steps
from .formats import Words, flush_subnormals, rank

ROWS = 64
Rows = NDArray[np.intp]
Keys = NDArray[np.int64]


class Comparator(NamedTuple):
    """Swaps two rows where `first` is below `second`, or, if `inverted`, where it is not."""

    first: int
    second: int
    inverted: bool = False


Layer = list[Comparator]


class _Step(NamedTuple):
    """A layer, as a gather that brings its first rows to the top and its second rows below."""

    gather: Rows
    pairs: int
    inverted: NDArray[np.bool_] | None


@dataclass(frozen=True)
class Ties:
    """What a comparator makes of equal values.

    Silicon takes a negative value to be below its equal (SFPSWAP.md for Blackhole); ttsim 1.10.0
    does not. With `by_index`, the indices decide: 1 ranks the lower index below, −1 above.
    """

    negatives_swap: bool = True
    by_index: int = 0


class Network:
    """Layers of comparators. The first `held` run in registers, before any value is stored.

    `result_rows` says which row of the network each row of DST is stored from.
    """

    def __init__(
        self, layers: Sequence[Layer], held: int = 1, result_rows: Sequence[int] = range(ROWS)
    ) -> None:
        self._held = held
        self.mixes_tiles = any((c.first ^ c.second) & ROWS // 2 for each in layers for c in each)
        self._steps: list[_Step] = []
        place = np.arange(ROWS)
        for layer in layers:
            compared = [c.first for c in layer] + [c.second for c in layer]
            order = np.array(compared + sorted(set(range(ROWS)) - set(compared)))
            inverted = np.array([[c.inverted] for c in layer])
            self._steps.append(
                _Step(place[order], len(layer), inverted if inverted.any() else None)
            )
            place = np.argsort(order)
        self._restore = place[list(result_rows)]

    def run(self, values: Words, indices: Words | None, ties: Ties) -> None:
        """Sorts in place. Without indices the values are fused keys, which are not floats."""
        if not self._steps:
            return
        keys = _join(values, indices, ties)
        # A store of floats flushes subnormals, so only the layers before the first one see them.
        flush = indices is not None and bool((((values << 1) - 1) < 0x00FFFFFF).any())
        stored = min(self._held, len(self._steps))
        for done, (gather, pairs, inverted) in enumerate(self._steps, 1):
            keys = keys.take(gather, axis=0)
            first, second = keys[:pairs], keys[pairs : 2 * pairs]
            if ties.by_index:
                swap = first < second
            else:
                low, high = first >> 32, second >> 32
                if ties.negatives_swap:
                    high -= high >> 63
                swap = low < high
            if inverted is not None:
                swap ^= inverted
            change = first ^ second
            change *= swap
            first ^= change
            second ^= change
            if flush and done == stored:
                loaded = keys[: 2 * pairs]
                words = flush_subnormals(_values(loaded))
                loaded[:] = rank(words).astype(np.int64) << 32 | loaded & 0xFFFFFFFF
        _split(keys.take(self._restore, axis=0), values, indices, ties)


def _values(keys: Keys) -> Words:
    return rank((keys >> 32).astype(np.int32)).view(np.uint32)


def _join(values: Words, indices: Words | None, ties: Ties) -> Keys:
    keys = rank(values).astype(np.int64) << 32
    if indices is not None:
        keys |= ~indices if ties.by_index < 0 else indices
    return keys


def _split(keys: Keys, values: Words, indices: Words | None, ties: Ties) -> None:
    values[:] = _values(keys)
    if indices is not None:
        indices[:] = ~keys if ties.by_index < 0 else keys


def _layer(rows: Sequence[int], phase: int, distance: int, idir: int) -> Layer:
    layer: Layer = []
    for r in (r for r in range(len(rows)) if not r & distance):
        low, high = rows[r], rows[r + distance]
        ascending = bool((r >> (phase + 1) & 1) ^ (idir if phase >= 3 else 0))
        # The header ascends in two ways, which differ on ties: by exchanging the operands of a
        # swap, and by inverting its condition.
        if ascending and (phase == 0 or distance >= 16):
            layer.append(Comparator(high, low))
        else:
            layer.append(Comparator(low, high, inverted=ascending))
    return layer


def wide_layers(phase: int, idir: int, steps: range) -> list[Layer]:
    return [_layer(range(ROWS), phase, 16 if step == 5 else 32, idir) for step in steps]


def _phase(rows: Sequence[int], phase: int, idir: int, steps: range) -> list[Layer]:
    narrow = [_layer(rows, phase, 1 << bit, idir) for bit in range(min(phase, 3), -1, -1)]
    return wide_layers(phase, idir, steps) + narrow


@cache
def local_sort(
    idir: int, end_phase: int, start_phase: int = 0, end_step: int = 0, start_step: int = 0
) -> Network:
    phases = range(start_phase, end_phase + 1)
    steps = {p: wide_steps(p, start_phase, end_phase, end_step, start_step) for p in phases}
    layers = [layer for p in phases for layer in _phase(range(ROWS), p, idir, steps[p])]
    return Network(layers, held=1 if steps.get(start_phase) else min(start_phase, 3) + 1)


@cache
def merge(idir: int, m_iter: int, k: int) -> Network:
    run = min(k, 32)
    distance = min(32, run << m_iter)
    blocks = max(ROWS >> m_iter, 2 * run) // (2 * run)
    lows = [2 * distance * block + r for block in range(blocks) for r in range(run)]
    pairs = [(low + distance, low) if idir else (low, low + distance) for low in lows]
    return Network([[Comparator(first, second) for first, second in pairs]])


@cache
def rebuild(idir: int, m_iter: int, k: int, skip_second: int) -> Network:
    phase = k.bit_length() - 2
    if k >= 32:
        return Network(_phase(range(ROWS), phase, idir, range(phase + 1, 4, -1)))
    distance = min(32, k << (m_iter + 1))
    total = max(32 >> m_iter, 2 * k) >> skip_second
    runs = min(max(total, 16) // k, ROWS // distance)
    rows = [distance * run + r for run in range(runs) for r in range(k)]
    return Network(_phase(rows, phase, idir, range(0)), held=phase + 1)


class FullSort:
    """What Tenstorrent's emulator runs in place of a network: a stable sort of `run` rows each."""

    def __init__(self, idir: int, run: int) -> None:
        self._sign, self._run = (1 if idir else -1), run
        self.mixes_tiles = False
        """Unlike a network, it treats a tile that was never loaded as whatever DST last held."""

    def run(self, values: Words, indices: Words | None, ties: Ties) -> None:
        keys = _join(values, indices, ties).reshape(ROWS // self._run, self._run, -1)
        order = np.argsort(self._sign * (keys >> (0 if ties.by_index else 32)), 1, kind="stable")
        _split(np.take_along_axis(keys, order, 1).reshape(ROWS, -1), values, indices, ties)
