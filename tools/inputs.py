"""A function's inputs: from files, or drawn from a seed."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from xdsl.dialects.func import FuncOp

from ..api.arrays import Signature, input_signatures, spell, takes
from ..api.kernel import generator
from ..api.pointer_kernel import PointerKernel
from ..dialects.diagnostics import SortirError, location_of, op_error
from ..dialects.sort import MAX_ELEMENTS
from ..interp.memory import Array
from .array_files import StoredArray, names


def matched(
    function: FuncOp, stored: Sequence[StoredArray], from_one_archive: bool
) -> Sequence[StoredArray]:
    """The arrays in the order of the arguments that they fit. Sampling's draws may be left out."""
    wanted, where = input_signatures(function), location_of(function)
    needed = len(wanted) - (len(wanted) > 0 and _is_draws(wanted[-1], wanted))
    if len(stored) not in (needed, len(wanted)):
        hint = "; pick each with --input FILE:NAME" * from_one_archive
        raise SortirError(
            f"{takes(wanted)}, and was given {len(stored)}: {names(stored)}{hint}", where
        )
    if from_one_archive:
        stored = _in_argument_order(function, wanted, stored)
    for number, (array, signature) in enumerate(zip(stored, wanted, strict=False)):
        if array.signature != signature:
            given = f"{array.path} holds {spell(*array.signature)}"
            raise SortirError(f"input {number} is {spell(*signature)}, but {given}", where)
    return stored


def inputs_for(function: FuncOp, stored: Sequence[StoredArray], seed: int) -> list[Array]:
    """The stored arrays, and drawn ones for the arguments after them."""
    wanted, rng = input_signatures(function), generator(seed)
    for shape, dtype in wanted:
        if math.prod(shape) > MAX_ELEMENTS or min(shape, default=1) < 1:
            raise op_error(function, f"takes {spell(shape, dtype)}, not 1 to 2^28 elements")
    drawn = (_draw(signature, wanted, rng) for signature in wanted[len(stored) :])
    return [*(array.load() for array in stored), *drawn]


def pointer_inputs(kernel: PointerKernel, stored: Sequence[StoredArray], seed: int) -> list[Array]:
    """The stored arrays, by name if one archive names them as the arguments; or drawn ones."""
    order = kernel.argument_names
    if len({array.path for array in stored}) == 1 and all(array.name in order for array in stored):
        stored = sorted(stored, key=lambda array: order.index(array.name))
    return [array.load() for array in stored] or kernel.draw(seed)


def _in_argument_order(
    function: FuncOp, wanted: Sequence[Signature], stored: Sequence[StoredArray]
) -> Sequence[StoredArray]:
    """By name, or else by type, or else as stored."""
    by_name = {array.name: array for array in stored}
    hints = [argument.name_hint or "" for argument in function.args]
    if sorted(hints) == sorted(by_name):
        return [by_name[hint] for hint in hints]
    by_type = {array.signature: array for array in stored}
    if len(by_type) == len(wanted) and set(wanted) == set(by_type):
        return [by_type[signature] for signature in wanted]
    return stored


def _is_draws(signature: Signature, all_inputs: Sequence[Signature]) -> bool:
    return any(signature == (shape[:-1], np.float32) for shape, _ in all_inputs if shape)


def _draw(signature: Signature, all_inputs: Sequence[Signature], rng: np.random.Generator) -> Array:
    shape, dtype = signature
    if _is_draws(signature, all_inputs):
        return rng.random(shape, np.float32)
    values = rng.standard_normal(shape, np.float32)
    # Integers stand for indices, so those of a row are distinct and below its width.
    return (np.argsort(values).reshape(shape) if dtype.kind in "iu" else values).astype(dtype)
