"""Which stored array goes to which argument of a function."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from xdsl.dialects.func import FuncOp

from ..api.arrays import Signature, input_signatures, spell, takes
from ..api.pointer_kernel import PointerKernel
from ..dialects.diagnostics import SortirError, location_of
from ..interp.memory import Array
from .array_files import StoredArray, names


def matched(
    function: FuncOp,
    stored: Sequence[StoredArray],
    from_one_archive: bool,
    arguments: int | None = None,
) -> dict[int, StoredArray]:
    """The array for each argument, or for each of the first few. A sample's draws may be absent."""
    if not stored:
        return {}
    signatures, where = input_signatures(function), location_of(function)
    wanted = dict(enumerate(signatures[:arguments]))
    if len(stored) == len(wanted) - 1 and (draws := _draws(function, signatures)) is not None:
        del wanted[draws]
    if len(stored) != len(wanted):
        hint = "; pick each with --input FILE:NAME" * from_one_archive
        raise SortirError(
            f"{takes(signatures)}, and was given {len(stored)}: {names(stored)}{hint}", where
        )
    if from_one_archive:
        stored = _in_argument_order(function, wanted, stored)
    for (number, signature), array in zip(wanted.items(), stored, strict=True):
        if signature not in (array.signature, _as_passed(array)):
            given = f"{array.path} holds {spell(*array.signature)}"
            raise SortirError(f"input {number} is {spell(*signature)}, but {given}", where)
    return dict(zip(wanted, stored, strict=True))


def pointer_inputs(kernel: PointerKernel, stored: Sequence[StoredArray]) -> list[Array]:
    """The stored arrays, by name if one archive names them as the arguments."""
    order = kernel.argument_names
    if len({array.path for array in stored}) == 1 and all(array.name in order for array in stored):
        stored = sorted(stored, key=lambda array: order.index(array.name))
    return [array.load() for array in stored]


def _as_passed(array: StoredArray) -> Signature:
    """Bools and integers of any type pass as i32, if their values fit."""
    return array.shape, np.dtype(np.int32) if array.dtype.kind in "iub" else array.dtype


def _in_argument_order(
    function: FuncOp, wanted: dict[int, Signature], stored: Sequence[StoredArray]
) -> Sequence[StoredArray]:
    """By name, or else by type, or else as stored."""
    by_name = {array.name: array for array in stored}
    hints = [function.args[number].name_hint or "" for number in wanted]
    if sorted(hints) == sorted(by_name):
        return [by_name[hint] for hint in hints]
    by_type = {_as_passed(array): array for array in stored}
    if len(by_type) == len(wanted) and set(wanted.values()) == set(by_type):
        return [by_type[signature] for signature in wanted.values()]
    return stored


def _draws(function: FuncOp, inputs: Sequence[Signature]) -> int | None:
    """The argument that holds a sample's draws: the one so named, or the only one so shaped."""
    rows = [(shape[:-1], np.float32) for shape, _ in inputs if shape]
    shaped = [number for number, signature in enumerate(inputs) if signature in rows]
    named = [number for number in shaped if function.args[number].name_hint == "draws"]
    return (named or shaped)[0] if len(named or shaped) == 1 else None
