"""Arrays in `.npy`, `.npz` and `.safetensors` files. Shapes are known before any data is read."""

from __future__ import annotations

import io
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import safetensors
from numpy.lib import format as npy

from ..api.arrays import Signature, as_array
from ..api.files import write_file
from ..dialects.diagnostics import SortirError
from ..dialects.sort import MAX_ELEMENTS
from ..interp.memory import BFLOAT16, DTYPES, Array

_DAMAGE = (
    *(ValueError, EOFError, SyntaxError, TokenError, TypeError),  # of a .npy header or body
    *(zipfile.BadZipFile, zlib.error, RuntimeError, safetensors.SafetensorError),
)


@dataclass(frozen=True)
class StoredArray:
    path: str
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[], Array]

    @staticmethod
    def of(origin: str, array: Array) -> StoredArray:
        return StoredArray(origin, origin, array.shape, array.dtype, lambda: array)

    @property
    def signature(self) -> Signature:
        return self.shape, self.dtype

    def load(self) -> Array:
        if (size := math.prod(self.shape)) > MAX_ELEMENTS:
            raise SortirError(f"this holds {size} elements; the limit is 2^28", self.path)
        with _reading(self.path):
            return as_array(self.read()).view(self.dtype)


def split_name(argument: str) -> tuple[str, str | None]:
    """The two parts of `FILE:NAME`, or the file and None."""
    for suffix in (".npz", ".safetensors"):
        if f"{suffix}:" in argument and not os.path.exists(argument):
            stem, name = argument.split(f"{suffix}:", 1)
            return stem + suffix, name
    return argument, None


def is_array_file(argument: str) -> bool:
    return Path(split_name(argument)[0]).suffix.lower() in _LISTERS


def list_arrays(argument: str) -> list[StoredArray]:
    """The arrays of `FILE`, in stored order, or the one that `FILE:NAME` picks."""
    path, name = split_name(argument)
    if (lister := _LISTERS.get(Path(path).suffix.lower())) is None:
        raise SortirError("an input must be a .npy, .npz or .safetensors file", path)
    with _reading(path):
        arrays = lister(path)
    if chosen := [array for array in arrays if name in (None, array.name)]:
        return chosen
    raise SortirError(
        f"this has no array '{name}', only {names(arrays)}" if arrays else "this has no arrays",
        path,
    )


def names(arrays: Sequence[StoredArray]) -> str:
    return ", ".join(f"'{array.name}'" for array in arrays[:8]) + ", …" * (len(arrays) > 8)


def write_results(path: str, results: Sequence[Array]) -> None:
    """A `.npz` of `result0`, `result1`, …. NumPy has no bf16, so that is widened to f32."""
    wide = (x.astype(np.float32) if x.dtype == BFLOAT16 else x for x in results)
    archive = io.BytesIO()
    np.savez(archive, allow_pickle=False, **{f"result{n}": x for n, x in enumerate(wide)})
    write_file(Path(path), archive.getvalue())


@contextmanager
def _reading(path: str) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise SortirError(f"cannot read this file: {error.strerror or error}", path) from None
    except _DAMAGE as error:
        cause = " ".join(str(error).split())[:200]
        kind = Path(path).suffix
        raise SortirError(f"this is truncated, or no {kind} file: {cause}", path) from None


def _npy_array(
    path: str, name: str, opener: Callable[[], AbstractContextManager[IO[bytes]]], size: int
) -> StoredArray:
    with opener() as file:
        first = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
        present, needed = size - file.tell(), math.prod(shape) * dtype.itemsize
    if dtype.hasobject:
        raise SortirError("this holds pickled objects, which sortir never loads", path)
    if present < needed:
        raise SortirError(f"this is truncated: it has {present} of {needed} bytes of data", path)

    def read() -> Array:
        with opener() as file:
            return npy.read_array(file, allow_pickle=False)

    # `np.save` writes ml_dtypes' bf16 as two bytes of no type.
    element = BFLOAT16 if dtype == np.dtype("V2") else dtype.newbyteorder("=")
    return StoredArray(path, name, shape, element, read)


def _list_npy(path: str) -> list[StoredArray]:
    return [_npy_array(path, Path(path).stem, lambda: open(path, "rb"), os.path.getsize(path))]


def _list_npz(path: str) -> list[StoredArray]:
    archive = zipfile.ZipFile(path)
    return [
        _npy_array(path, each.filename[:-4], partial(archive.open, each), each.file_size)
        for each in archive.infolist()
        if each.filename.endswith(".npy")
    ]


def _list_safetensors(path: str) -> list[StoredArray]:
    os.stat(path)  # For the system's own words if it is missing.
    file: Any = safetensors.safe_open(path, framework="np")
    found: list[StoredArray] = []
    for name in file.offset_keys():
        header = file.get_slice(name)
        element = header.get_dtype().lower().replace("u", "ui")
        dtype = DTYPES.get(element, np.dtype({"f64": "f8", "bool": "?"}.get(element, "V")))
        shape = tuple(header.get_shape())
        found.append(StoredArray(path, name, shape, dtype, partial(file.get_tensor, name)))
    return found


_LISTERS = {".npy": _list_npy, ".npz": _list_npz, ".safetensors": _list_safetensors}
