"""Compiling text to a kernel, and what a kernel can do."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cached_property, partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr

from ..analysis.audit import audit
from ..analysis.cost import Cost, estimate
from ..analysis.findings import Audit
from ..analysis.progress import Progress as Share
from ..dialects import host, source
from ..dialects.diagnostics import SortirError, location_of
from ..interp.executor import MAX_ITERATIONS
from ..interp.judge.contract import Progress as Ranked
from ..interp.judge.contract import Verdict
from ..interp.machine import Machine
from ..interp.memory import Array
from ..interp.run import Progress, execute
from ..lowering.pipeline import PipelinePass, is_high_level
from . import registry
from .arrays import as_declared, checked_inputs, checked_results
from .families import load
from .frontends import read_module
from .judging import drawn_inputs, judge_run, record_source
from .packages import write_package


class Kernel:
    """A lowered module, ready to run, emit, audit and cost. `compile` makes one."""

    def __init__(self, module: ModuleOp, target: str) -> None:
        self.target = target
        """The name of the target."""
        self.max_iterations = MAX_ITERATIONS
        """How often one thread may run one loop's body. A kernel that asks for more is refused."""
        self._family = registry.family_of(target, module)
        self._emitted = self._module = module
        if expansion := self._family.expansion:
            self._module = module.clone()
            load(registry.PASSES[expansion])().apply(registry.new_context(), self._module)

    @cached_property
    def ir(self) -> str:
        """The lowest level that runs, as text that `compile` accepts."""
        return source.print_module(self._module)

    @property
    def plans(self) -> list[str]:
        """Each op that was lowered, with its strategy and parameters."""
        return host.plans_of(host.entry_function(self._module))

    def __call__(
        self,
        *inputs: Any,
        seed: int = 0,
        options: Collection[str] = (),
        progress: Progress | None = None,
    ) -> tuple[Array, ...]:
        """Run on the interpreter, and give a tuple of NumPy arrays.

        `seed` picks the schedule and all that the vendor leaves open. On Tensix, `options` may hold
        `"emulator"`, `"ttsim-ties"` and `"stale-replay"`. `progress` is told, now and then, how
        many device ops have run.
        """
        return as_declared(self._module, execute(*self._load(inputs, seed, options), progress))

    def draw(self, seed: int = 0, data: str = "normal") -> list[Array]:
        """Inputs that suit the role of each argument, and keep the program's promises.

        `data` is `"normal"`, `"ties"`, `"masked"` (mostly infinite) or `"specials"` (NaN, zeros,
        extremes, and settings out of range).
        """
        generator(seed)
        return drawn_inputs(self._module, int(seed), data)

    def check(self, *inputs: Any, seed: int = 0) -> Verdict:
        """Run, on drawn inputs if none are given, and judge the results by the source program.

        The verdict's `mismatch` is None or names the first wrong element. `unjudged` lists the
        results of which the contract leaves some element open.
        """
        return self.judge(given := inputs or self.draw(seed), self(*given, seed=seed))

    def judge(
        self, inputs: Sequence[Any], results: Sequence[Any], progress: Ranked | None = None
    ) -> Verdict:
        """The verdict on results from anywhere, such as a card."""
        entry = host.entry_function(self._module)
        arrays = checked_inputs(entry, inputs), checked_results(entry, results)
        return judge_run(self._module, self.target, *arrays, progress)

    def emit(self, folder: str | PathLike[str], name: str | None = None) -> Sequence[Path]:
        """Write vendor source, a check and a README into `folder`, and give the paths.

        `name` names the function, the files and the symbols. A failure changes nothing.
        """
        return write_package(self, self._emitted, Path(folder), name)

    def audit(self, *, full_walk: bool = False, progress: Share | None = None) -> Audit:
        """The findings about synchronisation, for every input and every schedule, as a list.

        Each has `rule`, `verdict`, `is_error`, `location`, `other_location`, `message`, `fix`,
        `core` and `iteration`. The list's `safe` holds what was proved right. `full_walk` skips no
        repeated work. `progress` is told, now and then, the share of the work that is done.
        """
        return audit(self._machine, full_walk=full_walk, progress=progress)

    def cost(
        self,
        *,
        inputs: Sequence[Any] | None = None,
        timeline: bool = False,
        options: Collection[str] = (),
        full_walk: bool = False,
        progress: Share | None = None,
    ) -> Cost:
        """The modelled time. With `timeline`, it also holds what each engine does when.

        It has `cycles`, `microseconds`, `instructions` (on Tensix, of the busiest core), `busy`,
        `bottleneck`, `cores`, `on_chip_bytes`, `lower_bound_cycles` and `phases`. A loop whose
        bound comes from data runs as often as it can, or with `inputs` as often as they make it.
        On Trainium, `options` may hold `"documented-topk"`, which times `nisa.topk` by the vendor's
        formula, not the fit. `full_walk` and `progress` are as for `audit`.
        """
        if inputs is None:
            machine = partial(self._machine, options=options)
            return estimate(machine, timeline, full_walk=full_walk, progress=progress)
        loaded, arrays = self._load(inputs, 0, options)
        return estimate(lambda: loaded, timeline, arrays, progress=progress)

    def _load(
        self, inputs: Sequence[Any], seed: int, options: Collection[str]
    ) -> tuple[Machine, Sequence[Array]]:
        """A machine with data, and the arrays to run it on."""
        arrays = checked_inputs(host.entry_function(self._module), inputs)
        return self._machine(generator(seed), options), arrays

    def _machine(
        self, rng: np.random.Generator | None = None, options: Collection[str] = ()
    ) -> Machine:
        model: type[Machine] = self._family.machine_of(self.target)
        for option in options:
            if option not in model.OPTIONS:
                raise SortirError(f"{self.target} has no option '{option}'")
        machine = model(self._module, self.target, rng, options)
        machine.executor.max_iterations = self.max_iterations
        return machine


