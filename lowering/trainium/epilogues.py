"""What follows the top-k of `route` and `sample`, and `expert_weight`: a row in each partition."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from xdsl.dialects.builtin import f32, i32

from ...dialects.nisa.tensors import Alu, Function, ui16
from ..builder import Scalar
from ..planning import Problem
from .builder.kernel import NkiBuilder, View
from .builder.tiling import runs
from .select.scan import F32_MAX

PIECE = 4096
"""The most columns of a row that an epilogue holds at once."""

_IDENTITY = {Alu.ADD: 0.0, Alu.MINIMUM: math.inf}


@dataclass(frozen=True)
class Rows:
    """Up to 128 rows of any width, as a way to get some of their columns into a tile."""

    count: int
    width: int
    get: Callable[[Scalar, int], View]

    @staticmethod
    def on_chip(tile: View) -> "Rows":
        return Rows(tile.partitions, tile.width, tile.columns)

    @staticmethod
    def stored(nki: NkiBuilder, name: str, block: View) -> "Rows":
        def get(start: Scalar, width: int) -> View:
            return nki.load(name, block.columns(start, width))

        return Rows(block.partitions, block.width, get).held()

    def held(self) -> "Rows":
        """Rows that fit are made once; others again in each pass over them."""
        return Rows.on_chip(self.get(0, self.width)) if self.width <= PIECE else self

    def map(self, function: Callable[[View], View]) -> "Rows":
        return Rows(self.count, self.width, lambda at, width: function(self.get(at, width))).held()

    def pieces(self, nki: NkiBuilder) -> Iterator[tuple[Scalar, View]]:
        for start, width in runs(nki, self.width, PIECE, "column"):
            yield start, self.get(start, width)

    def reduce(self, nki: NkiBuilder, name: str, op: Alu) -> View:
        result = nki.sbuf(name, self.count, 1, f32)
        if self.width <= PIECE:
            nki.tensor_reduce(result, op, self.get(0, self.width))
            return result
        nki.memset(result, _IDENTITY[op])
        for _, piece in self.pieces(nki):
            part = nki.like(result, "part")
            nki.tensor_reduce(part, op, piece)
            nki.tensor_tensor(result, result, op, part)
        return result

    def store(self, nki: NkiBuilder, block: View) -> None:
        for start, piece in self.pieces(nki):
            nki.dma(block.columns(start, piece.width), piece)


def route(nki: NkiBuilder, problem: Problem, logits: Rows, whole: View, weights: View) -> None:
    """Stores the weights of the chosen `logits`. `whole` is their rows of the input."""
    if problem.scoring == "sigmoid" and not problem.normalize:
        logits.map(lambda x: _sigmoid(nki, x)).store(nki, weights)
        return
    ceiling = 0.0 if problem.scoring == "sigmoid" else math.inf
    top = nki.map("top", logits.get(0, 1), (Alu.MINIMUM, ceiling), dtype=f32)

    def score(x: View) -> View:
        relative = _exponentials(nki, x, top)
        if problem.scoring == "sigmoid":  # exp(min(x, 0)) · sigmoid(|x|), which cannot vanish
            size = nki.map("size", x, (Alu.MULTIPLY, -1))
            nki.tensor_tensor(size, size, Alu.MAXIMUM, x)
            nki.tensor_tensor(relative, relative, Alu.MULTIPLY, _sigmoid(nki, size))
        return relative

    scores = logits.map(score)
    summed = scores if problem.normalize else Rows.stored(nki, "row", whole).map(score)
    share = summed.reduce(nki, "share", Alu.ADD)
    nki.tensor_scalar(share, share, (Alu.MAXIMUM, 0.25))  # it is lower only in a masked row
    nki.reciprocal(share, share)
    scores.map(lambda x: nki.map("weights", x, (Alu.MULTIPLY, share))).store(nki, weights)


def sample(
    nki: NkiBuilder, problem: Problem, logits: Rows, indices: Rows, draws: View, tokens: View
) -> None:
    top = nki.like(draws, "top")
    nki.tensor_copy(top, logits.get(0, 1))
    scale = min(max(1 / problem.temperature, 2.0**-126), F32_MAX)
    sums, total = _running_sums(nki, logits.map(lambda x: _exponentials(nki, x, top, scale)))
    if problem.p < 1:
        goal = nki.map("goal", total, (Alu.MULTIPLY, problem.p))

        def unless_short(x: View) -> View:
            reaching = nki.map("reaching", x, (Alu.LESS, goal), (Alu.MULTIPLY, F32_MAX))
            nki.tensor_tensor(reaching, reaching, Alu.MAXIMUM, x)
            return reaching

        total = sums.map(unless_short).reduce(nki, "nucleus", Alu.MINIMUM)

    # The mark stays below the total. Only a masked row passes every sum, and that gives token 0.
    mark = nki.load("mark", draws)
    nki.tensor_scalar(mark, mark, (Alu.MINIMUM, 1 - 2.0**-22), (Alu.MULTIPLY, total))
    passed = sums.map(lambda x: nki.map("passed", x, (Alu.LESS_EQUAL, mark)))
    rank = passed.reduce(nki, "rank", Alu.ADD)

    def drawn(start: Scalar, width: int) -> View:
        hit = nki.like(rank, "hit", width=width)
        nki.iota(hit, [(1, width)], start)
        nki.tensor_scalar(hit, hit, (Alu.EQUAL, rank))
        nki.tensor_tensor(hit, hit, Alu.MULTIPLY, indices.get(start, width))
        return hit

    token = nki.like(rank, "token", i32)
    nki.tensor_copy(token, Rows(sums.count, sums.width, drawn).reduce(nki, "drawn", Alu.ADD))
    nki.dma(tokens, token)


def expert_weight(nki: NkiBuilder, expert: int, weights: View, indices: View, result: View) -> None:
    def chosen(start: Scalar, width: int) -> View:
        piece = nki.load("weight", weights.columns(start, width))
        experts = nki.load("expert", indices.columns(start, width))
        nki.fill_where(piece, 0, nki.map("other", experts, (Alu.NOT_EQUAL, expert), dtype=ui16))
        return piece

    nki.dma(result, Rows(weights.partitions, weights.width, chosen).reduce(nki, "sum", Alu.ADD))


def _sigmoid(nki: NkiBuilder, x: View) -> View:
    result = nki.like(x, "sigmoid", f32)
    nki.activation(result, Function.SIGMOID, x)
    return result


def _exponentials(nki: NkiBuilder, x: View, top: View, scale: float = 1) -> View:
    """exp(scale · min(x − top, 0)), and 0 for −inf. `minimum` makes 0 of the NaN of inf − inf."""
    scores = nki.map("scores", x, (Alu.SUBTRACT, top), (Alu.MINIMUM, 0), dtype=f32)
    if scale != 1:
        nki.tensor_scalar(scores, scores, (Alu.MULTIPLY, scale))
    nki.activation(scores, Function.EXP, scores)
    unmasked = nki.map("unmasked", x, (Alu.NOT_EQUAL, -math.inf))
    nki.tensor_tensor(scores, scores, Alu.MULTIPLY, unmasked)
    return scores


def _running_sums(nki: NkiBuilder, scores: Rows) -> tuple[Rows, View]:
    """The running sum along each row, and its last column."""
    if scores.width <= PIECE:
        sums = nki.sbuf("sums", scores.count, scores.width, f32)
        nki.running_sum(sums, scores.get(0, scores.width), 0)
        return Rows.on_chip(sums), sums.columns(scores.width - 1, 1)
    with nki.alone():
        stored = nki.hbm("running_sums", scores.count, scores.width, f32)
    total = nki.sbuf("total", scores.count, 1, f32)
    nki.memset(total, 0)
    for start, piece in scores.pieces(nki):
        sums = nki.like(piece, "sums")
        nki.running_sum(sums, piece, total)
        nki.tensor_copy(total, sums.columns(piece.width - 1, 1))
        nki.dma(stored.columns(start, piece.width), sums)
    return Rows.stored(nki, "sums", stored), total
