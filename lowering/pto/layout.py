"""Swap the last two axes of a rank-3 tensor, a tile at a time."""

from ...dialects.pto.movement import TRANSPOSE_BLOCK, TTransOp
from ..chunks import ceil_div, round_up
from .builder.ports import Inbox, Outbox, columns_at
from .builder.program import Phase
from .builder.storage import Matrix
from .builder.tiles import TileBuilder

_SIDE = 64
_AREA = 8192


def transpose_phase(x: Matrix, result: Matrix, planes: int) -> Phase:
    """`x` stacks `planes` matrices, and `result` stacks their transposes."""
    height, width = x.rows // planes, x.cols
    rows = min(round_up(height, TRANSPOSE_BLOCK), _SIDE)
    cols = min(round_up(width, TRANSPOSE_BLOCK), _AREA // rows)
    rows = min(round_up(height, TRANSPOSE_BLOCK), _AREA // cols & -TRANSPOSE_BLOCK)
    down, across = ceil_div(height, rows), ceil_div(width, cols)

    def body(b: TileBuilder) -> None:
        inbox, outbox = Inbox(b, x, rows, cols), Outbox(b, [result], cols, rows)
        tmp = b.alloc_like("tmp", inbox.tile)
        with b.share(planes * down * across) as (_, item):
            plane, top, left = (
                item // (down * across),
                item // across % down * rows,
                item % across * cols,
            )
            tall, wide = columns_at(b, result, top, rows), columns_at(b, x, left, cols)
            with (
                outbox.send(plane * width + left, top, rows=wide) as (dst,),
                inbox.receive(plane * height + top, left, rows=tall) as src,
            ):
                b.vector(TTransOp, dst.valid(tall, wide), src, tmp)

    return Phase("transpose", planes, down * across, body)
