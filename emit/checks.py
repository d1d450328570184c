"""A package's check and README, from the templates beside each target's emitter."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import cast

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import SSAValue
from xdsl.utils.hints import isa

from ..dialects import host
from .package import Package, plain, template

_UNJUDGED = """
**This check cannot judge**, because the lowered IR did not record the program that it came from.
Emit it again with `--against SOURCE`.
"""


def check_file(package: Package, device: str, **facts: object) -> dict[str, str]:
    """The check. `device` is the Python source of the target's part, which also reads `facts`."""
    microseconds = package.microseconds
    known = {
        "name": package.label,
        "target": host.target_of(package.module),
        "part": package.part,
        "plans": host.plans_of(package.entry),
        "modelled_microseconds": microseconds and round(microseconds, 2),
        "inputs": _tensors(package.entry.args),
        "results": _tensors(package.results),
        **facts,
        "keeps_subnormals": package.keeps_subnormals,
        "program": package.program,
    }
    modules = (f"JUDGE[\"{name}\"] = r'''\n{text}'''" for name, text in package.judge.items())
    text = template(
        __package__,
        "check.py",
        mark=package.mark,
        label=package.label,
        device=device,
        # Only quotes could end the raw string, and JSON has an escape for them.
        facts=_laid_out(known).replace("'", "\\u0027"),
        judge="\n\n".join(modules),
    )
    return {package.check_file: text}


def readme(package: Package, family: str | None, **values: object) -> dict[str, str]:
    """The shared outline, with the sections of the template of `family` filled in."""
    values |= {"check": package.check_file, "target": host.target_of(package.module)}
    _, *parts = re.split(r"^## (\w+)\n", template(family, "README.md", **values), flags=re.M)
    sections = {key: text.rstrip() for key, text in zip(parts[::2], parts[1::2], strict=True)}
    plans = [f"    {plain(plan)}" for plan in host.plans_of(package.entry)]
    if package.microseconds is not None:
        plans.append(f"\nThe modelled time is {package.microseconds:.1f} microseconds.")
    text = template(
        __package__,
        "README.md",
        **values,
        **sections,
        mark=package.mark,
        label=package.label,
        part=package.part,
        plans="\n".join(plans),
        unjudged="" if package.program else _UNJUDGED,
        tensors="\n".join(f"| {' | '.join(map(plain, row))} |" for row in package.interface()),
    )
    return {package.readme_file: text}


def python_call(package: Package) -> dict[str, str]:
    """The arguments and results of a call, as a README's example spells them."""

    def listed(values: Sequence[SSAValue], hint: str) -> str:
        names = [value.name_hint or "" for value in values]
        if len(set(names)) < len(names) or not all(name.isidentifier() for name in names):
            names = [f"{hint}{number}" for number in range(len(values))]
        return ", ".join(names)

    results = listed(package.results, "result") or "_"
    out = f"({results})" if len(package.results) > 1 else results
    return {
        "arguments": listed(package.entry.args, "x") or "device",
        "results": results,
        "out": out,
    }


def _tensors(values: Sequence[SSAValue]) -> list[dict[str, object]]:
    """An integer argument of hand-written IR has no shape."""
    return [
        {"shape": list(type.get_shape()), "type": str(type.element_type)}
        if isa(type := value.type, MemRefType)
        else {"shape": None, "type": str(type)}
        for value in values
    ]


def _laid_out(value: object, indent: str = "") -> str:
    """JSON in which whatever fits on a line takes only one."""
    text, inner = json.dumps(value), indent + "    "
    if len(inner + text) <= 90 or not isinstance(value, Mapping | list):
        return text
    if isinstance(value, list):
        rows = [_laid_out(each, inner) for each in cast("list[object]", value)]
    else:
        entries = cast("Mapping[str, object]", value).items()
        rows = [f"{json.dumps(key)}: {_laid_out(each, inner)}" for key, each in entries]
    if not any(mark in text[1:] for mark in '[{"'):
        return text  # a table of numbers
    return f"{text[0]}\n{inner}" + f",\n{inner}".join(rows) + f"\n{indent}{text[-1]}"
