"""`sortir run`."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...analysis.cost import Cost
from ...api.arrays import spell
from ...api.kernel import Kernel
from ...api.pointer_kernel import PointerKernel
from ...dialects import host
from ...dialects.diagnostics import DeviceFault, SortirError
from ...interp.executor import TooManyIterations
from ...interp.memory import Array
from ..array_files import write_results
from ..job import Job
from ..progress import counting, sharing
from ..reports import Report, estimate, heading


@dataclass
class Outcome:
    status: str
    """"match", "unjudged", "ran" (no reference), "mismatch", "fault" or "emulator-only"."""
    message: str
    results: Sequence[Array] = ()
    unjudged: Sequence[int] = ()

    @property
    def failed(self) -> bool:
        return self.status not in ("match", "unjudged", "ran")


Runner = Callable[[Collection[str]], Outcome]
"""Runs one kernel on its inputs, under some options of the machine."""


def main(arguments: argparse.Namespace) -> int:
    job = Job.of(arguments, "output")
    kernels = job.kernels()
    inputs = job.inputs(kernels[0])
    outcomes: list[Outcome] = []
    with Report(arguments.json) as report:
        for kernel in kernels:
            cost = _cost(kernel)
            total = cost.device_ops if isinstance(cost, Cost) else None
            run = partial(_run, job, kernel, inputs, total)
            outcomes.append(_emulate(run) if arguments.emulator else run(()))
            _report(report, kernel, outcomes[-1], cost, arguments.seed)
        if arguments.output and outcomes[0].results:
            write_results(arguments.output, outcomes[0].results)
    return job.status(any(outcome.failed for outcome in outcomes))


def _cost(kernel: Kernel) -> Cost | SortirError:
    try:
        with sharing(f"{kernel.target}: costing") as progress:
            return kernel.cost(progress=progress)
    except TooManyIterations:
        raise  # The run would take far longer to come to the same refusal.
    except SortirError as error:
        return error


def _run(
    job: Job, kernel: Kernel, inputs: list[Array], total: int | None, options: Collection[str]
) -> Outcome:
    try:
        with counting(f"{kernel.target}: device ops", total) as progress:
            results = kernel(*inputs, seed=job.arguments.seed, options=options, progress=progress)
    except DeviceFault as fault:
        return Outcome("fault", str(fault))
    if isinstance(kernel, PointerKernel):
        written = ", ".join(f"%{name}" for name in kernel.result_names(*inputs))
        return Outcome("ran", f"ran, and wrote {written or 'no result'}", results)
    if not job.is_high_level and host.source_of(job.module) is None:
        message = "ran, with no reference to compare with; --against SOURCE gives one"
        return Outcome("ran", message, results)
    with counting(f"{kernel.target}: elements judged", inputs[0].size if inputs else 1) as progress:
        verdict = kernel.judge(inputs, results, progress)
    if verdict.mismatch:
        return Outcome("mismatch", f"MISMATCH in {verdict.mismatch}", results)
    if verdict.unjudged:
        names = ", ".join(f"result{number}" for number in verdict.unjudged)
        message = f"UNJUDGED: the contract leaves elements of {names} open; all others are right"
        return Outcome("unjudged", message, results, verdict.unjudged)
    return Outcome("match", "matches the reference", results)


def _emulate(run: Runner) -> Outcome:
    """The emulator's outcome, unless the real networks show it to be false comfort."""
    emulated, real = run(["emulator"]), run(())
    if emulated.failed:
        otherwise = "" if real.failed else "; with the hardware's networks it does not fail"
        return Outcome(emulated.status, f"under the emulator: {emulated.message}{otherwise}")
    cause = real.message if real.failed else None
    if real.status == "ran":
        cause = _first_difference(emulated.results, real.results)
    if cause:
        message = f"right only under the emulator. With the hardware's networks: {cause}"
        return Outcome("emulator-only", message, emulated.results)
    return replace(emulated, message=f"{emulated.message}, with the emulator and without")


def _first_difference(emulated: Sequence[Array], real: Sequence[Array]) -> str | None:
    """Indices may differ on ties, so they count only where a program gives no values."""
    values = [n for n, result in enumerate(real) if result.dtype.kind not in "iu"]
    for number in values or range(len(real)):
        wanted, got = (np.atleast_2d(x[number]).astype(np.float64) for x in (emulated, real))
        differs = ~np.isclose(got, wanted, 0, 0, equal_nan=True)
        if differs.any():
            at = int(np.argmax(differs))
            row, position = divmod(at, got.shape[-1])
            where = f"result {number}, row {row}, position {position}"
            return f"{where} is {got.flat[at]:.9g}, not {wanted.flat[at]:.9g}"
    return None


def _report(
    report: Report, kernel: Kernel, outcome: Outcome, cost: Cost | SortirError, seed: int
) -> None:
    lines = [heading(kernel), f"  {outcome.message}"]
    content: dict[str, object] = {
        "status": outcome.status,
        "message": outcome.message,
        "seed": seed,
        "unjudged": [*outcome.unjudged],
    }
    content["results"] = [spell(x.shape, x.dtype) for x in outcome.results]
    if outcome.failed:
        lines.append(f"  repeat it with --seed {seed}")
    for number, x in enumerate(outcome.results):
        row = np.atleast_1d(x)[(0,) * (x.ndim - 1)]
        first = " ".join(f"{value:.8g}" for value in row[:6].astype(np.float64))
        lines.append(
            f"  result{number}: {spell(x.shape, x.dtype)} [{first}{' …' * (x.size > len(row[:6]))}]"
        )
    if outcome.results and isinstance(cost, Cost):
        content |= {"cycles": cost.cycles, "microseconds": cost.microseconds}
        note = ", without regard to the data; see `sortir cost --input`" * cost.depends_on_data
        lines.append(f"  {estimate(cost)}{note}")
    elif outcome.results and isinstance(cost, SortirError):
        lines.append(f"  no estimate: {cost.message}")
    report.add(kernel, content, "\n".join(lines), is_error=outcome.status == "fault")
