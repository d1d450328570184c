"""Tensors in DRAM: each matrix of the last two dimensions is padded to whole 32 × 32 tiles."""

import math
from typing import Any

import numpy as np

from ...dialects.ttkernel.chips import FACE, TILE, TILE_ELEMENTS
from ..memory import Array, Buffer, Fault, Memory, Region

_HOSTILE_FLOATS = (np.inf, -np.inf, np.nan, -np.nan, 3e38, -3e38)


def _matrices(shape: tuple[int, ...]) -> tuple[int, int, int]:
    """How many matrices there are, and their rows and columns."""
    *leading, rows, columns = (1, 1, *shape)
    return math.prod(leading), rows, columns


def _padded(shape: tuple[int, ...]) -> tuple[int, int, int]:
    count, rows, columns = _matrices(shape)
    return count, rows + -rows % TILE, columns + -columns % TILE


def allocate(name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
    return Buffer(Memory(name, math.prod(_padded(shape)) * dtype.itemsize), shape, dtype)


def upload(tensor: Buffer, values: Array, rng: np.random.Generator) -> None:
    """Tiles `values`. The padding is whatever would do most harm to a kernel that looked at it."""
    _, rows, columns = matrices = _matrices(tensor.shape)
    padded = np.empty(_padded(tensor.shape), tensor.dtype)
    padded[:, :rows, :columns] = values.reshape(matrices)
    is_integer = tensor.dtype.kind in "iu"
    pool = np.array((0, -1, 0x7FFF_FFFF) if is_integer else _HOSTILE_FLOATS).astype(tensor.dtype)
    for padding in (padded[:, rows:], padded[:, :rows, columns:]):
        padding[...] = pool[rng.integers(len(pool), size=padding.shape, dtype=np.uint8)]
    faces = padded.reshape(-1, 2, FACE, padded.shape[-1] // TILE, 2, FACE)
    tensor.memory.whole().write(faces.transpose(0, 3, 1, 4, 2, 5))


def download(tensor: Buffer) -> Array:
    _, rows, columns = _matrices(tensor.shape)
    padded = _padded(tensor.shape)

    def untiled(cells: Array) -> Array:
        faces = cells.reshape(-1, padded[-1] // TILE, 2, 2, FACE, FACE).transpose(0, 2, 4, 1, 3, 5)
        return faces.reshape(padded)[:, :rows, :columns].reshape(tensor.shape)

    size = tensor.dtype.itemsize
    defined = untiled(tensor.memory.defined.view(f"u{size}")) == int.from_bytes(b"\1" * size)
    if not np.all(defined):
        where = [int(i) for i in np.unravel_index(np.argmin(defined), tensor.shape)]
        raise Fault(f"reads element {where} of {tensor.memory.name}, which was never written")
    return untiled(tensor.memory.data.view(tensor.dtype)).copy()


def view(tensor: Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
    (_, rows, columns), (_, new_rows, new_columns) = _matrices(tensor.shape), _matrices(shape)
    same_rows = rows == new_rows or rows % TILE == new_rows % TILE == 0
    if not (same_rows and columns == new_columns and dtype.itemsize == tensor.dtype.itemsize):
        raise Fault(f"cannot view shape {list(tensor.shape)} as {list(shape)}: their tiles differ")
    return Buffer(tensor.memory, shape, dtype)


def tile_bytes(tensor: Buffer) -> int:
    return TILE_ELEMENTS * tensor.dtype.itemsize


def in_tiles(tensor: Buffer, page: int | range, offset: int | range, size: int) -> Region:
    """All the bytes that an access can reach, if its page or its offset is any of a range."""
    if isinstance(page, int) and isinstance(offset, int):
        return _in_tile(tensor, page, offset, size)
    pages, offsets = (x if isinstance(x, range) else [x] for x in (page, offset))
    first, last = (_in_tile(tensor, pages[end], offsets[end], size) for end in (0, -1))
    return Region(tensor.memory, first.offset, last.offset + size - first.offset)


def _in_tile(tensor: Buffer, page: int, offset: int, size: int) -> Region:
    """Bytes of one tile. Neighbouring tiles lie in different banks, so no access spans two."""
    stride, name = tile_bytes(tensor), tensor.memory.name
    pages = tensor.memory.size // stride
    if not 0 <= page < pages:
        raise Fault(f"is out of bounds: tile {page} of {name}, which has {pages}")
    if not 0 <= offset <= stride - size:
        raise Fault(
            f"is out of bounds: bytes [{offset}, {offset + size}) of a tile of {name}, "
            f"which has {stride}"
        )
    return Region(tensor.memory, page * stride + offset, size)
