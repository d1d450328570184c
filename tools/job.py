"""What a command works on: a module, from FILE or `--op`, compiled for its targets."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from xdsl.dialects.builtin import ModuleOp

from ..api.arrays import takes_arrays
from ..api.families.tensix import TENSIX
from ..api.frontends import converted, is_model_file, read_model_file, read_module, relaxed
from ..api.judging import record_source
from ..api.kernel import Kernel, compile_module
from ..api.pointer_kernel import PointerKernel
from ..api.registry import TARGETS
from ..dialects import host
from ..dialects.diagnostics import SortirError, location_of
from ..interp.memory import Array
from ..lowering.pipeline import is_high_level
from .array_files import StoredArray, list_arrays, split_name
from .inputs import matched, pointer_inputs
from .one_op import one_op
from .options import OPERANDS, SETTINGS
from .outputs import check_outputs
from .progress import counting
from .text_file import display_name, read_text

T = TypeVar("T")


@dataclass
class Job:
    arguments: argparse.Namespace
    module: ModuleOp
    stored: dict[int, StoredArray]
    """The arrays that the command line gives, by the number of their argument."""
    refused: bool = False
    """Whether `--target all` had to leave a target out."""

    @staticmethod
    def of(arguments: argparse.Namespace, *outputs: str) -> Job:
        """`outputs` names the arguments that hold the paths of files to write."""
        if (arguments.file is None) == (arguments.op is None):
            raise SortirError("give either FILE or --op")
        against: str | None = getattr(arguments, "against", None)
        if against == arguments.file == "-":
            raise SortirError("FILE and --against cannot both be standard input")
        read = [arguments.file, against, *arguments.input, *map(vars(arguments).get, OPERANDS)]
        check_outputs(
            {f"--{name}": getattr(arguments, name) for name in outputs},
            [split_name(path)[0] for path in read if isinstance(path, str)],
        )
        listed = [array for path in arguments.input for array in list_arrays(path)]
        module, stored = (one_op if arguments.op else _from_file)(arguments, listed)
        program = module if against is None else _read(against)
        if arguments.nnan or arguments.unstable:
            if not is_high_level(entry := host.entry_function(program)):
                cause = "--nnan and --unstable cannot change IR that is lowered already"
                raise SortirError(cause, location_of(entry))
            for each in (module, program):
                relaxed(each, arguments.nnan, arguments.unstable)
        if against is not None or (host.source_of(module) and is_high_level(module)):
            record_source(module, program)
        return Job(arguments, module, stored)

    @property
    def is_high_level(self) -> bool:
        return is_high_level(host.entry_function(self.module))

    def kernel(self, purpose: str) -> Kernel:
        if self.arguments.target == "all":
            raise SortirError(f"{purpose} needs one target, not all")
        return self.kernels()[0]

    def kernels(self) -> list[Kernel]:
        return self.for_each_target("compiling", self.compile)

    def compile(self, target: str | None) -> Kernel:
        given = self.arguments
        kernel = compile_module(self.module, target, given.strategy, *part_flags(given, target))
        kernel.max_iterations = getattr(given, "max_iterations", None) or kernel.max_iterations
        return kernel

    def for_each_target(self, label: str, action: Callable[[str | None], T]) -> list[T]:
        """Under `all`, a target that refuses is reported, and the others go on."""
        targets: list[str | None] = [self.arguments.target]
        if targets == ["all"]:
            targets = [*TARGETS] if self.is_high_level else [None]
        done: list[T] = []
        refusals: list[SortirError] = []
        with counting(label, len(targets)) as progress:
            for number, target in enumerate(targets, 1):
                try:
                    done.append(action(target))
                except SortirError as refusal:
                    refusals.append(refusal)
                progress(number)
        if not done:
            raise refusals[0]
        for refusal in refusals:
            print(refusal, file=sys.stderr)
        self.refused = bool(refusals)
        return done

    def inputs(self, kernel: Kernel) -> list[Array]:
        """The stored arrays, and drawn ones for the other arguments."""
        seed, kind = self.arguments.seed, self.arguments.data
        if isinstance(kernel, PointerKernel):
            return pointer_inputs(kernel, [*self.stored.values()]) or kernel.draw(seed, kind)
        arrays = {number: array.load() for number, array in self.stored.items()}
        if len(arrays) < len(host.entry_function(self.module).args):
            arrays = dict(enumerate(kernel.draw(seed, kind))) | arrays
        return [arrays[number] for number in sorted(arrays)]

    def status(self, failed: bool = False) -> int:
        return 1 if failed else 2 * self.refused


def part_flags(arguments: argparse.Namespace, target: str | None) -> tuple[str | None, int | None]:
    """`--grid` and `--cores`. Among all targets, each goes to those that it describes."""
    if target is None or target == arguments.target:
        return arguments.grid, arguments.cores
    return (arguments.grid, None) if target in TENSIX.targets else (None, arguments.cores)


def _from_file(
    arguments: argparse.Namespace, stored: list[StoredArray]
) -> tuple[ModuleOp, dict[int, StoredArray]]:
    flags = {"shape": "--shape", "dtype": "--dtype", "plan": "--plan", **SETTINGS, **OPERANDS}
    for name, flag in flags.items():
        if getattr(arguments, name) is not None:
            raise SortirError(f"{flag} goes with --op; FILE states its own")
    module = _read(arguments.file, arguments.target)
    if not stored or not takes_arrays(entry := host.entry_function(module)):
        return module, dict(enumerate(stored))
    return module, matched(entry, stored, len(arguments.input) == 1 < len(stored))


def _read(path: str, target: str | None = None) -> ModuleOp:
    if is_model_file(path):
        return converted(read_model_file(path))
    return read_module(read_text(path), display_name(path), target)
