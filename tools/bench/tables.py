"""The text of `sortir bench`: Markdown tables, as docs/performance.md holds them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...api.registry import cost_options
from .baselines import Basis
from .measuring import Bench, Comparison, Pair
from .workloads import Workload


def headline(comparisons: Sequence[Comparison]) -> str:
    rows = [
        [
            f"`{each.target}`",
            each.baseline.name,
            each.baseline.basis.label,
            f"{each.mean:.2f}×",
            f"{each.least:.2f}×",
            f"{each.losses} of {len(each.pairs)}",
        ]
        for each in comparisons
    ]
    return _table(["Target", "Against", "Its figures"], ["Mean", "Least", "We lose"], rows)


def details(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """The paragraphs for one baseline, with its targets side by side."""
    baseline = comparisons[0].baseline
    yield f"### {baseline.name}: {baseline.basis.label}"
    yield baseline.note
    numbers: list[str] = []
    for each in comparisons:
        numbers += [f"Ours on `{each.target}`, {baseline.basis.unit}", "Theirs", "Ratio"]
    rows: list[list[str]] = []
    for case in baseline.cases:
        pairs = [next((x for x in each.pairs if x.case is case), None) for each in comparisons]
        if any(pairs):
            kernels = (x.vendor_plan.split()[0] for x in pairs if x and x.vendor_plan)
            source = case.source or ", ".join(f"`{name}`" for name in dict.fromkeys(kernels))
            cells = (cell for pair in pairs for cell in _cells(pair, baseline.basis))
            rows.append([str(case.workload), source, *cells])
    if any(row[1] for row in rows):
        yield _table(["Problem", "Theirs is"], numbers, rows)
    else:
        yield _table(["Problem"], numbers, ([row[0], *row[2:]] for row in rows))
    for option, words in cost_options(comparisons[0].target).items():
        means = (f"{each.mean_under[option]:.2f}× on `{each.target}`" for each in comparisons)
        yield f"The mean {words}: {', '.join(means)}."


def _cells(pair: Pair | None, basis: Basis) -> list[str]:
    if pair is None:
        return ["", "", ""]
    digits, ratio = int(basis is not Basis.COUNTED), f"{pair.ratio:.2f}×"
    figures = [f"{figure:,.{digits}f}" for figure in (pair.ours, pair.theirs)]
    return [*figures, f"**{ratio}**" if pair.ratio < 1 else ratio]


def serving(benches: Sequence[Bench], workloads: Mapping[str, Workload]) -> Iterator[str]:
    yield "### Serving workloads"
    yield "Modelled µs with default flags. In brackets: with `nnan`, and with `stable` instead."
    rows = (
        [name, str(workload), *(_times(bench, workload) for bench in benches)]
        for name, workload in workloads.items()
    )
    yield _table(["Workload", "Problem"], [f"`{bench.target}`" for bench in benches], rows)


def _times(bench: Bench, workload: Workload) -> str:
    variants = dict.fromkeys([workload, workload.relaxed, workload.stable])
    default, *others = (f"{bench.model(each).microseconds:.1f}" for each in variants)
    return f"{default} ({', '.join(others)})"


def _table(words: Sequence[str], numbers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The columns of words come first, and those of numbers are aligned to the right."""
    lines = [[*words, *numbers], *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    left, right = widths[: len(words)], widths[len(words) :]
    lines.insert(1, [*("-" * n for n in left), *("-" * (n - 1) + ":" for n in right)])
    formats = [*(f"<{n}" for n in left), *(f">{n}" for n in right)]
    return "\n".join(f"| {' | '.join(map(format, line, formats))} |" for line in lines)
