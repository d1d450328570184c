"""The ops that work along one axis. Their tensors become matrices, judged a block at a time."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from .bounds import ANYTHING, Array, Bounds, Mismatch, Shuffle
from .reference import Router
from .routing import judge_route
from .sampling import judge_sample
from .selection import Selection

_SELECTIONS = ("topk", "sort", "argmax", "argmin", "rows_select", "rows_argmax", "rows_argmin")
RANKING_OPS = (*_SELECTIONS, "route", "sample")

_BLOCK = 1 << 21
"""The elements in a block of rows, which bounds the judge's memory."""


class Ranking:
    def __init__(self, op: Mapping[str, Any], is_integer: bool, tolerance: float) -> None:
        self._name, self._settings = op["op"], op["settings"]
        self._is_integer, self._tolerance = is_integer, tolerance
        self._is_shuffled = self._hides_places = False

    def judge(
        self,
        operands: Sequence[Bounds],
        named: Mapping[str, Bounds],
        seen: Sequence[Array | None],
        shapes: Sequence[tuple[int, ...]],
        advance: Callable[[int], None],
    ) -> list[Bounds]:
        """The bounds of the results, which have `shapes`, given those that the run shows."""
        rank = len(operands[0].shape)
        axis = (
            1 if self._name.startswith("rows_") else self._settings.get("dim", -1)
        ) % rank - rank

        def as_rows(x: Array) -> Array:
            if x.ndim < rank:
                return x.reshape(-1)
            return np.moveaxis(x, axis, -1).reshape(-1, x.shape[axis])

        given = self._settled({**dict(zip(("x", "draws"), operands, strict=False)), **named}, axis)
        bias = given.pop("bias", None)
        given = {name: each.moved(as_rows) for name, each in given.items()}
        shown = [None if each is None else as_rows(each) for each in seen]
        count, width = given["x"].shape
        step, blocks = max(1, _BLOCK // width), list[Sequence[Bounds]]()
        for start in range(0, count, step):
            cut = itemgetter(slice(start, start + step))
            part = {name: each.moved(cut) for name, each in given.items()}
            try:
                blocks.append(self._block(part, bias, [x if x is None else cut(x) for x in shown]))
            except Mismatch as wrong:
                wrong.row += start
                raise
            advance(min(step, count - start) * width)

        # Indices that the run shows fix the order of the values too.
        shuffle = (
            None if self._settings.get("sorted", True) or seen[-1] is not None else Shuffle(axis)
        )
        has_bits = self._settings.get("total_order", False) and operands[0].has_bits
        return [
            replace(
                _joined(parts, shape, rank, axis),
                has_bits=has_bits,
                shuffle=shuffle if x is None else None,
            )
            for parts, shape, x in zip(zip(*blocks, strict=True), shapes, seen, strict=True)
        ]

    def _settled(self, given: Mapping[str, Bounds], axis: int) -> dict[str, Bounds]:
        """Shuffled keys still determine a selection's values, and ids in that order the rest."""
        shuffle = given["x"].shuffle
        if (
            shuffle
            and shuffle.axis == axis
            and self._name in _SELECTIONS
            and "lengths" not in given
        ):
            self._is_shuffled = True
            self._hides_places = "ids" not in given or given["ids"].shuffle is not shuffle
        return {
            name: replace(x, shuffle=None)
            if self._is_shuffled and x.shuffle is shuffle
            else x.settled()
            for name, x in given.items()
        }

    def _block(
        self, given: dict[str, Bounds], bias: Bounds | None, shown: Sequence[Array | None]
    ) -> Sequence[Bounds]:
        x, settings = given.pop("x"), self._settings
        if self._name == "route":
            own = {
                name: settings[name] for name in ("k", "scoring", "normalize", "groups", "scale")
            }
            router = Router(kept_groups=settings.get("kept_groups", settings["groups"]), **own)
            return judge_route(router, x, bias, shown[1], self._tolerance)
        if self._name == "sample":
            return [judge_sample(settings, x, given.pop("draws"), given, shown[0], self._tolerance)]
        values, indices = (None, *shown)[-2:]
        indices = None if indices is None else indices.reshape(x.shape[0], -1)
        return self._select(x, given.get("lengths"), given.get("ids"), values, indices)[
            -len(shown) :
        ]

    def _select(
        self,
        x: Bounds,
        lengths: Bounds | None,
        ids: Bounds | None,
        values: Array | None,
        indices: Array | None,
    ) -> tuple[Bounds, Bounds]:
        name, settings, (count, width) = self._name.removeprefix("rows_"), self._settings, x.shape
        selection = Selection(
            k=1 if name.startswith("arg") else settings.get("k", width),
            largest=settings.get("largest", settings.get("descending", name == "argmax")),
            sorted=settings.get("sorted", True),
            stable=settings.get("stable", True) and not self._is_shuffled,
            is_integer=self._is_integer,
            nan_first=name.startswith("arg"),
            total_order=settings.get("total_order", False),
            key_bits=settings.get("key_bits"),
        )
        if settings.get("coarse") and not self._is_integer:
            x = Bounds(np.nextafter(x.low, -np.inf), np.nextafter(x.high, np.inf))
        anything = ANYTHING.moved(lambda end: np.full((count, selection.k), end))
        if lengths and not lengths.is_exact.all():
            return anything, anything
        if not self._hides_places and (ids is None or ids.is_exact.all()):
            return selection.judge(x, lengths and lengths.low, ids and ids.low, values, indices)
        found, _ = selection.judge(x, lengths and lengths.low, None, values, None)
        if indices is not None and values is None and not selection.sorted:
            found = replace(found, shuffle=Shuffle(-1)).settled()
        places = Bounds(np.zeros(found.shape), np.full(found.shape, width - 1))
        return found, anything if lengths or ids else places


def _joined(parts: Sequence[Bounds], shape: tuple[int, ...], rank: int, axis: int) -> Bounds:
    def restored(blocks: Sequence[Array]) -> Array:
        x = np.concatenate(blocks)
        if len(shape) < rank:
            return x.reshape(shape)
        return np.moveaxis(x.reshape(*np.delete(shape, axis), -1), -1, axis)

    low = restored([part.low for part in parts])
    is_exact = all(part.high is part.low for part in parts)
    return Bounds(low, low if is_exact else restored([part.high for part in parts]))
