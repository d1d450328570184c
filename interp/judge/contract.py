"""Judges a run against its high-level program, allowing just what the contract leaves open.

The program is plain data, as `dialects/programs.py` describes. The judge goes through its ops with
bounds in place of numbers. Where the run shows a tensor, the judge checks it against the bounds and
goes on from what was shown, so that a choice among ties is followed through the later ops.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from . import reference, rowwise, scalars
from .bounds import Array, Bounds, Mismatch, Shuffle
from .ranking import RANKING_OPS, Ranking

TOLERANCE = 1e-4
"""Of a probability, and relative to a weight. One approximate op may use a fifth of it."""

Data = Mapping[str, Any]
Progress = Callable[[int, int], None]
"""Told how many elements have been ranked, and of how many."""

_SMALLEST_NORMAL = float(np.finfo(np.float32).tiny)
_ARITHMETIC = ("addf", "subf", "mulf", "divf", "log", "sqrt")
_RESULT_NAMES = {"route": ("weight", "index"), "expert_weight": ("weight",), "sample": ("token",)}


@dataclass
class Verdict:
    mismatch: str | None = None
    """The first difference, if there is one."""
    unjudged: list[int] = field(default_factory=list[int])
    """The results of which the contract leaves some element open. Their others were judged."""


def judge(
    program: Data,
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    *,
    tolerance: float = TOLERANCE,
    subnormals: bool = True,
    progress: Progress | None = None,
) -> Verdict:
    """Judge the `outputs` of a run.

    Without `subnormals`, those may also count as zero, everywhere or in arithmetic alone.
    """

    def read(keeps: bool, computes: bool) -> Verdict:
        given, shown = ([_held(x, keeps) for x in each] for each in (inputs, outputs))
        evaluation = _Evaluation(program, given, tolerance, progress, computes)
        try:
            return evaluation.judge(shown)
        except Mismatch as wrong:
            where = f"{evaluation.subject}: row {wrong.row}, position {wrong.position}"
            return Verdict(f"{where}: {wrong}")

    with np.errstate(all="ignore"):
        verdict = read(keeps=True, computes=True)
        if subnormals or not verdict.mismatch:
            return verdict
        others = (read(keeps, computes=False) for keeps in (False, True))
        return next((each for each in others if not each.mismatch), verdict)


def evaluate(program: Data, inputs: Sequence[Array]) -> list[Bounds]:
    """What the contract determines about each result."""
    with np.errstate(all="ignore"):
        evaluation = _Evaluation(program, [_held(x, True) for x in inputs], TOLERANCE, None)
        return evaluation.run(program)


def _held(x: Array, subnormals: bool) -> Array:
    """Integers are held in f64, and every float in f32."""
    if x.dtype.kind in "iub":
        return x.astype(np.float64)
    x = np.asarray(x, np.float32)
    return x if subnormals else np.where(np.abs(x) < _SMALLEST_NORMAL, x * 0, x)


def _walk(block: Data) -> Iterator[Data]:
    for op in block["ops"]:
        yield op
        yield from _walk(op["body"]) if "body" in op else ()


class _Evaluation:
    def __init__(
        self,
        program: Data,
        inputs: Sequence[Array],
        tolerance: float,
        progress: Progress | None,
        computes_subnormals: bool = True,
    ) -> None:
        self._flushing = () if computes_subnormals else _ARITHMETIC
        self._program, self._tolerance, self._slack = program, tolerance, tolerance / 5
        self._known = dict(zip(program["arguments"], map(Bounds.exactly, inputs), strict=True))
        self._seen: dict[int, Array] = {}
        self._open: set[int] = set()
        ranked = (op["operands"][0] for op in _walk(program) if op["op"] in RANKING_OPS)
        self._progress, self._done = progress, 0
        self._total = sum(math.prod(self._shape(value)) for value in ranked)
        self.subject = ""
        """What is being judged, for the report of a mismatch."""

    def _shape(self, value: int) -> tuple[int, ...]:
        return tuple(self._program["values"][value]["shape"])

    def _type(self, value: int) -> str:
        return self._program["values"][value]["type"]

    def judge(self, outputs: Sequence[Array]) -> Verdict:
        results = self._program["results"]
        self._seen = dict(zip(results, outputs, strict=True))
        copies = list(self._trace_back(self._program))
        self.run(self._program)
        for number, (value, output) in enumerate(zip(results, outputs, strict=True)):
            self.subject = f"result {number}"
            self._known[value].check("element", output)
        for source, copy in reversed(copies):
            self._open |= {copy} if source in self._open else set()
        return Verdict(None, [number for number, x in enumerate(results) if x in self._open])

    def _trace_back(self, block: Data) -> Iterator[tuple[int, int]]:
        """A tensor is seen if a rearranged copy of it is. Gives each such tensor and its copy."""
        for op in reversed(block["ops"]):
            is_fused = op["op"] == "rows_fused"
            if is_fused or op["op"] in ("reshape", "transpose"):
                sources = op["body"]["results"] if is_fused else op["operands"]
                for source, copy in zip(sources, op["results"], strict=True):
                    if copy in self._seen:
                        seen = self._seen[copy]
                        seen = seen.swapaxes(1, 2) if op["op"] == "transpose" else seen
                        self._seen.setdefault(source, seen.reshape(self._shape(source)))
                        yield source, copy
                yield from self._trace_back(op["body"]) if is_fused else ()

    def run(self, block: Data, arguments: Sequence[Bounds] = ()) -> list[Bounds]:
        self._known.update(zip(block["arguments"], arguments, strict=False))
        for op in block["ops"]:
            name = op["op"]
            self.subject = name.replace("_", ".", 1) if name.startswith("rows_") else f"sort.{name}"
            found = self._apply(op, [self._known[value] for value in op["operands"]])
            names = _RESULT_NAMES.get(name, ("element",) * len(found))
            for value, bounds, what in zip(op["results"], found, names, strict=True):
                self._known[value] = self._observed(value, bounds, what)
        return [self._known[value] for value in block["results"]]

    def _observed(self, value: int, bounds: Bounds, what: str) -> Bounds:
        if (seen := self._seen.get(value)) is None:
            return bounds
        bounds.check(what, seen)
        if bounds.is_open(self._type(value).startswith("i")).any():
            self._open.add(value)
        return Bounds.exactly(seen)

    def _apply(self, op: Data, operands: list[Bounds]) -> Sequence[Bounds]:
        settings: Data = op.get("settings", {})
        if op["op"] in RANKING_OPS:
            return self._rank(op, operands)
        if op["op"] == "rows_fused":
            return self.run(op["body"], operands)
        if op["op"] == "rows_repeat":
            for _ in range(settings["count"]):
                operands = self.run(op["body"], operands)
            return operands
        if op["op"] == "dispatch":
            ids = operands[0].settled()
            found = reference.dispatch(ids.low, settings["experts"])
            return [Bounds.exactly(x).unless(~ids.is_exact.all()) for x in found]
        return [self._rowwise(op, settings, operands)] if op["results"] else []

    def _rowwise(self, op: Data, settings: Data, operands: list[Bounds]) -> Bounds:
        name, (result,) = op["op"], op["results"]
        shape = self._shape(result)
        operands, shuffle = self._in_one_order(op, operands)
        match name:
            case "rows_map":
                width = (*shape, 1)[1]
                found = self._map(op["body"], [rowwise.broadcast(x, width) for x in operands])
                found = found.moved(lambda x: np.broadcast_to(x, (shape[0], width)))
            case "rows_reduce":
                kind, segments = settings["kind"], settings.get("segments", 1)
                nnan, rank = settings["nnan"], settings.get("rank", 1)
                found = rowwise.reduce(operands[0], kind, segments, nnan, self._slack, rank)
                shuffle = None
            case "expert_weight":
                (weights, experts), expert, shuffle = operands, settings["expert"], None
                may_be = (experts.low <= expert) & (expert <= experts.high)
                chosen = weights.where(may_be, Bounds.exactly(np.zeros((), np.float32)))
                chosen = chosen.unless(may_be & ~experts.is_exact)
                chosen = chosen.moved(lambda x: x.reshape(-1, x.shape[-1]))
                found = rowwise.reduce(chosen, "sum", 1, False, self._slack)
            case "rows_scan":
                found = rowwise.scan(operands[0], self._slack)
            case "rows_search":
                found = rowwise.search(operands[0], operands[1], settings["least"], self._slack)
            case "rows_gather":
                found = rowwise.gather(*operands)
            case "rows_slice":
                columns = slice(settings["start"], settings["start"] + settings.get("size", 1))
                found = operands[0].moved(lambda x: x[:, columns])
            case "rows_iota":
                found = Bounds.exactly(
                    np.broadcast_to(np.arange(shape[1], dtype=np.float64), shape)
                )
            case "rows_constant":
                found = Bounds.exactly(scalars.from_bits(settings["bits"], self._type(result)))
            case "transpose":
                found = operands[0].moved(lambda x: x.swapaxes(1, 2))
            case _:
                assert name == "reshape", f"{name} has no meaning here"
                found = operands[0]
        return replace(found.moved(lambda x: x.reshape(shape)), shuffle=shuffle)

    def _in_one_order(
        self, op: Data, operands: list[Bounds]
    ) -> tuple[list[Bounds], Shuffle | None]:
        """Operands stay shuffled if the op treats all places of their rows alike."""
        name, shape = op["op"], self._shape(op["results"][0])
        if name == "rows_gather":
            shuffle = operands[1].shuffle
            is_kept = shuffle and shuffle.axis == -1 and len(shape) == 2
            kept = operands[1] if is_kept else operands[1].settled()
            return [operands[0].settled(), kept], kept.shuffle
        wide = [x for x in operands if name != "rows_map" or x.shape[1:] not in ((), (1,))]
        shuffle = wide[0].shuffle if wide else None
        is_kept = shuffle is not None and shuffle.axis == -1
        is_kept &= all(x.shuffle is shuffle and x.shape == wide[0].shape for x in wide)
        if name in ("rows_map", "reshape"):
            is_kept = is_kept and wide[0].shape[-1:] == shape[-1:]
        else:
            is_whole = op.get("settings", {}).get("segments", 1) == 1
            is_kept &= name in ("rows_reduce", "expert_weight") and is_whole
        kept = [x if is_kept and x in wide else x.settled() for x in operands]
        return kept, shuffle if is_kept else None

    def _map(self, body: Data, operands: Sequence[Bounds]) -> Bounds:
        known = dict(zip(body["arguments"], operands, strict=True))
        for op in body["ops"]:
            (result,), given = op["results"], op["operands"]
            types = self._type([result, *given][-1]), self._type(result)
            arguments = [known[value] for value in given]
            if op["op"] in self._flushing:
                arguments = [x.moved(lambda end: _held(end, False)) for x in arguments]
            known[result] = scalars.apply(
                op["op"], op.get("settings", {}), arguments, types, self._slack
            )
        return known[body["results"][0]]

    def _rank(self, op: Data, operands: list[Bounds]) -> list[Bounds]:
        def advance(elements: int) -> None:
            self._done += elements
            if self._progress:
                self._progress(self._done, self._total)

        named = {key: self._known[value] for key, value in op.get("named", {}).items()}
        ranking = Ranking(op, self._type(op["operands"][0]) == "i32", self._tolerance)
        seen = [self._seen.get(value) for value in op["results"]]
        shapes = [self._shape(value) for value in op["results"]]
        return ranking.judge(operands, named, seen, shapes, advance)
