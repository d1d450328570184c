"""Seeded inputs for a program, drawn by the role that each argument plays in it.

Arrays of bf16 are held as f32, since NumPy has no such type.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .bounds import Array
from .contract import Data

KINDS = ("specials", "masked", "ties", "normal")
"""`specials` has NaN, infinities, zeros, the extremes of each type, and settings out of range.
`masked` keys are mostly infinite. `ties` has few distinct keys. All keep a program's promises."""

_LAYOUTS = ("reshape", "transpose")
_ORDERING = ("topk", "sort", "argmax", "argmin", "rows_select", "rows_argmax", "rows_argmin")
_SECOND_OPERANDS = {"sample": "draws", "expert_weight": "experts", "rows_gather": "indices"}


def draw(program: Data, seed: int, kind: str = "normal") -> list[Array]:
    """One array for each argument. Each has its own stream, so that none depends on another."""
    arrays: list[Array] = []
    for value in program["arguments"]:
        rng = np.random.default_rng([seed, value, KINDS.index(kind)])
        argument = _Argument(program, value, kind, rng)
        arrays.append(rounded(argument.draw(), argument.type))
    return arrays


def opaque(tensors: Sequence[Data]) -> Data:
    """A program of which only the arguments' shapes and types are known."""
    return {"arguments": [*range(len(tensors))], "ops": [], "results": [], "values": tensors}


def dtype_of(type: str) -> np.dtype[Any]:
    """How an element type of the IR is held."""
    if type in ("i1", "bf16"):
        return np.dtype("?" if type == "i1" else "f4")
    return np.dtype(f"{type[0]}{int(type.lstrip('uif')) // 8}")


def rounded(x: Array, type: str) -> Array:
    """`x` with only values of `type`. For bf16, the low bits are cut off."""
    held = np.array(x, dtype_of(type), order="C")
    if type == "bf16":
        held.view("u4")[...] &= 0xFFFF0000
    return held


