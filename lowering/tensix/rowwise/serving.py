"""Routing and sampling: epilogues on the best `k` logits, which a selection has left in DRAM.

A core takes 32 rows at a time. Each row is a column of its tiles, so a value for each row is a tile
with equal rows. An epilogue is a few *sweeps* over the row's tiles, each of which reduces them to
such a tile and keeps it in L1.
"""

import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager

from xdsl.dialects.builtin import f32, i32
from xdsl.ir import SSAValue

from ....dialects import ttkernel as tt
from ....dialects.ttkernel import DataFormat
from ....dialects.ttkernel.chips import TILE
from ...builder import Scalar, equal, named
from ...chunks import ceil_div
from ...host import HostBuilder
from ...planning import Problem
from ..builder.kernel import Buffer, Compute, KernelBuilder, Mover
from ..builder.tiles import Feed, build_program, load_positions, mask_below, positions
from ..builder.words import Words
from ..keys import NORMAL

_INFINITY, _MINUS_INFINITY = 0x7F80_0000, 0xFF80_0000
_GREATEST, _LEAST_NORMAL = 3.4e38, 1.2e-38

# Tiles of DST. Words are loaded into X and Y, which may overwrite the tiles 4 and 6.
X, TEMPORARY, Y, LIVE, TOTAL, CARRY = 0, 1, 2, 3, 5, 7


def _bits(number: float) -> int:
    return int.from_bytes(struct.pack("<f", number), "little")


def reduce_columns(b: Compute, tile: int, pool: str) -> None:
    """Leaves the sum or the maximum of each column in row 0."""
    b.elementwise(tt.SFPU["sfpu_reduce"], tile, pool_type=pool, data_format=DataFormat.FLOAT32)


def _spread(b: Compute, source: int, target: int) -> None:
    """Fills `target` with row 0 of `source`."""
    b.elementwise(tt.SFPU["fill_tile_bitcast"], target, 0)
    b.elementwise(tt.SFPU["sfpu_add_bcast_row"], target, source)


def _sigmoid(b: Compute, tile: int) -> None:
    """On Blackhole, `sigmoid_tile` compiles to a comparison that ttsim does not run."""
    b.elementwise(tt.SFPU["negative_tile"], tile)
    b.unary_max_tile(tile, _bits(-128))
    b.elementwise(tt.SFPU["exp_tile"], tile)
    b.add_unary_tile(tile, _bits(1))
    b.elementwise(tt.SFPU["recip_tile"], tile)


def _keep_where(b: Compute, condition: int, tile: int) -> None:
    """Makes `tile` 0 where `condition` is."""
    b.where_tile(condition, tile, condition, tile)


