"""`sortir bench`: our default kernels against those that the vendors' users get."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from ...api.files import write_file
from ...api.registry import TARGETS
from ...dialects.diagnostics import SortirError
from ..bench import tables
from ..bench.baselines import BASELINES, Basis
from ..bench.chart import chart
from ..bench.measuring import Bench, Comparison, Pair
from ..bench.workloads import SERVING, Workload
from ..job import part_flags
from ..outputs import check_outputs
from ..progress import counting

NOTES = (
    "Our figures are modelled, with default flags. Nothing of ours has run on silicon.",
    "A ratio is the vendor's figure over ours, so below 1 we lose. Means are geometric.",
)


def main(arguments: argparse.Namespace) -> int:
    if arguments.target not in (None, "all", *TARGETS):
        raise SortirError(f"bench has no target '{arguments.target}', only {', '.join(TARGETS)}")
    check_outputs({"--plot": arguments.plot})
    targets = TARGETS if arguments.target in (None, "all") else (arguments.target,)
    benches = [Bench(target, *part_flags(arguments, target)) for target in targets]
    comparisons = _measure(benches)
    if arguments.plot:
        write_file(Path(arguments.plot), chart(comparisons))
    if arguments.json:
        sections = [_section(x, [y for y in comparisons if y.target == x.target]) for x in benches]
        print(json.dumps({"targets": sections, "notes": NOTES}, indent=2))
        return 0
    paragraphs = ["\n".join(NOTES), tables.headline(comparisons)]
    for _, alike in groupby(comparisons, lambda each: each.baseline):
        paragraphs += tables.details(list(alike))
    print("\n\n".join([*paragraphs, *tables.serving(benches, SERVING)]))
    return 0


def _measure(benches: Sequence[Bench]) -> list[Comparison]:
    """Makes every comparison, and leaves each bench with the serving workloads modelled."""
    jobs = [(x, bench) for x in BASELINES for bench in benches if bench.target in x.targets]
    total = sum(len(baseline.cases) for baseline, _ in jobs) + len(benches) * len(SERVING)
    comparisons: list[Comparison] = []
    with counting("problems", total) as progress:
        done = 0
        for baseline, bench in jobs:
            pairs: list[Pair] = []
            for case in baseline.cases:
                pairs += filter(None, [bench.pair(baseline, case)])
                progress(done := done + 1)
            if pairs:
                comparisons.append(Comparison(baseline, bench.target, pairs))
        for bench in benches:
            for workload in SERVING.values():
                for variant in (workload, workload.relaxed, workload.stable):
                    bench.model(variant)
                progress(done := done + 1)
    return comparisons


def _section(bench: Bench, comparisons: Sequence[Comparison]) -> dict[str, object]:
    mean = comparisons[0].mean if comparisons else None
    timed = [x for each in comparisons if each.baseline.basis != Basis.COUNTED for x in each.pairs]
    return {
        "target": bench.target,
        "comparisons": [_comparison(each) for each in comparisons],
        "rows": [_row(bench, name, workload, timed) for name, workload in SERVING.items()],
        "means": {"all": mean, "vendor's own": mean, "extended": None},
    }


def _comparison(comparison: Comparison) -> dict[str, object]:
    rows = [
        {
            **_problem(pair.case.workload),
            "plan": pair.plan,
            "ours": pair.ours,
            "theirs": pair.theirs,
            "ratio": pair.ratio,
            "source": pair.case.source or pair.vendor_plan,
        }
        for pair in comparison.pairs
    ]
    return {
        "against": comparison.baseline.name,
        "basis": comparison.baseline.basis,
        "unit": comparison.baseline.basis.unit,
        "note": comparison.baseline.note,
        "mean": comparison.mean,
        "least": comparison.least,
        "losses": comparison.losses,
        "mean_under": comparison.mean_under,
        "rows": rows,
    }


def _row(bench: Bench, name: str, workload: Workload, timed: Sequence[Pair]) -> dict[str, object]:
    """A serving workload. It has a ratio only if a baseline has a time for it."""
    ours, relaxed, stable = map(bench.model, (workload, workload.relaxed, workload.stable))
    pair = next((pair for pair in timed if pair.case.workload == workload), None)
    return {
        "workload": name,
        **_problem(workload),
        "k": dict(workload.settings).get("k"),
        "plan": ours.plan,
        "microseconds": ours.microseconds,
        "nnan_microseconds": relaxed.microseconds,
        "stable_microseconds": stable.microseconds,
        "lower_bound_microseconds": ours.lower_bound_microseconds,
        "contract_price": stable.microseconds / relaxed.microseconds,
        "vendor_plan": pair and pair.vendor_plan,
        "vendor_microseconds": pair and pair.theirs,
        "ratio": pair and pair.ratio,
        "extended": False,
        "ratio_under": pair.ratio_under if pair else {},
    }


def _problem(workload: Workload) -> dict[str, object]:
    op, shape, element, settings = workload
    return {"op": op, "shape": shape, "dtype": element, "settings": dict(settings)}
