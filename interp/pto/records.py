"""What the block sort and the merge do to records, on arrays alone."""

import numpy as np
from numpy.typing import NDArray

from ...dialects.pto.chips import SORT_BLOCK
from ...dialects.pto.pointers import Merge
from ...dialects.pto.types import Element
from ..memory import Fault

Bits = NDArray[np.uint32]
"""Score bits, an f16's in the low half; or records, as a row of score bits and an index each."""

_INFINITY = {Element.F32: 0x7F800000, Element.F16: 0x7C00}


def _ranks(bits: Bits, score: Element, zeros_tie: bool) -> NDArray[np.int64]:
    """Integers that rise as the scores fall."""
    sign = 1 << 8 * score.size - 1
    wide = bits.astype(np.int64)
    magnitude = wide & (sign - 1)
    if np.count_nonzero(magnitude > _INFINITY[score]):
        raise Fault("meets a NaN score, for which the hardware has no order")
    return np.where(wide & sign, magnitude + (not zeros_tie), -magnitude)


def sort_blocks(bits: Bits, indices: Bits, score: Element, zeros_tie: bool) -> Bits:
    ranks = _ranks(bits, score, zeros_tie).reshape(-1, SORT_BLOCK)
    order = _stable_order(ranks)
    return np.stack((bits[order], indices[order]), axis=1)


def _stable_order(ranks: NDArray[np.int64]) -> NDArray[np.int64]:
    """The flat positions that sort each row. A position in the low bits breaks the ties."""
    keyed = ranks << 24 | np.arange(ranks.size).reshape(ranks.shape)
    keyed.sort(axis=-1)
    return keyed.ravel() & 0xFFFFFF


def merge(records: Bits, words: Merge, score: Element, zeros_tie: bool) -> tuple[Bits, list[int]]:
    """Merge lists that stand one after another. Also gives how many records each list gave."""
    ranks = _ranks(records[:, 0], score, zeros_tie).reshape(words.repeat, -1)
    ends = np.add.accumulate(words.lengths)
    rising = ranks[:, 1:] < ranks[:, :-1]
    rising[:, ends[:-1] - 1] = False
    if np.count_nonzero(rising):
        culprit = int((ends <= rising.any(axis=0).argmax()).sum())
        raise Fault(f"needs sorted input, and list {culprit} is not in descending order")
    order = _stable_order(ranks)
    if not words.exhausted:
        return records.take(order, axis=0), list(words.lengths)
    order = order[: np.flatnonzero(np.isin(order, ends - 1))[0] + 1]
    taken = np.bincount(np.searchsorted(ends, order, side="right"), minlength=len(ends))
    return records[order], taken.tolist()
