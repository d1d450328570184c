"""One expert's weight, from the results of routing."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue

from ....dialects import ttkernel as tt
from ....dialects.ttkernel import DataFormat
from ....dialects.ttkernel.chips import TILE
from ...builder import equal
from ...chunks import ceil_div
from ...host import HostBuilder
from ...planning import Plan, Problem, Strategy
from ..builder.kernel import Buffer, Compute, Mover
from ..builder.tiles import build_program, mask_below, positions
from ..builder.words import exact_words
from .serving import reduce_columns

_WEIGHTS, _REAL, _MASK, _TOTAL = 0, 1, 4, 5
"""Tiles of DST. Loading may overwrite the first four."""


class Mask(Strategy):
    """The indices become a numeric 0/1 mask, which multiplies the weights, as in `ttnn.moe`.

    A core takes 32 rows at a time, and adds up the products of each.

    Plan keys: `ttsim`.
    """

    name: ClassVar = "mask"
    ops: ClassVar = ("expert_weight",)

    def plans(self, problem: Problem) -> Iterable[Plan]:
        return Plan(1, {"ttsim": 1}), Plan(1, {"ttsim": 0}, last_resort=True)

    def build(
        self, host: HostBuilder, problem: Problem, plan: Plan, operands: Sequence[SSAValue]
    ) -> Sequence[SSAValue | None]:
        chip = tt.CHIPS[problem.target]
        feed, table = exact_words(chip, bool(plan["ttsim"])).feed("routes", 4), positions(1)
        result, out = (
            host.alloc("weight", f32, (problem.rows,)),
            Buffer("out", DataFormat.UINT32, 2),
        )
        rows, tiles = ceil_div(problem.rows, TILE), ceil_div(problem.width, TILE)
        cores = min(rows, chip.cores)

        def read(b: Mover) -> None:
            with (
                b.strided(b.core(), rows, cores, name="tile_row") as tile_row,
                b.loop(0, tiles, name="tile") as tile,
            ):
                for tensor in reversed(operands):
                    with b.filling(feed.buffer, feed.pages) as address:
                        feed.read(b, tensor, tile_row, tile, address)

        def add_products(b: Compute) -> None:
            with b.loop(0, tiles, name="tile") as tile:
                for target in (_MASK, _WEIGHTS):
                    with b.consuming(feed.buffer, feed.pages):
                        feed.load(b, 0, target)
                b.bitwise_xor_tile(_MASK, problem.expert)
                b.elementwise(tt.SFPU["eqz_tile"], _MASK)
                if not problem.nnan:  # 0 times NaN is NaN
                    b.where_tile(_MASK, _WEIGHTS, _MASK, _WEIGHTS)
                b.elementwise(tt.SFPU["mul_binary_tile"], _WEIGHTS, _MASK, _WEIGHTS)
                if ragged := problem.width % TILE:
                    with b.when(equal(tile, tiles - 1)):
                        mask_below(b, table, _REAL, ragged)
                        b.where_tile(_REAL, _WEIGHTS, _REAL, _WEIGHTS)
                b.elementwise(tt.SFPU["add_binary_tile"], _TOTAL, _WEIGHTS, _TOTAL)

        def compute(b: Compute) -> None:
            with b.strided(b.core(), rows, cores, name="tile_row"), b.producing(out), b.visit():
                b.elementwise(tt.SFPU["fill_tile_bitcast"], _TOTAL, 0)
                add_products(b)
                reduce_columns(b, _TOTAL, "SUM")
                b.pack(_TOTAL, out)

        def write(b: Mover) -> None:
            with (
                b.strided(b.core(), rows, cores, name="tile_row") as row,
                b.draining(out) as address,
            ):
                b.write_tile(address, result, row)

        build_program(host, "expert_weight", read, compute, write, dst_full_sync_en=True).launch(
            cores
        )
        return (result,)