def generator(seed: object) -> np.random.Generator:
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise SortirError(f"the seed must be an integer from 0 up, not {seed!r}")
    return np.random.default_rng(int(seed))


def compile(
    text: str,
    target: str | None = None,
    strategy: str = "auto",
    *,
    name: str = "<input>",
    grid: str | None = None,
    cores: int | None = None,
    against: str | None = None,
) -> Kernel:
    """Compile IR text for `target`. Lowered text needs none. Errors show `name` as the file.

    `grid`, such as `"8x7"`, describes a smaller Tensix part, and `cores` any other smaller part.
    `against` is the high-level IR that the kernel's checks judge by. Hand-written IR needs it; IR
    that sortir lowered records its source, edited or not.
    """
    module = read_module(_ir_text(text), name, target)
    if against is not None:
        record_source(module, read_module(_ir_text(against), "<against>"))
    return compile_module(module, target, strategy, grid, cores)


def _ir_text(text: object) -> str:
    if not isinstance(text, str):
        raise SortirError(
            f"compile takes IR text, not a {type(text).__name__}; read the file first, "
            "or import the model with from_torch, from_onnx or from_jax"
        )
    return text


def resolve_target(module: ModuleOp, target: str | None) -> str:
    """The target that was asked for, or else the module's own."""
    named, where = host.target_of(module), location_of(host.entry_function(module))
    if target is not None:
        registry.family_of(target, module)
    if named and target and named != target:
        raise SortirError(f"this module is for {named}, not {target}", where)
    target = target or named or registry.implied_target(module)
    if target is None:
        raise SortirError(f"no target given; choose from {', '.join(registry.TARGETS)}", where)
    return target


def pipeline_for(
    target: str, strategy: str = "auto", grid: str | None = None, cores: int | None = None
) -> PipelinePass:
    if (grid is not None and type(grid) is not str) or (
        cores is not None and type(cores) is not int
    ):
        raise SortirError('grid must be a string such as "8x7", and cores an integer')
    kind: type[PipelinePass] = load(registry.PASSES[registry.family_of(target).pipeline])
    return kind(target, strategy, grid=grid or "", cores=cores)


def compile_module(
    module: ModuleOp,
    target: str | None,
    strategy: str = "auto",
    grid: str | None = None,
    cores: int | None = None,
) -> Kernel:
    """Compile a verified module, which stays as it is."""
    module = module.clone()
    named, target = host.target_of(module), resolve_target(module, target)
    if is_high_level(host.entry_function(module)):
        expansion = registry.family_of(target, module).expansion
        pipeline_for(target, strategy, grid, cores).run(registry.new_context(), module, expansion)
        source.verify(module)
    elif grid or cores is not None:
        pipeline_for(target, strategy, grid, cores).resolve_part(module)
        module.attributes[host.TARGET] = StringAttr(target)
    elif named is None:
        module.attributes[host.TARGET] = StringAttr(target)
        source.verify(module)
    return load(registry.family_of(target, module).kernel)(module, target)