@dataclass
class _Argument:
    program: Data
    value: int
    kind: str
    rng: np.random.Generator

    def __post_init__(self) -> None:
        tensor = self.program["values"][self.value]
        self.shape: tuple[int, ...] = tuple(tensor["shape"])
        self.type: str = tensor["type"]
        self.readers = list(_readers(self.program, self.value))

    def draw(self) -> Array:
        for op, role in self.readers:
            if (drawn := self._in_role(op, role)) is not None:
                return drawn
        if self.type == "i1":
            return self._uniform() < (0.1 if self.kind == "masked" else 0.7)
        return self._float_keys() if "f" in self.type else self._integer_keys()

    def _in_role(self, op: Data, role: str) -> Array | None:
        """None for keys and for the operands of arithmetic."""
        width = math.prod(self.program["values"][op["operands"][0]]["shape"][-1:])
        settings = op.get("settings", {})
        match op["op"], role:
            case _, "draws":
                return self._with_edges(self._uniform(), [0, 1 - 2**-24])
            case _, "lengths":
                k = settings.get("k", width)
                lengths = self.rng.integers(
                    0, (2 * k if self.kind == "ties" else width) + 1, self.shape
                )
                return self._with_edges(lengths, [0, 1, k, width], [-1, width + 1, 2**31 - 1])
            case _, "horizon":
                return np.full(self.shape, width)
            case _, "ids":
                # They are distinct, and too large to pass through f32 unharmed.
                return 2**30 + self._permutation()
            case _, "row_k":
                k = settings["k"]
                return self._with_edges(
                    self.rng.integers(1, k + 1, self.shape), [1, k], [-1, 0, k + 1]
                )
            case _, "row_p":
                return self._with_edges(1 - 0.9 * self._uniform(), [1], [-1, 0, 1.5, np.nan])
            case _, "row_temperature":
                return self._with_edges(0.3 + 1.2 * self._uniform(), [0, 1], [-1, np.inf, np.nan])
            case _, "row_min_p":
                return self._with_edges(0.2 * self._uniform(), [0], [-1, 1, 2, np.nan])
            case _, "bias":
                return np.zeros(self.shape) if self.kind == "ties" else 0.4 * self._uniform() - 0.2
            case "dispatch", _:
                experts = settings["experts"]
                ids = self.rng.integers(
                    0, min(experts, 2) if self.kind == "ties" else experts, self.shape
                )
                return self._with_edges(ids, [0, experts - 1], [-1, experts])
            case "expert_weight", "input":
                return self._uniform()
            case _, "experts":
                # A row's experts are distinct, and about half of the rows have this one.
                first = np.maximum(settings["expert"] - width, 0)
                order = self.rng.random((math.prod(self.shape) // width, 2 * width)).argsort()
                return (first + order[:, :width]).reshape(self.shape)
            case _, "indices":
                indices = self.rng.integers(0, width, self.shape)
                return self._with_edges(indices, [0, width - 1], [-1, width])
            case _:
                return None

    def _float_keys(self) -> Array:
        sizes = (math.prod(self.program["values"][x]["shape"]) for x in self.program["arguments"])
        direct = [op for op, _ in self.readers if _ranks(op)]
        if not direct and math.prod(self.shape) < max(sizes):
            return 0.25 + 0.75 * self._uniform()  # It may be a scale, a divisor or a probability.
        x = self.rng.standard_normal(self.shape, np.float32)
        if self.kind == "ties":
            bound = self._by_row([2, 4, 6])
            return np.clip(np.round(2 * x), -bound, bound) / 2
        promised = [op for op in _dependents(self.program, self.value) if _forbids_nan(op)]
        # Arithmetic could make NaN of an infinity, and so break the promise of a later op.
        if self.kind == "normal" or any(op not in direct for op in promised):
            return x
        if self.kind == "masked":
            worst = -np.inf if all(map(_keeps_largest, direct)) else np.inf
            return np.where(self._uniform() < self._by_row([0.5, 0.97, 0.9999]), worst, x)
        pool = [np.inf, -np.inf, 0.0, -0.0]
        if all(op["op"] in _ORDERING for op, _ in self.readers):
            limits = np.finfo(dtype_of(self.type))
            pool += [limits.max, limits.min, limits.tiny, limits.tiny / 2, -limits.tiny / 2]
        x = self._sprinkled(x, pool)
        if promised:
            return x
        # NaN leaves a row's weights open, so some rows go without.
        return np.where(self._by_row([True, False]), self._sprinkled(x, [np.nan, -np.nan]), x)

    def _integer_keys(self) -> Array:
        later = [op for op in _dependents(self.program, self.value) if _ranks(op)]
        if not any(_ranks(op) for op, _ in self.readers):
            # They may be indices, so those of a row are distinct and below its width.
            return self._uniform().argsort().reshape(self.shape)
        bits = min((_setting(op, "key_bits", 32) for op in later), default=32)
        low, high = (0, 2**bits - 1) if bits < 32 else (-(2**31), 2**31 - 1)
        x = self.rng.integers(low, high, self.shape, np.int32, endpoint=True)
        if self.kind == "ties":
            # Keys at both ends of the range that differ only in their lowest bits.
            near = np.minimum(x & 3, high)
            return np.where(self._uniform() < 0.5, high - near, low + near)
        if self.kind == "masked":
            return np.where(self._uniform() < 0.97, low, x)
        edges = [low, high, -1, 0, 1, 2**16 - 1, 2**16, 2**24, 2**24 + 1]
        return self._sprinkled(x, np.clip(edges, low, high)) if self.kind == "specials" else x

    def _uniform(self) -> Array:
        return self.rng.random(self.shape, np.float32)

    def _permutation(self) -> Array:
        return self.rng.permutation(math.prod(self.shape)).reshape(self.shape)

    def _by_row(self, choices: Sequence[float]) -> Array:
        """The choices in turn, from the first row on, shaped to broadcast along the last axis."""
        return np.resize(np.array(choices), (*self.shape[:-1], 1)[: len(self.shape)])

    def _sprinkled(self, x: Array, pool: Sequence[Any] | Array) -> Array:
        """Some rows get about three values of `pool`, and others consist of little else."""
        few = min(3 / math.prod(self.shape[-1:]), 0.2)
        chosen = self._uniform() < self._by_row([few, 0.3, 0.95])
        return np.where(chosen, self.rng.choice(np.array(pool, x.dtype), self.shape), x)

    def _with_edges(self, x: Array, legal: Sequence[float], beyond: Sequence[float] = ()) -> Array:
        """A quarter of a setting's values are replaced by edge cases, and half under `specials`."""
        special = self.kind == "specials"
        edges = self.rng.choice([*legal, *(beyond if special else ())], self.shape)
        return np.where(self._uniform() < (0.5 if special else 0.25), edges, x)


def _operands(op: Data) -> Iterator[tuple[int, str]]:
    """Each operand of `op`, with its role."""
    for position, operand in enumerate(op["operands"]):
        yield operand, _SECOND_OPERANDS.get(op["op"], "input") if position else "input"
    for role, operand in op.get("named", {}).items():
        yield operand, role


def _readers(block: Data, value: int) -> Iterator[tuple[Data, str]]:
    """Each op that reads `value`, under whatever shape, with the role that it has there."""
    for op in block["ops"]:
        for position, (operand, role) in enumerate(_operands(op)):
            if operand != value:
                continue
            if op["op"] in _LAYOUTS:
                yield from _readers(block, op["results"][0])
            elif op["op"] == "rows_fused":
                yield from _readers(op["body"], op["body"]["arguments"][position])
            else:
                yield op, role


def _dependents(block: Data, value: int) -> Iterator[Data]:
    """The ops whose results `value` may change, and all the ops in their bodies."""
    reached = {value}
    for op in block["ops"]:
        if any(operand in reached for operand, _ in _operands(op)):
            reached.update(op["results"])
            yield from _within(op)


def _within(op: Data) -> Iterator[Data]:
    yield op
    for inner in op["body"]["ops"] if "body" in op else ():
        yield from _within(inner)


def _setting(op: Data, name: str, default: Any) -> Any:
    return op.get("settings", {}).get(name, default)


def _ranks(op: Data) -> bool:
    return op["op"] in (*_ORDERING, "route", "sample")


def _forbids_nan(op: Data) -> bool:
    return _setting(op, "nnan", False) or op["op"] == "rows_assume_nnan"


def _keeps_largest(op: Data) -> bool:
    return _setting(op, "largest", not op["op"].endswith("argmin"))
