"""One entry for each family of targets. Nothing of a family is imported until it is used."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Family:
    """Where a family's parts are, each as `"folder.module:name"`."""

    targets: tuple[str, ...]
    """The hardware targets."""
    dialects: Mapping[str, str]
    passes: Mapping[str, str]
    pipeline: str
    """The name of its `PipelinePass`."""
    machine: str
    """A `Machine` subclass."""
    emitter: str
    """A function from an `emit.package.Package` to a mapping from file name to text."""
    expansion: str | None = None
    """The name of a last stage that is run but not emitted, if there is one."""
    abstract_target: str | None = None
    """A target that is no hardware, and that applies to the family's IR if it names none."""
    abstract_machine: str | None = None
    """The `Machine` subclass of that target."""
    kernel: str = "api.kernel:Kernel"
    """A function from a lowered module and its target to a `Kernel`."""

    def machine_of(self, target: str) -> Any:
        return load((target == self.abstract_target and self.abstract_machine) or self.machine)


def load(reference: str) -> Any:
    module, name = reference.split(":")
    return getattr(importlib.import_module(f"...{module}", __name__), name)
