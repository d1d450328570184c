"""Records: a key and its position, coded so that the best record is the greatest.

The vector unit compares words by sign and magnitude. That is the order of floats, except that a NaN
with its sign set comes last and −0 comes below +0. A search for the smallest flips every sign.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from .....dialects.sfpu import instructions as ops
from .....dialects.ttkernel import DataFormat
from ....builder import Scalar
from ...keys import INFINITY, LEAST_NORMAL, LEAST_WORD, LOW_HALF, QUIET_NAN, SIGN
from ...sfpu.allocation import Place
from ...sfpu.builder import RoutineBuilder, Vector
from ..selection import Selection

WORD_POSITIONS = 1 << 16
"""How many positions fit beside a bf16 key."""

Label = Vector | Place
"""What stands for a position in a record: a vector of them, or one number for all lanes."""


@dataclass(frozen=True)
class Records(ABC):
    WORDS: ClassVar[int] = 1
    PADDING: ClassVar[int] = LEAST_WORD
    """Each word of a record that loses to every other."""
    LAST_LABEL: ClassVar[int] = 0
    HAS_POSITION: ClassVar[bool] = True
    FLIP: ClassVar[int] = SIGN
    """Toggling these bits of each word that is compared reverses the order of records."""
    LAYOUT: ClassVar[str]

    is_f32: bool
    largest: bool
    nan_wins: bool
    """NaN is the greatest element, but `argmin` also prefers it. Without NaN, this is `largest`."""
    nnan: bool
    has_one_nan: bool
    """Whether the chip's multiply-add turns every NaN into `QUIET_NAN`, as Blackhole's does."""
    has_empty_places: bool
    """Whether a row may have fewer than k keys, so that padding is among the results."""

    @staticmethod
    def of(selection: Selection, words: int) -> Records:
        if not selection.indices:
            kind = Keys
        elif words == 1:
            kind = StableWords if selection.stable else Words
        else:
            kind = StablePairs if selection.stable else Pairs
        return kind(
            selection.element == DataFormat.FLOAT32,
            selection.largest,
            selection.largest or (selection.reduces and not selection.nnan),
            selection.nnan,
            selection.chip.name == "blackhole" and not selection.stable,
            selection.lengths,
        )

    @staticmethod
    def narrowest(selection: Selection, positions: int) -> Records:
        """The records of the fewest words that can tell so many positions apart."""
        is_short = selection.element == DataFormat.FLOAT16_B and positions <= WORD_POSITIONS
        return Records.of(selection, 1 if is_short else 2)

    @property
    def counts_down(self) -> bool:
        """Whether the label of position p is `LAST_LABEL − p`, rather than p."""
        return False

    @property
    def legend(self) -> str:
        """What the reader of a kernel has to know of its records."""
        text = f"A record is {self.LAYOUT}. The vector unit orders words by sign and magnitude"
        changes = ["NaN loses its sign"] * (not self.nnan)
        changes += ["keys are negated to find the smallest"] * (not self.largest)
        return f"{text}, so {' and '.join(changes)}." if changes else f"{text}, as floats are."

    def label(self, position: Scalar) -> Scalar:
        return self.LAST_LABEL - position if self.counts_down else position

    def builder(self, name: str, about: str, spare: range = range(0)) -> RoutineBuilder:
        return RoutineBuilder(name, about, spare=spare, paired=self.WORDS == 2)

    def parts(self, record: Vector) -> tuple[Vector, ...]:
        return (record, record.payload)[: self.WORDS]

    def compared(self, words: Sequence[Vector]) -> Sequence[Vector]:
        """Those of a record's words that decide its order."""
        return words[:1]

    @abstractmethod
    def words(self, r: RoutineBuilder, x: Vector, label: Label) -> Sequence[Vector]:
        """The record of an element, given as the bits of an f32. It may overwrite `x`."""

    def encode(self, r: RoutineBuilder, x: Vector, label: Label) -> Vector:
        """As `words`, in the registers that a swap needs."""
        key, *payload = self.words(r, x, label)
        if not payload:
            return key
        r.assign(record := r.fresh(2), key)
        r.assign(record.payload, payload[0])
        return record

    def flip(self, r: RoutineBuilder, record: Vector) -> None:
        r.emit(ops.MoveOp, "negate", record, record)

    def value(self, r: RoutineBuilder, record: Vector) -> Vector:
        """The element, as the bits of an f32. Those of a bf16 are in the high half alone."""
        return record if self.largest else r.negate(record)

    @abstractmethod
    def position(self, r: RoutineBuilder, record: Vector) -> Vector: ...

    def result_value(self, r: RoutineBuilder, record: Vector) -> Vector:
        worst = INFINITY | SIGN * self.largest
        return self._unless_empty(r, record, self.value(r, record), "floatb", worst >> 16)

    def result_index(self, r: RoutineBuilder, record: Vector) -> Vector:
        return self._unless_empty(r, record, self.position(r, record), "short", LOW_HALF)

    def _unless_empty(
        self, r: RoutineBuilder, record: Vector, result: Vector, mode: str, immediate: int
    ) -> Vector:
        """A result, with an immediate in the lanes whose record is padding."""
        if not self.has_empty_places:
            return result
        difference = r.unary(ops.NotOp, "", record) if self.PADDING else record
        result = r.copy(result)
        with r.where(difference, "eq0"):
            r.emit(ops.LoadImmediateOp, mode, result, imm=immediate)
        return result

    def compare(self, r: RoutineBuilder, greater: Vector, lesser: Vector, mode: str) -> None:
        r.order(greater, lesser, mode)

    def pad(self, r: RoutineBuilder, words: Sequence[Vector]) -> None:
        """Makes padding of the enabled lanes."""
        for part in words:
            r.emit(ops.LoadImmediateOp, "short", part, imm=self.PADDING & LOW_HALF)

    def key(self, r: RoutineBuilder, x: Vector) -> Vector:
        """A word that orders as the element does. Equal elements may have different ones."""
        if self.nan_wins and not self.largest:
            x = r.negate(x)
        if not self.nnan:
            x = self._with_positive_nan(r, x)
        return x if self.nan_wins else r.negate(x)

    def _with_positive_nan(self, r: RoutineBuilder, x: Vector) -> Vector:
        if self.has_one_nan:
            return r.mul(x, r.real(1))
        # With the largest payload, a negated NaN has the key of padding.
        if not self.nan_wins and (self.WORDS == 2 or self.has_empty_places):
            return _with_quiet_nan(r, x)
        # `sfpabs` clears the sign of all but NaN, so it differs from x just for negative numbers.
        return r.with_sign(x, r.xor(r.unary(ops.AbsoluteOp, "float", x), x))


