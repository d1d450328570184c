"""What a command works on: a module, from FILE or `--op`, compiled for its targets."""

from __future__ import annotations

import argparse
import re
import sys
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ..api.arrays import element_name, takes_arrays
from ..api.frontends import converted, is_model_file, read_model_file, read_module, relaxed
from ..api.kernel import Kernel, compile_module
from ..api.programs import OPS, single_op
from ..api.registry import TARGETS
from ..dialects import host
from ..dialects.diagnostics import SortirError, location_of
from ..lowering.pipeline import is_high_level
from .array_files import StoredArray, list_arrays, names
from .inputs import matched
from .options import SETTINGS
from .text_file import display_name, read_text


@dataclass
class Job:
    arguments: argparse.Namespace
    module: ModuleOp
    stored: list[StoredArray]
    refused: bool = False
    """Whether `--target all` had to leave a target out."""

    @staticmethod
    def of(arguments: argparse.Namespace) -> Job:
        if (arguments.file is None) == (arguments.op is None):
            raise SortirError("give either FILE or --op")
        stored = [array for path in arguments.input for array in list_arrays(path)]
        module = _module_of_op(arguments, stored) if arguments.op else _module_of_file(arguments)
        if arguments.nnan or arguments.unstable:
            if not is_high_level(entry := host.entry_function(module)):
                cause = "--nnan and --unstable cannot change IR that is lowered already"
                raise SortirError(cause, location_of(entry))
            relaxed(module, arguments.nnan, arguments.unstable)
        if stored and takes_arrays(entry := host.entry_function(module)):
            one_archive = len(arguments.input) == 1 < len(stored)
            stored = [*matched(entry, stored, one_archive)]
        return Job(arguments, module, stored)

    @property
    def is_high_level(self) -> bool:
        return is_high_level(host.entry_function(self.module))

    def kernel(self, purpose: str) -> Kernel:
        if self.arguments.target == "all":
            raise SortirError(f"{purpose} needs one target, not all")
        return self.kernels()[0]

    def kernels(self) -> list[Kernel]:
        """Under `all`, a target that refuses is reported, and the others go on."""
        target, strategy = self.arguments.target, self.arguments.strategy
        if target != "all":
            return [compile_module(self.module, target, strategy)]
        if not self.is_high_level:
            return [compile_module(self.module, None, strategy)]
        kernels: list[Kernel] = []
        refusals: list[SortirError] = []
        for each in TARGETS:
            try:
                kernels.append(compile_module(self.module, each, strategy))
            except SortirError as refusal:
                refusals.append(refusal)
        if not kernels:
            raise refusals[0]
        for refusal in refusals:
            print(refusal, file=sys.stderr)
        self.refused = bool(refusals)
        return kernels

    def status(self, failed: bool = False) -> int:
        return 1 if failed else 2 * self.refused


def _module_of_file(arguments: argparse.Namespace) -> ModuleOp:
    flags = {"shape": "--shape", "dtype": "--dtype", "plan": "--plan", **SETTINGS}
    for name, flag in flags.items():
        if getattr(arguments, name) is not None:
            raise SortirError(f"{flag} goes with --op; FILE states its own")
    if is_model_file(arguments.file):
        return converted(read_model_file(arguments.file))
    return read_module(read_text(arguments.file), display_name(arguments.file), arguments.target)


def _module_of_op(arguments: argparse.Namespace, stored: list[StoredArray]) -> ModuleOp:
    op, shape, element = arguments.op, arguments.shape, arguments.dtype
    if shape is not None:
        if not re.fullmatch(r"\d{1,18}([x,×]\d{1,18})*", shape.replace(" ", ""), re.IGNORECASE):
            raise SortirError(f"--shape must look like 32x128256, not '{shape}'")
        shape = tuple(map(int, re.findall(r"\d+", shape)))
    if len(stored) > 1 + (op == "sample"):
        raise SortirError(f"pick one of {names(stored)} with --input FILE:NAME", stored[0].path)
    if stored:
        first = max(stored, key=lambda array: len(array.shape))
        shape, element = shape or first.shape, element or element_name(first.dtype)
    if shape is None:
        raise SortirError("--op needs --shape or --input")
    settings = {name: x for name in SETTINGS if (x := getattr(arguments, name)) is not None}
    for name in settings.keys() - OPS[op].SETTINGS.keys():
        raise SortirError(f"--op {op} takes no {SETTINGS[name]}")
    plan = None if arguments.plan is None else _plan(arguments.plan)
    try:
        return single_op(op, shape, element or "f32", plan, **settings)
    except SortirError as error:
        raise SortirError(error.message, stored[0].path if stored else None) from None


def _plan(text: str) -> dict[str, int]:
    entries = [re.fullmatch(r"(\w+)=(\d{1,18})", x) for x in text.replace(" ", "").split(",")]
    if not all(entries):
        raise SortirError(f"--plan must look like split=4,ttsim=1, not '{text}'")
    return {entry[1]: int(entry[2]) for entry in entries if entry}