class _Epilogue(ABC):
    def __init__(self, problem: Problem, words: Words, values: SSAValue, indices: SSAValue) -> None:
        self.problem, self.words, self.values, self.indices = problem, words, values, indices
        self.tiles, self.tile_rows = ceil_div(problem.k, TILE), ceil_div(problem.rows, TILE)
        self.cores = min(self.tile_rows, tt.CHIPS[problem.target].cores)
        self.best, self.top = words.buffer("best", 4), words.buffer("top", 1)
        self.positions = positions(1)

    @abstractmethod
    def build(self, host: HostBuilder, operands: Sequence[SSAValue]) -> Sequence[SSAValue | None]:
        """Adds the launch, and gives the op's results."""

    def _launch(
        self,
        host: HostBuilder,
        read: Callable[[Mover, Scalar], None],
        compute: Callable[[Compute], None],
        write: Callable[[Mover, Scalar], None],
    ) -> None:
        def reader(b: Mover) -> None:
            with self._each_row(b) as tile_row:
                self._read(b, tile_row, self.values, tiles=1)
                read(b, tile_row)

        def computer(b: Compute) -> None:
            with self._each_row(b):
                with self._making(b, self.top):
                    self._take_logits(b)
                    _spread(b, X, Y)
                with b.consuming(self.top, self.words.PAGES):
                    compute(b)

        def writer(b: Mover) -> None:
            with self._each_row(b) as tile_row:
                write(b, tile_row)

        name = self.problem.op
        build_program(host, name, reader, computer, writer, dst_full_sync_en=True).launch(
            self.cores
        )

    @contextmanager
    def _each_row(self, b: KernelBuilder) -> Generator[Scalar]:
        with b.strided(b.core(), self.tile_rows, self.cores, name="tile_row") as tile_row:
            yield tile_row

    def _read(self, b: Mover, tile_row: Scalar, *tensors: SSAValue, tiles: int = 0) -> None:
        """Feeds one sweep, with the tiles of `tensors` in turn."""
        pages = self.words.PAGES
        with b.loop(0, tiles or self.tiles, name="tile") as tile:
            for tensor in tensors:
                with b.filling(self.best, pages) as address:
                    for n in range(pages):
                        page = named("page", (tile_row * self.tiles + tile) * pages) + n
                        b.read_tile(tensor, page, address + n * self.best.page_bytes)

    def _take(self, b: Compute, source: Buffer, tile: int, transposed: bool = False) -> None:
        with b.consuming(source, self.words.PAGES):
            self.words.load(b, source, 0, tile, transposed)

    def _take_logits(self, b: Compute) -> None:
        """Loads X. NaN counts as +∞, so that its row still has weights that add up."""
        self._take(b, self.best, X)
        if not self.problem.nnan:
            b.elementwise(tt.SFPU["unary_min_tile"], X, _INFINITY)

    @contextmanager
    def _making(self, b: Compute, target: Buffer) -> Generator[None]:
        """A visit of DST that leaves tile Y in `target`."""
        with b.producing(target, self.words.PAGES), b.visit():
            yield
            self.words.store(b, [(Y, target, 0)])

    @contextmanager
    def _sweep(self, b: Compute, tiles: int, pool: str) -> Generator[Scalar]:
        """The body leaves terms in X, none negative. In the end Y holds their sum or maximum."""
        b.elementwise(tt.SFPU["fill_tile_bitcast"], TOTAL, 0)
        with b.loop(0, tiles, name="tile") as tile:
            yield tile
            b.elementwise(
                tt.SFPU["add_binary_tile" if pool == "SUM" else "binary_max_tile"], TOTAL, X, TOTAL
            )
        reduce_columns(b, TOTAL, pool)
        _spread(b, TOTAL, Y)

    def _find_live(self, b: Compute, tile: Scalar, count: int) -> None:
        """Makes LIVE 0 where X is masked, or lies past the first `count` of its row."""
        b.copy_dest_values(X, LIVE)
        b.bitwise_xor_tile(LIVE, _MINUS_INFINITY)
        if count % TILE:
            with b.when(equal(tile, count // TILE)):
                mask_below(b, self.positions, TEMPORARY, count % TILE)
                _keep_where(b, TEMPORARY, LIVE)

    def _score(self, b: Compute, tile: Scalar, count: int) -> None:
        """Turns the logits in X into scores, scaled so that the best of a row is about 1."""
        self._find_live(b, tile, count)
        self.words.load(b, self.top, 0, Y)
        if self.problem.scoring == "softmax":
            self._exponential(b)
        else:
            # sigmoid(x) = exp(min(x, 0)) · sigmoid(|x|), and only the first factor can vanish.
            b.copy_dest_values(X, CARRY)
            for each in (X, Y):
                b.elementwise(tt.SFPU["unary_min_tile"], each, 0)
            self._exponential(b)
            b.elementwise(tt.SFPU["abs_tile"], CARRY)
            _sigmoid(b, CARRY)
            b.elementwise(tt.SFPU["mul_binary_tile"], X, CARRY, X)
        _keep_where(b, LIVE, X)

    def _exponential(self, b: Compute) -> None:
        """X becomes exp((X − Y) / temperature), which is 1 where both are the same infinity."""
        b.bitwise_xor_binary_tile(X, Y, TEMPORARY)
        b.elementwise(tt.SFPU["sub_binary_tile"], X, Y, X)
        _keep_where(b, TEMPORARY, X)
        if self.problem.temperature != 1:
            scale = min(max(1 / self.problem.temperature, _LEAST_NORMAL), _GREATEST)
            b.elementwise(tt.SFPU["mul_unary_tile"], X, _bits(scale))
        b.unary_max_tile(X, _bits(-128))
        b.elementwise(tt.SFPU["exp_tile"], X)

    def _score_best(self, b: Compute, tile: Scalar) -> None:
        self._take_logits(b)
        self._score(b, tile, self.problem.k)


class Router(_Epilogue):
    """Adds up the scores, of the best or of the whole row, and then divides each by the sum."""

    def build(self, host: HostBuilder, operands: Sequence[SSAValue]) -> Sequence[SSAValue | None]:
        problem, words, x = self.problem, self.words, operands[0]
        weights = host.alloc("weights", f32, (problem.rows, problem.k))
        experts = host.alloc("experts", i32, (problem.rows, problem.k))
        scale, column = words.buffer("scale", 1), words.buffer("column", 1)
        outputs = [
            (Buffer(f"out_{t.name_hint}", DataFormat.UINT32, 2), t) for t in (weights, experts)
        ]
        row = (
            words.feed("logits", 2)
            if problem.format.name == "f32"
            else Feed(Buffer("logits", DataFormat.FLOAT16_B, 2))
        )
        divides = problem.normalize or problem.scoring == "softmax"
        row_tiles = ceil_div(problem.width, TILE)

        def read(b: Mover, tile_row: Scalar) -> None:
            if problem.normalize:
                self._read(b, tile_row, self.values)
            elif divides:
                with (
                    b.loop(0, row_tiles, name="tile") as tile,
                    b.filling(row.buffer, row.pages) as to,
                ):
                    row.read(b, x, tile_row, tile, to)
            self._read(b, tile_row, self.values, self.indices)

        def add_up(b: Compute) -> None:
            with self._making(b, scale):
                with self._sweep(b, self.tiles if problem.normalize else row_tiles, "SUM") as tile:
                    if problem.normalize:
                        self._score_best(b, tile)
                    else:
                        with b.consuming(row.buffer, row.pages):
                            row.load(b, 0, X)
                        self._score(b, tile, problem.width)
                # A wholly masked row adds up to 0, and its weights are 0 too.
                b.unary_max_tile(Y, _bits(0.25))
                b.elementwise(tt.SFPU["recip_tile"], Y)
            b.wait_front(scale, words.PAGES)

        def weigh(b: Compute, tile: Scalar) -> None:
            if divides:
                self._score_best(b, tile)
                words.load(b, scale, 0, Y)
                b.elementwise(tt.SFPU["mul_binary_tile"], X, Y, Y)
            else:
                self._take(b, self.best, Y)
                _sigmoid(b, Y)

        def compute(b: Compute) -> None:
            if divides:
                add_up(b)
            with b.loop(0, self.tiles, name="tile") as tile:
                with self._making(b, column):
                    weigh(b, tile)
                for source, (target, _) in zip((column, self.best), outputs, strict=True):
                    with b.producing(target), b.visit():
                        self._take(b, source, X, transposed=True)
                        b.pack(X, target)
            if divides:
                b.pop_front(scale, words.PAGES)

        def write(b: Mover, tile_row: Scalar) -> None:
            with b.loop(0, self.tiles, name="tile") as tile:
                for buffer, tensor in outputs:
                    with b.draining(buffer) as address:
                        b.write_tile(address, tensor, tile_row * self.tiles + tile)

        self._launch(host, read, compute, write)
        return weights, experts


class Sampler(_Epilogue):
    """Finds the last token that has a score, and whose predecessors' scores do not pass the draw.

    The sweeps give the sum of all scores, the sum of the nucleus, the token's position, and then
    the token. Nothing is divided: the limits are scaled instead.
    """

    def build(self, host: HostBuilder, operands: Sequence[SSAValue]) -> Sequence[SSAValue | None]:
        problem, words = self.problem, self.words
        tokens, out = host.alloc("tokens", i32, (problem.rows,)), Buffer("out", DataFormat.INT32, 2)
        draws, draw = words.feed("draws", 1), words.buffer("draw", 1)
        limit = words.buffer("limit", 2)

        def read(b: Mover, tile_row: Scalar) -> None:
            with b.filling(draws.buffer, draws.pages) as address:
                draws.read(b, operands[1], 0, tile_row, address)
            with b.loop(0, 3 if problem.p < 1 else 2, name="sweep"):
                self._read(b, tile_row, self.values)
            self._read(b, tile_row, self.indices)

        def scale_by_draw(b: Compute) -> None:
            """A little less, so that rounding cannot reach the first token after the nucleus."""
            self._take(b, draw, X, transposed=True)
            b.elementwise(tt.SFPU["sfpu_mul_bcast_row"], Y, X)
            b.elementwise(tt.SFPU["mul_unary_tile"], Y, _bits(1 - 2**-21))

        def compute(b: Compute) -> None:
            with self._making(b, draw), b.consuming(draws.buffer, draws.pages):
                draws.load(b, 0, Y)
            with self._making(b, limit):
                with self._sweep(b, self.tiles, "SUM") as tile:
                    self._score_best(b, tile)
                if problem.p < 1:
                    b.elementwise(
                        tt.SFPU["mul_unary_tile"], Y, _bits(max(problem.p, _LEAST_NORMAL))
                    )
                else:
                    scale_by_draw(b)
            if problem.p < 1:
                with self._making(b, limit):
                    with self._prefix(b, limit, "lt_binary_tile"):
                        pass
                    scale_by_draw(b)
            with self._making(b, limit), self._prefix(b, limit, "le_binary_tile") as tile:
                self._number(b, tile, X)
            with b.producing(out), b.visit():
                self._pick(b, limit)
                b.pack(TOTAL, out)

        def write(b: Mover, tile_row: Scalar) -> None:
            with b.draining(out) as address:
                b.write_tile(address, tokens, tile_row)

        self._launch(host, read, compute, write)
        return (tokens,)

    @contextmanager
    def _prefix(self, b: Compute, limit: Buffer, comparison: str) -> Generator[Scalar]:
        """The greatest X among the tokens with a score whose predecessors are within `limit`.

        The body finds each token's running sum in X.
        """
        b.elementwise(tt.SFPU["fill_tile_bitcast"], CARRY, 0)
        with b.consuming(limit, self.words.PAGES), self._sweep(b, self.tiles, "MAX") as tile:
            self._score_best(b, tile)
            b.copy_dest_values(X, LIVE)
            b.elementwise(tt.SFPU["cumsum_tile"], X)
            if self.tiles > 1:
                b.elementwise(tt.SFPU["add_binary_tile"], X, CARRY, X)
                b.copy_dest_values(X, TEMPORARY)
                reduce_columns(b, TEMPORARY, "MAX")
                _spread(b, TEMPORARY, CARRY)
            b.elementwise(tt.SFPU["sub_binary_tile"], X, LIVE, TEMPORARY)
            self.words.load(b, limit, 0, Y)
            b.elementwise(tt.SFPU[comparison], TEMPORARY, Y, TEMPORARY)
            _keep_where(b, TEMPORARY, LIVE)
            yield tile
            _keep_where(b, LIVE, X)

    def _number(self, b: Compute, tile: Scalar, target: int) -> None:
        """Positions, as floats that are in the same order."""
        load_positions(b, self.positions, target, tile * TILE + NORMAL)

    def _pick(self, b: Compute, position: Buffer) -> None:
        """Leaves the token at `position` in row 0 of TOTAL, or 0 if there is none."""
        b.elementwise(tt.SFPU["fill_tile_bitcast"], TOTAL, NORMAL)
        self._take(b, position, Y)
        with b.loop(0, self.tiles, name="tile") as tile:
            self._take(b, self.best, X)
            b.elementwise(tt.SFPU["bitwise_or_tile"], X, NORMAL)
            self._number(b, tile, TEMPORARY)
            b.bitwise_xor_binary_tile(TEMPORARY, Y, TEMPORARY)
            b.where_tile(TEMPORARY, TOTAL, X, TOTAL)
        reduce_columns(b, TOTAL, "MAX")
        b.bitwise_xor_tile(TOTAL, NORMAL)