def _with_quiet_nan(r: RoutineBuilder, x: Vector) -> Vector:
    """Overwrites every NaN of `x` with `QUIET_NAN`."""
    magnitude = r.with_sign(x, 0)
    with r.narrowing():
        r.emit(ops.IntegerAddOp, "sub_lt0", magnitude, r.shared(INFINITY))
        r.emit(ops.LoadImmediateOp, "floatb", x, imm=QUIET_NAN >> 16)
    return x


class Keys(Records):
    """The key alone, for a selection whose indices nothing reads."""

    HAS_POSITION: ClassVar = False
    LAYOUT: ClassVar = "one word, the key alone"

    def words(self, r: RoutineBuilder, x: Vector, label: Label) -> Sequence[Vector]:
        return [self.key(r, x)]

    def position(self, r: RoutineBuilder, record: Vector) -> Vector:
        raise NotImplementedError("these records have no position")


def _with_label(r: RoutineBuilder, key: Vector, label: Label) -> Vector:
    if isinstance(label, Vector):
        return r.xor(key, label)
    r.set_half(key, "lower", label)
    return key


class Words(Records):
    """A bf16 key above a position of 16 bits."""

    LAYOUT: ClassVar = "one word, with a bf16 key in its high half and the position in its low half"

    def words(self, r: RoutineBuilder, x: Vector, label: Label) -> Sequence[Vector]:
        return [_with_label(r, self.key(r, x), label)]

    def position(self, r: RoutineBuilder, record: Vector) -> Vector:
        r.set_half(position := r.copy(record), "upper", 0)
        return position


