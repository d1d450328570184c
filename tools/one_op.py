"""The program that `--op` and its flags describe, and the arrays that those flags give."""

from __future__ import annotations

import argparse
import re

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..api.arrays import as_operand, element_name
from ..api.programs import OPS, greatest_k, single_op
from ..dialects import host
from ..dialects.diagnostics import SortirError
from ..dialects.tensor_ops import Setting
from ..interp.memory import Array
from .array_files import StoredArray, is_array_file, list_arrays, names
from .inputs import matched
from .options import DRAWN, OPERANDS, SETTINGS

_KEY_BITS = {"bool": 1, "uint8": 8, "uint16": 16}
"""What an input's type promises about its keys."""


def one_op(
    arguments: argparse.Namespace, stored: list[StoredArray]
) -> tuple[ModuleOp, dict[int, StoredArray]]:
    """The module, and the array for each argument that has one."""
    op, kind = arguments.op, OPS[arguments.op]
    if len(stored) > 1 + (op == "sample"):
        raise SortirError(f"pick one of {names(stored)} with --input FILE:NAME", stored[0].path)
    keys = max(stored, key=lambda array: len(array.shape), default=None)
    shape = _shape(arguments.shape, keys)
    element = arguments.dtype or _element(op, keys)

    flags = {**SETTINGS, **OPERANDS}
    given = {name: x for name in flags if (x := getattr(arguments, name)) is not None}
    known = {*kind.SETTINGS, *kind.OPTIONAL, *(["draws"] if op == "sample" else [])}
    if unknown := [name for name in given if name not in known]:
        raise SortirError(f"--op {op} takes no {flags[unknown[0]]}")
    settings: dict[str, Setting] = {name: x for name, x in given.items() if name in SETTINGS}
    operands = [name for name in given if name in kind.OPTIONAL]
    values = {
        name: _operand(name, text, shape)
        for name, text in given.items()
        if name in OPERANDS and text is not DRAWN
    }
    if "row_k" in values:
        settings.setdefault("k", greatest_k(values["row_k"], shape[-1]))
    if keys and "key_bits" in known and keys.dtype.name in _KEY_BITS:
        settings.setdefault("key_bits", _KEY_BITS[keys.dtype.name])

    plan = None if arguments.plan is None else _plan(arguments.plan)
    try:
        module = single_op(op, shape, element, plan, operands, **settings)
    except SortirError as error:
        raise SortirError(error.message, keys and keys.path) from None
    entry = host.entry_function(module)
    arrays = matched(entry, stored, len(arguments.input) == 1 < len(stored), max(len(stored), 1))
    for number, argument in enumerate(entry.args):
        if (name := host.name_of(argument)) in values:
            if number in arrays:
                raise SortirError(f"both --input and {flags[name]} give the {name}")
            arrays[number] = StoredArray.of(flags[name], values[name])
    return module, arrays


def _shape(text: str | None, keys: StoredArray | None) -> tuple[int, ...]:
    if text is None:
        if keys is None:
            raise SortirError("--op needs --shape or --input")
        return keys.shape
    if not re.fullmatch(r"\d{1,18}([x,×]\d{1,18})*", text.replace(" ", ""), re.IGNORECASE):
        raise SortirError(f"--shape must look like 32x128256, not '{text}'")
    return tuple(map(int, re.findall(r"\d+", text)))


def _element(op: str, keys: StoredArray | None) -> str:
    if keys is None:
        return "i32" if op == "dispatch" else "f32"
    return "i32" if keys.dtype.kind in "iub" else element_name(keys.dtype)


def _operand(name: str, text: str, shape: tuple[int, ...]) -> Array:
    flag = OPERANDS[name]
    if is_array_file(text):
        array, *others = found = list_arrays(text)
        if others:
            raise SortirError(f"pick one of {names(found)} with {flag} FILE:NAME", array.path)
        return as_operand(name, array.load(), shape, flag)
    words = re.split(r"\s*,\s*|\s+", text.strip().removeprefix("[").removesuffix("]").strip())
    try:
        numbers = [int(x) if re.fullmatch(r"[-+]?\d{1,18}", x) else float(x) for x in words]
    except ValueError:
        forms = "numbers such as 3,1,2, or a .npy, .npz or .safetensors file"
        raise SortirError(f"{flag} takes {forms}, not '{text}'") from None
    return as_operand(name, np.squeeze(numbers), shape, flag)


def _plan(text: str) -> dict[str, Setting]:
    """Commas or spaces part the keys, but not in brackets, as in `then=scan(chunks=2,batch=4)`."""
    parts = re.split(r"[,\s]+(?![^(]*\))", re.sub(r"\s*=\s*", "=", text.strip()))
    entries = [re.fullmatch(r"(\w+)=(?:(\d{1,18})|([!-~]+))", part) for part in parts]
    if not all(entries):
        raise SortirError(f"--plan must look like split=4,ttsim=1, not '{text}'")
    return {entry[1]: entry[3] or int(entry[2]) for entry in entries if entry}
