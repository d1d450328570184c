"""Gathers what a package needs beside its lowered module, and writes the package."""

from __future__ import annotations

import inspect
import pkgutil
import re
from dataclasses import replace
from graphlib import TopologicalSorter
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import ModuleOp

from ..dialects.diagnostics import SortirError
from ..emit.package import Package
from ..interp import judge
from ..lowering.planning import Backend
from . import registry
from .families import load
from .files import write_folder

if TYPE_CHECKING:
    from .kernel import Kernel


def write_package(kernel: Kernel, module: ModuleOp, folder: Path, name: str | None) -> list[Path]:
    """`module` is the level of `kernel` that is emitted."""
    package, family = Package(module, name), registry.family_of(kernel.target)
    package = replace(
        package,
        algorithms=_algorithms(kernel),
        keeps_subnormals=family.machine_of(kernel.target).KEEPS_SUBNORMALS,
        microseconds=_modelled_time(kernel),
        judge=_judge_sources(),
        check_file=_free_name(package, folder, "check.py"),
        readme_file=_free_name(package, folder, "README.md"),
    )
    return write_folder(folder, load(family.emitter)(package))


def _algorithms(kernel: Kernel) -> dict[str, str]:
    """The docstring of each strategy, less what only explains the keys of its plan."""
    backend: Backend = load(registry.PASSES[registry.family_of(kernel.target).pipeline]).backend
    algorithms: dict[str, str] = {}
    for strategy in backend.of(kernel.target).strategies:
        text = " ".join((inspect.getdoc(strategy) or "").split())
        method = re.split(r" (?:Plan|The plan)\b", text)[0]
        sentences = re.split(r"(?<=\.) ", method)
        algorithms[strategy.name] = " ".join(x for x in sentences if " as for `" not in x)
    return algorithms


def _modelled_time(kernel: Kernel) -> float | None:
    """None for hand-written IR that the model cannot run to its end, which is emitted anyway."""
    try:
        return kernel.cost().microseconds
    except SortirError:
        return None


def _free_name(package: Package, folder: Path, usual: str) -> str:
    """`usual`, unless the folder has such a file that is the user's or another package's."""
    try:
        if not (folder / usual).is_file():
            return usual
        with (folder / usual).open("rb") as file:
            ours = package.mark.encode() in file.readline(1000)
    except OSError:
        ours = False
    return usual if ours else f"{package.label}_{usual}"


def _judge_sources() -> dict[str, str]:
    """The text of each module of the judge, after those that it imports."""
    names = sorted(module.name for module in pkgutil.iter_modules(judge.__path__))
    sources = {name: (files(judge) / f"{name}.py").read_text("utf-8") for name in names}

    def imported(source: str) -> list[str]:
        found = re.findall(r"^from \.(\w+) |^from \. import (.*)", source, re.MULTILINE)
        return [name for one, several in found for name in (one or several).split(", ")]

    order = TopologicalSorter({name: imported(source) for name, source in sources.items()})
    return {name: sources[name] for name in order.static_order()}