class StableWords(Records):
    """As `Words`, with one key for all zeros and one for all NaN.

    The lower position has to win a tie, so beside a positive key it is complemented.
    """

    LAST_LABEL: ClassVar = LOW_HALF
    LAYOUT: ClassVar = f"{Words.LAYOUT}, complemented beside a positive key to make ties stable"
    _LEAST_NAN: ClassVar = INFINITY + (1 << 16)

    @property
    def counts_down(self) -> bool:
        return self.nan_wins

    def words(self, r: RoutineBuilder, x: Vector, label: Label) -> Sequence[Vector]:
        """Makes the record of the magnitude, and turns it around for a negative number."""
        if self.nan_wins and not self.largest:
            x = r.negate(x)
        key = r.with_sign(x, int(self.nnan and not self.largest))
        if not self.nnan:
            r.order(r.shared(self._LEAST_NAN), key)
            key = key if self.nan_wins else r.negate(key)
        record = _with_label(r, key, label)
        with r.narrowing():
            if self.nnan:  # The way into DST has made −0 into +0.
                r.require(x, "lt0")
            else:  # The first sum is positive for −0, and the second for +0 and −NaN.
                r.emit(ops.IntegerAddOp, "imm_lt0", x, x, imm=-1)
                r.emit(ops.IntegerAddOp, "add_lt0", x, r.shared(LEAST_NORMAL))
            r.emit(ops.XorOp, "", record, r.shared(SIGN | LOW_HALF))
        return [record]

    def position(self, r: RoutineBuilder, record: Vector) -> Vector:
        position = r.copy(record)
        with r.where(position, "gte0"):
            r.emit(ops.NotOp, "", position, position)
        r.set_half(position, "upper", 0)
        return position


class Pairs(Records):
    """A key, and a position that follows it through paired swaps."""

    WORDS: ClassVar = 2
    LAYOUT: ClassVar = "a key, and a position in the next tile, which each swap moves along"

    def words(self, r: RoutineBuilder, x: Vector, label: Label) -> Sequence[Vector]:
        return self.key(r, x), label if isinstance(label, Vector) else r.immediate(label)

    def position(self, r: RoutineBuilder, record: Vector) -> Vector:
        return record.payload


class StablePairs(Records):
    """One number of 62 bits, in two positive words: the key's rank, and then the label.

    A swap leaves equal positive keys in place. So a comparator orders two records by their low
    words first, and then by their high words.
    """

    WORDS: ClassVar = 2
    PADDING: ClassVar = 0
    _TOP_BIT: ClassVar = 1 << 30
    LAST_LABEL: ClassVar = _TOP_BIT - 1
    FLIP: ClassVar = SIGN - 1
    LAYOUT: ClassVar = (
        "one number of 62 bits in two positive words, a tile apart: the key as an ordered integer, "
        "and then the position counted backwards, which makes ties stable"
    )

    @property
    def counts_down(self) -> bool:
        return True

    def compared(self, words: Sequence[Vector]) -> Sequence[Vector]:
        return words

    def flip(self, r: RoutineBuilder, record: Vector) -> None:
        for word in self.parts(record):
            r.emit(ops.XorOp, "", word, r.shared(self.FLIP))

    def words(self, r: RoutineBuilder, x: Vector, label: Label) -> Sequence[Vector]:
        assert isinstance(label, Vector), "a label of 30 bits is no immediate"
        if self.nan_wins and not self.largest:
            x = r.negate(x)
        if not self.nnan:
            x = _with_quiet_nan(r, x)
        rank = r.with_sign(x, 0)
        with r.where(x, "lt0" if self.nan_wins else "gte0"):
            r.emit(ops.IntegerAddOp, "sub", rank, r.constant(0))
        if self.is_f32:
            label = r.or_(r.shift(r.shift(rank, 31), -1), label)
        return r.xor(r.shift(rank, -1), r.shared(self._TOP_BIT)), label

    def value(self, r: RoutineBuilder, record: Vector) -> Vector:
        rank = r.shift(r.xor(record, r.shared(self._TOP_BIT)), 1)
        if self.is_f32:
            rank = r.or_(rank, r.shift(record.payload, -30))
        if not self.largest:
            rank = r.isub(r.constant(0), rank)
        return r.with_sign(r.unary(ops.AbsoluteOp, "int", rank), rank)

    def position(self, r: RoutineBuilder, record: Vector) -> Vector:
        return r.and_(r.unary(ops.NotOp, "", record.payload), r.shared(self.LAST_LABEL))

    def compare(self, r: RoutineBuilder, greater: Vector, lesser: Vector, mode: str) -> None:
        difference = r.copy(lesser.payload)
        with r.narrowing():
            r.emit(ops.IntegerAddOp, "sub_lt0", difference, greater.payload)
            r.exchange(greater, lesser)
        r.order(greater, lesser, mode)
