"""The command line of `sortir`. It imports nothing heavy, so `--help` and typos answer at once."""

from __future__ import annotations

import argparse
from importlib.metadata import version
from typing import Any

_OPS = ("topk", "sort", "argsort", "argmax", "argmin", "route", "sample", "dispatch")
_OFF: dict[str, Any] = {"action": "store_const", "const": False}
_ON: dict[str, Any] = {"action": "store_const", "const": True}
_COUNT: dict[str, Any] = {"type": int, "metavar": "N"}
_NUMBER: dict[str, Any] = {"type": float, "metavar": "X"}
_SETTINGS: dict[str, tuple[str, dict[str, Any], str]] = {
    "k": ("-k", {"type": int}, "how many to keep (topk, route, sample)"),
    "dim": ("--dim", {"type": int}, "the axis; default: the last"),
    "largest": ("--smallest", _OFF, "topk: keep the smallest"),
    "sorted": ("--unsorted", _OFF, "topk: in any order"),
    "descending": ("--descending", _ON, "sort, argsort: largest first"),
    "stable": ("--stable", _ON, "the lower index wins a tie"),
    "key_bits": ("--key-bits", _COUNT, "promise i32 keys from 0 to 2^N − 1"),
    "scoring": ("--scoring", {}, "route: softmax or sigmoid"),
    "normalize": ("--no-normalize", _OFF, "route: do not divide by the sum of the k scores"),
    "groups": ("--groups", _COUNT, "route: the experts fall into N equal groups"),
    "kept_groups": ("--kept-groups", _COUNT, "route: choose within the N best groups"),
    "scale": ("--scale", _NUMBER, "route: multiply the weights by X"),
    "p": ("-p", {"type": float}, "sample: the nucleus; default: 1"),
    "temperature": ("--temperature", {"type": float, "metavar": "T"}, "sample; default: 1"),
    "min_p": ("--min-p", _NUMBER, "sample: drop what is less likely than X times the likeliest"),
    "experts": ("--experts", _COUNT, "dispatch: how many experts there are"),
}
_OPERANDS = {
    "lengths": "topk: how many elements of each row count",
    "ids": "topk, sample: returned in place of positions",
    "bias": "route: added to each expert's score, for the choice alone",
    "row_k": "sample: each row's k, at most -k",
    "row_p": "sample: each row's p",
    "row_temperature": "sample: each row's temperature; 0 is greedy",
    "row_min_p": "sample: each row's min-p",
    "draws": "sample: each row's draw, in [0, 1)",
}
SETTINGS = {name: flag for name, (flag, _, _) in _SETTINGS.items()}
"""The flag for each setting of an op."""
OPERANDS = {name: f"--{name.replace('_', '-')}" for name in _OPERANDS}
"""The flag for each operand of an op, but its input."""
DRAWN = object()
"""The value of such a flag that stands alone."""


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="sortir",
        description="Compile top-k, sort, argmax, routing and sampling for accelerators.",
        epilog="Exit status: 0 fine; 1 a mismatch, a device fault or an audit error; 2 bad input.",
    )
    top.add_argument("--version", action="version", version=f"sortir {version('sortir')}")
    commands = top.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, takes_program: bool = True) -> argparse.ArgumentParser:
        each = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        targets = "wormhole, blackhole, trn2, trn3, a2a3, a5, pto-manual"
        each.add_argument("--target", metavar="T", help=targets + ", or all" * (name != "emit"))
        each.add_argument("--grid", metavar="XxY", help="a smaller Tensix part, such as 8x7")
        each.add_argument("--cores", help="a smaller Ascend or Trainium part", **_COUNT)
        if takes_program:
            _add_program(each)
        if name != "emit":
            each.add_argument("--json", action="store_true", help="print the report as JSON")
        return each

    run = command("run", "Run on the interpreter, and compare with the reference.")
    run.add_argument("--output", metavar="F.npz", help="write result0, result1, … here")
    run.add_argument(
        "--emulator",
        action="store_true",
        help="Tensix: merge and rebuild as full sorts, and tell if the hardware would differ",
    )
    emit = command("emit", "Write the vendor's source, with a check for a card.")
    emit.add_argument("-o", "--output", required=True, metavar="DIR", help="the folder to write to")
    emit.add_argument("--name", help="an identifier that names the function, files and symbols")
    audit = command("audit", "Look for races and deadlocks, for every input and schedule.")
    cost = command("cost", "Estimate the time from the cost model.")
    cost.add_argument("--trace", metavar="F.json", help="write a Perfetto trace")
    cost.add_argument("--plot", metavar="F.svg", help="draw the timeline")
    plans = command("plans", "List the plans considered, and why other strategies were refused.")
    plans.add_argument("--all", action="store_true", help="not only each strategy's best three")
    bench = command("bench", "Compare with the vendors' counted and published figures.", False)
    bench.add_argument("--plot", metavar="F.svg", help="draw the ratios")
    extract = command("extract", "Write a program for each selection in a model.", False)
    extract.add_argument("model", metavar="MODEL", help="a .pt2 or .onnx file, or StableHLO text")
    extract.add_argument("-o", "--output", required=True, metavar="DIR", help="where to write")
    _add_relaxations(extract)

    for each in (run, emit):
        each.add_argument("--against", metavar="SOURCE", help="the program to judge FILE by")
    for each in (run, cost):
        each.add_argument("--seed", default=0, help="for drawn inputs and the schedule", **_COUNT)
        each.add_argument(
            "--data",
            choices=("normal", "ties", "masked", "specials"),
            default="normal",
            help="the kind of inputs to draw",
        )
    for each in (audit, cost):
        each.add_argument("--full-walk", action="store_true", help="skip no repeated work")
    for each in (run, audit, cost):
        each.add_argument(
            "--max-iterations",
            type=_positive,
            metavar="N",
            help="how often a thread may run one loop's body; default: 100,000,000",
        )
    return top


