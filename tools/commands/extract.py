"""`sortir extract`."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from ...api.files import write_folder
from ...api.frontends import is_model_file, read_model_file, read_stablehlo, relaxed
from ...api.kernel import compile_module
from ...api.registry import TARGETS, family_of
from ...dialects import host, sort, source
from ...dialects.diagnostics import SortirError
from ...frontends.extraction import Program, extract
from ...frontends.graph.model import Model
from ..job import part_flags
from ..progress import counting
from ..text_file import display_name, read_text

Times = dict[str, float | None]
"""The modelled microseconds on each target, or None where the target refuses the program."""


def main(arguments: argparse.Namespace) -> int:
    targets = TARGETS if arguments.target in (None, "all") else (arguments.target,)
    family_of(targets[0])
    kinds, refusals = extract(_read(arguments.model))
    for refusal in refusals:
        print(refusal, file=sys.stderr)
    if not kinds:
        cause = "that can be imported" if refusals else "such as a top-k, a sort or an argmax"
        raise SortirError(f"this model has no selection {cause}", display_name(arguments.model))
    files: dict[Program, str] = {}
    for program in (program for kind in kinds for program in kind):
        relaxed(program.module, arguments.nnan, arguments.unstable)
        name = _selections(program)[-1].name.partition(".")[2]
        files[program] = f"{len(files) + 1}-{name}.mlir"
    write_folder(Path(arguments.output), {name: _text(x) for x, name in files.items()})
    times: list[Times] = []
    with counting("costing", len(kinds)) as progress:
        for kind in kinds:
            times.append({target: _time(kind[0], target, arguments) for target in targets})
            progress(len(times))
    if arguments.json:
        programs = [
            {"file": files[x], **_facts(x), "microseconds": time}
            for kind, time in zip(kinds, times, strict=True)
            for x in kind
        ]
        print(json.dumps({"programs": programs, "refused": [*map(str, refusals)]}, indent=2))
    else:
        print(_table(kinds, files, times))
    return 2 * bool(refusals)


def _read(path: str) -> Model:
    if is_model_file(path):
        return read_model_file(path)
    if (model := read_stablehlo(read_text(path), display_name(path))) is None:
        raise SortirError("a model is a .pt2 or .onnx file, or StableHLO text", display_name(path))
    return model


def _selections(program: Program) -> list[sort.PlannedOp]:
    return [op for op in program.module.walk() if isinstance(op, sort.PlannedOp)]


def _facts(program: Program) -> dict[str, object]:
    signature = host.entry_function(program.module).function_type
    return {
        "count": len(program.places),
        "places": program.places,
        "selections": [op.describe() for op in _selections(program)],
        "inputs": [*map(str, signature.inputs)],
        "results": [*map(str, signature.outputs)],
    }


def _text(program: Program) -> str:
    notes = [f"Found at {place}." for place in dict.fromkeys(program.places)]
    notes += [f"Argument {n} is {what}." for n, what in enumerate(program.inputs)]
    notes += [f"Result {n} is {what}." for n, what in enumerate(program.results)]
    # A name from the model may hold a line break.
    header = "".join(f"// {' '.join(note.splitlines())}\n" for note in notes)
    return header + source.print_module(program.module)


def _time(program: Program, target: str, arguments: argparse.Namespace) -> float | None:
    try:
        part = part_flags(arguments, target)
        return compile_module(program.module, target, "auto", *part).cost().microseconds
    except SortirError as refusal:
        print(f"{target}: {refusal}", file=sys.stderr)
        return None


def _table(
    kinds: Sequence[Sequence[Program]], files: dict[Program, str], times: list[Times]
) -> str:
    rows = [["program", "selections", "count", *times[0]]]
    for kind, time in zip(kinds, times, strict=True):
        names = files[kind[0]] + f" to {files[kind[-1]]}" * (len(kind) > 1)
        first, *others = (op.describe() for op in _selections(kind[0]))
        count = sum(len(program.places) for program in kind)
        cells = ["refused" if x is None else f"{x:,.1f}" for x in time.values()]
        rows += [[names, first, str(count), *cells], *(["", other] for other in others)]
    widths = [max(len(row[n]) for row in rows if n < len(row)) for n in range(len(rows[0]))]
    lines = (
        "  ".join(x.ljust(widths[n]) if n < 2 else x.rjust(widths[n]) for n, x in enumerate(row))
        for row in rows
    )
    return "\n".join([*map(str.rstrip, lines), "Times are modelled µs for one call."])
