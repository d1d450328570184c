"""Gathers what a package needs beside its module, and writes the package."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import ModuleOp

from ..emit.package import Package
from . import registry
from .families import load
from .files import write_folder

if TYPE_CHECKING:
    from .kernel import Kernel


def write_package(kernel: Kernel, module: ModuleOp, folder: Path, name: str | None) -> list[Path]:
    emit = load(registry.family_of(kernel.target).emitter)
    return write_folder(folder, emit(Package(module, name)))
