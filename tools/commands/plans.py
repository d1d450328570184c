"""`sortir plans`."""

from __future__ import annotations

import argparse
import json
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ...api.kernel import pipeline_for, resolve_target
from ...api.registry import new_context
from ...dialects import host
from ...dialects.diagnostics import SortirError, location_of
from ...lowering.planner import Survey, origin_of
from ...lowering.planning import Choice
from ..job import Job, part_flags

_SHOWN = 3
"""How many plans of each strategy the text lists, without `--all`."""


@dataclass
class _Section:
    target: str
    surveys: list[Survey]


def main(arguments: argparse.Namespace) -> int:
    job = Job.of(arguments)
    if not job.is_high_level:
        where = location_of(host.entry_function(job.module))
        raise SortirError("this IR is lowered already, so it has no plans to choose from", where)

    def survey(target: str | None) -> _Section:
        part, target = part_flags(arguments, target), resolve_target(job.module, target)
        pipeline = pipeline_for(target, arguments.strategy, *part)
        return _Section(target, pipeline.survey(new_context(), job.module))

    sections = job.for_each_target("planning", survey)
    if arguments.json:
        targets = [{"target": x.target, "selections": [*map(_data, x.surveys)]} for x in sections]
        print(json.dumps({"targets": targets}, indent=2))
    else:
        for section in sections:
            print("\n".join(_lines(section, arguments.all)))
    job.refused |= any(not each.choices for section in sections for each in section.surveys)
    return job.status()


def _data(survey: Survey) -> dict[str, object]:
    plans = [
        {"plan": x.entries(), "cycles": x.plan.cycles, "last_resort": x.plan.last_resort}
        for x in survey.choices
    ]
    return {
        "op": origin_of(survey.selection),
        "selection": survey.selection.describe(),
        "plans": plans,
        "refused": survey.refusals,
    }


def _lines(section: _Section, lists_all: bool) -> Iterator[str]:
    if not section.surveys:
        yield f"{section.target}: this program has no selection to plan"
    for survey in section.surveys:
        selection, origin = survey.selection.describe(), origin_of(survey.selection)
        yield f"{section.target}: {selection}" + f", for {origin}" * bool(origin)
        if survey.choices:
            yield f"  {'estimated cycles':>16}  {'ratio':>8}  strategy and plan"
        seen: Counter[str] = Counter()
        for choice in survey.choices:
            seen[choice.strategy.name] += 1
            if lists_all or seen[choice.strategy.name] <= _SHOWN:
                yield _line(choice, survey.choices[0])
        hidden = [f"{count - _SHOWN} of {name}" for name, count in seen.items() if count > _SHOWN]
        if hidden and not lists_all:
            yield f"  --all lists the dearer plans too: {', '.join(hidden)}"
        for name, cause in survey.refusals.items():
            yield f"  refused: {name} {cause}"
        if not survey.choices and not survey.refusals:
            yield "  refused: the vendor has no kernel for it"


def _line(choice: Choice, taken: Choice) -> str:
    """The keys are spelled as `--plan` takes them."""
    plan = choice.plan
    keys = ",".join(f"{key}={x}" for key, x in plan.entries().items() if key != "extended")
    notes = {
        "taken": choice is taken,
        "extended past the vendor's limits": plan.extended,
        "a last resort": plan.last_resort,
    }
    remark = "; ".join(note for note, holds in notes.items() if holds)
    words = [choice.strategy.name, keys and shlex.quote(keys), remark and f"({remark})"]
    ratio = plan.cycles / (taken.plan.cycles or 1)
    return f"  {plan.cycles:16,.0f}  {ratio:7,.2f}×  {' '.join(filter(None, words))}"
