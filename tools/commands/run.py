"""`sortir run`."""

from __future__ import annotations

import argparse
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from ...api.arrays import spell
from ...api.judging import judge_run
from ...api.kernel import Kernel
from ...api.pointer_kernel import PointerKernel
from ...dialects import host
from ...dialects.diagnostics import DeviceFault, SortirError
from ...interp.memory import Array
from ..array_files import write_results
from ..inputs import inputs_for, pointer_inputs
from ..job import Job
from ..progress import counting
from ..reports import Report, estimate, heading


@dataclass
class Outcome:
    status: str
    """"match", "ran" (there is no reference), "mismatch", "fault" or "emulator-only"."""
    message: str
    results: Sequence[Array] = ()

    @property
    def failed(self) -> bool:
        return self.status not in ("match", "ran")


def main(arguments: argparse.Namespace) -> int:
    job, seed = Job.of(arguments), arguments.seed
    kernels = job.kernels()
    if isinstance(kernels[0], PointerKernel):
        inputs = pointer_inputs(kernels[0], job.stored, seed)
    else:
        inputs = inputs_for(host.entry_function(job.module), job.stored, seed)
    outcomes: list[Outcome] = []
    with Report(arguments.json) as report:
        for kernel in kernels:
            outcome = (_emulate if arguments.emulator else _run)(job, kernel, inputs)
            outcomes.append(outcome)
            _report(report, kernel, outcome, seed)
        if arguments.output and outcomes[0].results:
            write_results(arguments.output, outcomes[0].results)
    return job.status(any(outcome.failed for outcome in outcomes))


def _run(job: Job, kernel: Kernel, inputs: list[Array], options: Collection[str] = ()) -> Outcome:
    try:
        with counting(f"{kernel.target}: device ops") as progress:
            results = kernel(*inputs, seed=job.arguments.seed, options=options, progress=progress)
    except DeviceFault as fault:
        return Outcome("fault", str(fault))
    if isinstance(kernel, PointerKernel):
        written = ", ".join(f"%{name}" for name in kernel.result_names(*inputs))
        return Outcome("ran", f"ran, and wrote {written or 'no result'}", results)
    if not job.is_high_level:
        return Outcome("ran", "ran; lowered IR has no reference to compare with", results)
    verdict = judge_run(job.module, kernel.target, inputs, results)
    if verdict.mismatch:
        return Outcome("mismatch", f"MISMATCH in {verdict.mismatch}", results)
    open_results = f", but for results {verdict.unjudged}, which the contract leaves open"
    return Outcome(
        "match", "matches the reference" + open_results * bool(verdict.unjudged), results
    )


def _emulate(job: Job, kernel: Kernel, inputs: list[Array]) -> Outcome:
    """The emulator's outcome, unless the real networks show it to be false comfort."""
    emulated, real = _run(job, kernel, inputs, ["emulator"]), _run(job, kernel, inputs)
    if emulated.failed:
        otherwise = "" if real.failed else "; with the hardware's networks it does not fail"
        return Outcome(emulated.status, f"under the emulator: {emulated.message}{otherwise}")
    cause = real.message if real.failed else None
    if real.status == "ran":
        cause = _first_difference(emulated.results, real.results)
    if cause:
        message = f"right only under the emulator. With the hardware's networks: {cause}"
        return Outcome("emulator-only", message, emulated.results)
    return Outcome(
        emulated.status, f"{emulated.message}, with the emulator and without", emulated.results
    )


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


def _report(report: Report, kernel: Kernel, outcome: Outcome, seed: int) -> None:
    lines = [heading(kernel), f"  {outcome.message}"]
    content: dict[str, object] = {
        "status": outcome.status,
        "message": outcome.message,
        "seed": seed,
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
    if outcome.results:
        try:
            cost = kernel.cost()
            content |= {"cycles": cost.cycles, "microseconds": cost.microseconds}
            lines.append(f"  {estimate(cost)}")
        except SortirError as error:
            lines.append(f"  no estimate: {error.message}")
    report.add(kernel, content, "\n".join(lines), is_error=outcome.status == "fault")