def _positive(text: str) -> int:
    """An integer, which may be written as 2e9 or as 2,000,000,000."""
    try:
        if (number := int(float(text.replace(",", "")))) >= 1:
            return number
    except (ValueError, OverflowError):
        pass
    raise argparse.ArgumentTypeError(f"must be a number from 1 up, not '{text}'")


def _add_relaxations(command: argparse.ArgumentParser) -> None:
    command.add_argument("--nnan", help="promise that no key is NaN; −0 then ties with +0", **_ON)
    command.add_argument("--unstable", help="let any index win a tie", **_ON)


def _add_program(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "file", nargs="?", metavar="FILE", help="IR, StableHLO, .pt2 or .onnx; - is standard input"
    )
    _add_relaxations(command)
    command.add_argument(
        "--strategy", default="auto", metavar="S", help="auto, vendor, or a strategy's name"
    )
    command.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="F",
        help="a .npy, .npz or .safetensors file, or FILE:NAME for one array of it; repeatable",
    )
    group = command.add_argument_group("one op, in place of FILE")
    group.add_argument("--op", choices=_OPS)
    group.add_argument("--shape", help="for example 32x128256; default: the input's")
    group.add_argument("--dtype", help="f32, bf16, f16 or i32; default: the input's, or f32")
    for name, (flag, how, summary) in _SETTINGS.items():
        group.add_argument(flag, dest=name, help=summary, **how)
    group.add_argument("--plan", help="fix keys of the plan, for example split=4,ttsim=1")
    group = command.add_argument_group(
        "that op's run-time operands",
        "V is numbers such as 3,1,2, or an array file. Without V, the values are drawn.",
    )
    for name, summary in _OPERANDS.items():
        group.add_argument(OPERANDS[name], nargs="?", const=DRAWN, metavar="V", help=summary)
