"""Straight-line vector code as a graph, evaluated a level at a time.

A routine has hundreds of instructions, most of which do not depend on their neighbours. All nodes
of one depth and one function are evaluated together, in one call on a matrix of vectors.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....dialects.sfpu.base import LANES
from ..formats import Words

Function = Callable[..., Any]
"""Takes a matrix for each operand, with a vector a row. Gives one, or a tuple of them."""
Value = int


class _Node(NamedTuple):
    function: Function
    operands: tuple[Value, ...]
    results: range


class Graph:
    def __init__(self) -> None:
        self._depths: list[int] = []
        self._nodes: dict[tuple[Function, tuple[Value, ...]], _Node] = {}
        self._constants: dict[int | tuple[int, ...], Value] = {}
        self._undone: dict[tuple[Function, Value], Value] = {}

    def input(self) -> Value:
        self._depths.append(0)
        return len(self._depths) - 1

    def constant(self, words: int | tuple[int, ...]) -> Value:
        if words not in self._constants:
            self._constants[words] = self.input()
        return self._constants[words]

    def several(self, count: int, function: Function, *operands: Value) -> range:
        """The `count` results of a function."""
        if (node := self._nodes.get((function, operands))) is None:
            depths = self._depths
            results = range(len(depths), len(depths) + count)
            depths += [1 + max(depths[each] for each in operands)] * count
            node = self._nodes[function, operands] = _Node(function, operands, results)
        return node.results

    def apply(self, function: Function, *operands: Value) -> Value:
        return self.several(1, function, *operands)[0]

    def involution(self, function: Function, operand: Value) -> Value:
        """Applies a function that is its own inverse."""
        if (result := self._undone.get((function, operand))) is None:
            result = self.apply(function, operand)
            self._undone[function, result] = operand
        return result

    def compile(
        self, inputs: Sequence[Value], outputs: Sequence[Value]
    ) -> Callable[[Words], Words]:
        """A function from the matrix of the inputs to that of the outputs."""
        needed = set(outputs)
        levels = defaultdict[tuple[int, Function], list[_Node]](list)
        for node in reversed(self._nodes.values()):
            if not needed.isdisjoint(node.results):
                needed.update(node.operands)
                levels[self._depths[node.results[0]], node.function].append(node)
        rows = {value: row for row, value in enumerate((*inputs, *self._constants.values()))}
        spans: list[tuple[Function, Words, slice, int]] = []
        for (_, function), nodes in sorted(levels.items(), key=lambda level: level[0][0]):
            operands = np.array([[rows[each] for each in node.operands] for node in nodes]).T.copy()
            first = len(rows)
            for results in zip(*(node.results for node in nodes), strict=True):
                rows.update(zip(results, range(len(rows), len(rows) + len(nodes)), strict=True))
            spans.append((function, operands, slice(first, len(rows)), len(nodes[0].results)))
        vectors = np.empty((len(rows), LANES), np.uint32)
        for words, value in self._constants.items():
            vectors[rows[value]] = words
        steps = [
            (function, operands, vectors[span].reshape(count, -1, LANES))
            for function, operands, span, count in spans
        ]
        given, wanted = vectors[: len(inputs)], np.array([rows[x] for x in outputs], np.intp)

        def run(values: Words) -> Words:
            given[...] = values
            for function, operands, results in steps:
                results[...] = function(*vectors.take(operands, 0))
            return vectors.take(wanted, 0)

        return run
