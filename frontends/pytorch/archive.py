"""A `.pt2` file: a zip archive of the graph as JSON, raw tensors, and some pickles.

No pickle is ever loaded. A file whose pickles name anything but plain tensors is refused.
"""

from __future__ import annotations

import json
import math
import pickletools
import re
import zlib
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from xdsl.utils.lexer import Location

from ...dialects.diagnostics import SortirError
from ..graph.constants import check_table, constant
from ..graph.dtypes import EXACT
from ..graph.model import Model
from ..graph.nodes import Refusal, Tensor
from ..graph.strides import Digit, Strides
from .program import Json, layout_of, type_of
from .reader import read_program

_SCHEMA = 8
_MAX_ENTRY = 1 << 28
"""The most bytes of a graph, or of a pickle, that are read."""
_PLAIN = re.compile(
    r"torch\._utils _rebuild_(?:tensor(?:_v[23])?|parameter|meta_tensor_no_storage)"
    r"|torch (?:\w*Storage|Size|device|bool|(?:b?float|u?int)\d\w*)"
    r"|torch\.storage UntypedStorage|collections OrderedDict"
)
_NAMING_OPCODES = ("GLOBAL", "INST", "STACK_GLOBAL", "EXT1", "EXT2", "EXT4")
_ADVICE = "write it with torch.export.save"


def read_file(path: Path) -> Model:
    with path.open("rb") as file:
        return read_archive(file, str(path))


def read_archive(file: IO[bytes], where: Location | str | None, is_trusted: bool = False) -> Model:
    """An archive is trusted if this process has just written it."""
    try:
        file.seek(0)
        if file.read(1) == b"\x80":
            raise Refusal(f"is a pickle, which would run code when loaded; {_ADVICE}")
        with ZipFile(file) as entries:
            archive = _Archive(entries)
            if not is_trusted:
                archive.refuse_code()
            return read_program(archive.program(), archive.tensor, where)
    except Refusal as cause:
        raise SortirError(f"this file {cause}", where) from None
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise SortirError(f"this is no whole .pt2 archive ({error}); {_ADVICE}", where) from None
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        raise SortirError(f"this .pt2 archive is damaged: {error!r}", where) from error


class _Archive:
    def __init__(self, entries: ZipFile) -> None:
        self.entries = entries
        self.names = {name.partition("/")[2]: name for name in entries.namelist()}
        """Every entry lies in one folder, which is named after the file."""
        self.stored: dict[str, tuple[str, Json]] = {}
        """For each parameter, buffer and constant: its entry, and what describes it."""
        for name in self.names:
            if re.fullmatch(r"data/(?:weights|constants)/[^/]*_config\.json", name):
                for key, about in self.json(name)["config"].items():
                    self.stored[key] = f"{name.rpartition('/')[0]}/{about['path_name']}", about

    def json(self, name: str) -> Any:
        return json.loads(_read(self.entries, self.names[name]))

    def refuse_code(self) -> None:
        for key, (_, about) in self.stored.items():
            if about["use_pickle"]:
                raise Refusal(f"holds {key!r} as a pickle, which would run code when loaded")
        for name in self.entries.namelist():
            if name.endswith((".pkl", ".pt")):
                with self.entries.open(name) as entry:
                    is_nested = entry.read(2) == b"PK"
                    inner = ZipFile(entry) if is_nested else self.entries
                    pickles = [x for x in inner.namelist() if x.endswith(".pkl")]
                    for each in pickles if is_nested else [name]:
                        _refuse_code(_read(inner, each), name)

    def program(self) -> Json:
        models = [name for name in self.names if re.fullmatch(r"models/[^/]*\.json", name)]
        if len(models) != 1:
            raise Refusal(f"holds {len(models)} exported programs, not one; {_ADVICE}")
        program = self.json(models[0])
        if (major := program["schema_version"]["major"]) != _SCHEMA:
            raise Refusal(f"has version {major} of the export format, and sortir reads {_SCHEMA}")
        return program

    def tensor(self, key: str) -> Tensor:
        if key not in self.stored:
            raise Refusal("has no raw values in the file; save it with PyTorch 2.9 or later")
        name, about = self.stored[key]
        meta = about["tensor_meta"]
        shape, dtype = type_of(meta)
        if about["use_pickle"] or dtype.kind == "other":
            raise Refusal("is no plain tensor of floats or integers")
        check_table(math.prod(shape))
        strides = Strides.of([Digit(*x)] for x in zip(shape, layout_of(meta), strict=True))
        start, size = meta["storage_offset"]["as_int"], dtype.numpy.itemsize
        if (count := strides.span[1] + 1) > EXACT:
            raise Refusal("is a view that is spread over a large tensor; make it contiguous")
        with self.entries.open(self.names[name]) as entry:
            entry.seek(start * size)
            raw = entry.read(count * size)
        if len(raw) != count * size:
            raise Refusal("has no values in the file, as after an export on the meta device")
        values = np.frombuffer(raw, dtype.numpy)[strides.positions()]
        return constant(np.broadcast_to(values, shape), dtype)


def _read(entries: ZipFile, name: str) -> bytes:
    if entries.getinfo(name).file_size > _MAX_ENTRY:
        raise Refusal(f"has an entry, {name!r}, that is larger than the limit of 256 MiB")
    return entries.read(name)


def _refuse_code(pickle: bytes, name: str) -> None:
    for opcode, argument, _ in pickletools.genops(pickle) if pickle else ():
        if opcode.name in _NAMING_OPCODES and not _PLAIN.fullmatch(str(argument)):
            what = repr(str(argument).replace(" ", ".")) if argument else "an object"
            is_example = "sample_inputs" in name
            advice = "set the program's example_inputs to None" if is_example else _ADVICE
            raise Refusal(f"would run pickled code, for {what} in {name!r}; {advice}")
