"""The part of a package's check that all targets share: the cases, the verdict and the report."""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import sys
from collections.abc import Generator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from . import contract, drawing
from .bounds import Array
from .contract import Data
from .drawing import dtype_of

_PEERS = ("topk", "sort", "argmax", "argmin", "route", "sample")
_PEER_OPERANDS = {"row_k", "row_p", "row_temperature"}
"""The vendors' samplers take their settings by row anyway."""
_STATUS = {"match": 0, "mismatch": 1, "fault": 1, "unjudged": 2, "not run": 2}


class Missing(Exception):
    """The check cannot start, for want of a tool or of the right device."""


class Peer(NamedTuple):
    """A program of one plain op, which the vendor's library may have too."""

    op: str
    dim: int
    k: int
    descending: bool
    sorted: bool
    stable: bool
    p: float
    normalize: bool


class Device(Protocol):
    """What a target's check supplies."""

    simulated: bool
    timer: str
    """How the times are taken."""

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None: ...

    def __init__(self, options: argparse.Namespace) -> None: ...

    def close(self) -> None: ...

    def run(self, inputs: Sequence[Array], repeats: int = 0) -> tuple[list[Array], float | None]:
        """The results, and with `repeats` the microseconds of one of that many further calls."""
        ...

    def peer_name(self, peer: Peer) -> str | None:
        """The vendor's call for the same job, if there is one."""
        ...

    def time_peer(self, peer: Peer, inputs: Sequence[Array], repeats: int) -> float: ...


def main(package: Data, kind: type[Device], arguments: Sequence[str] | None = None) -> int:
    options = _parse(package, kind, arguments)
    report: dict[str, Any] = {
        "name": package["name"],
        "target": package["target"],
        "part": package["part"],
        "verdict": "unjudged",
        "message": None,
        "cases": 0,
        "unjudged": [],
        "microseconds": None,
        "vendor": None,
        "vendor_microseconds": None,
        "vendor_error": None,
        "modelled_microseconds": package["modelled_microseconds"],
        "simulated": None,
        "timer": None,
        "seed": options.seed,
        "plans": package["plans"],
    }
    with _output_diverted():
        try:
            with closing(kind(options)) as device:
                report.update(simulated=device.simulated, timer=device.timer)
                _check(package, device, options, report)
        except (Missing, ImportError) as error:
            report.update(verdict="not run", message=str(error))
        except Exception as error:  # The vendors' tools raise many kinds.
            report.update(verdict="fault", message=f"{type(error).__name__}: {error}")
    print(json.dumps(report), flush=True)
    return _STATUS[report["verdict"]]


def _parse(
    package: Data, kind: type[Device], arguments: Sequence[str] | None
) -> argparse.Namespace:
    def count(text: str) -> int:
        if int(text) < 0:
            raise ValueError(text)
        return int(text)

    parser = argparse.ArgumentParser(
        description=f"Run, judge and time {package['name']} on {package['target']}.",
        epilog="Exit status: 0 right; 1 wrong, or a fault; 2 not run or not judged.",
    )
    parser.add_argument("--seed", type=count, default=0, metavar="N", help="of the inputs")
    parser.add_argument("--device", type=count, default=0, metavar="N", help="the card's number")
    parser.add_argument(
        "--repeats", type=count, metavar="N", help="calls to time; default: 20, or 1 if simulated"
    )
    parser.add_argument(
        "--tolerance",
        type=float,
        default=contract.TOLERANCE,
        metavar="X",
        help="of weights and probabilities; default: %(default)s",
    )
    parser.add_argument(
        "--vendor",
        action=argparse.BooleanOptionalAction,
        help="time the vendor's op too; default: on a card, since it can stop a simulator",
    )
    kind.add_arguments(parser)
    return parser.parse_args(arguments)


def _check(
    package: Data, device: Device, options: argparse.Namespace, report: dict[str, Any]
) -> None:
    """Runs each kind of input. The last is timed, so its results come from a repeated call."""
    program, judged = package["program"], set[int]()
    repeats = (1 if device.simulated else 20) if options.repeats is None else options.repeats
    inputs: list[Array] = []
    for kind in drawing.KINDS if program else drawing.KINDS[-1:]:
        inputs = drawing.draw(program or drawing.opaque(package["inputs"]), options.seed, kind)
        results, microseconds = device.run(inputs, repeats * (kind == drawing.KINDS[-1]))
        report.update(cases=report["cases"] + 1, microseconds=_rounded(microseconds))
        if program:
            verdict = _judge(package, inputs, results, options.tolerance)
            if verdict.mismatch:
                report.update(verdict="mismatch", message=f"{kind}: {verdict.mismatch}")
                return
            judged |= set(range(len(results))) - set(verdict.unjudged)
    report["unjudged"] = [n for n in range(len(package["results"])) if n not in judged]
    if judged:
        report["verdict"] = "match"
    elif program:
        report["message"] = "the contract leaves all results of this program open"
    else:
        report["message"] = "the IR did not record its source; emit again with --against SOURCE"
    peer = program and peer_of(program)
    if peer and repeats and (not device.simulated if options.vendor is None else options.vendor):
        report["vendor"] = device.peer_name(peer)
        try:
            if report["vendor"]:
                # The vendor's op may end the process, and the report with it.
                print(f"Before {report['vendor']}: {json.dumps(report)}", file=sys.stderr)
                report["vendor_microseconds"] = _rounded(device.time_peer(peer, inputs, repeats))
        except Exception as error:  # A shape that the vendor refuses is no fault of this kernel.
            report["vendor_error"] = " ".join(str(error).split())[:300]


def peer_of(program: Data) -> Peer | None:
    """The program as one plain op on its first argument, if that is all it is."""
    ops = [op for op in program["ops"] if op["op"] != "reshape"]
    if len(ops) != 1 or ops[0]["op"] not in _PEERS:
        return None
    name, settings, named = ops[0]["op"], ops[0]["settings"], set(ops[0].get("named", ()))
    is_plain = settings.get("scoring", "softmax") == "softmax" and settings.get("groups", 1) == 1
    if not is_plain or named - _PEER_OPERANDS:
        return None
    shape = program["values"][ops[0]["operands"][0]]["shape"]
    if ops[0]["operands"][0] != program["arguments"][0]:
        return None
    dim = settings.get("dim", -1) % len(shape)
    return Peer(
        name,
        dim,
        k=1 if name.startswith("arg") else settings.get("k", shape[dim]),
        descending=settings.get("largest", settings.get("descending", name != "argmin")),
        sorted=settings.get("sorted", True),
        stable=settings.get("stable", False),
        p=0.9 if "row_p" in named else settings.get("p", 1.0),
        normalize=settings.get("normalize", False),
    )


def _judge(
    package: Data, inputs: Sequence[Array], results: Sequence[Array], tolerance: float
) -> contract.Verdict:
    program, keeps = package["program"], package["keeps_subnormals"]
    return contract.judge(program, inputs, results, tolerance=tolerance, subnormals=keeps)


def _rounded(microseconds: float | None) -> float | None:
    return None if microseconds is None else round(microseconds, 2)


@contextmanager
def _output_diverted() -> Generator[None]:
    """Sends what the vendor's libraries print to standard error, so the report stands alone."""
    sys.stdout.flush()
    output = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(output, 1)
        os.close(output)


def load(path: Path) -> ModuleType:
    """Imports the package's Python file, wherever the check was started."""
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def as_list(results: object) -> list[object]:
    return [*cast("tuple[object]", results)] if isinstance(results, tuple | list) else [results]


def poison(tensor: Data) -> Array:
    """What a result holds before the kernel runs, so that an element left unwritten is wrong."""
    return np.full(tensor["shape"], -24576).astype(dtype_of(tensor["type"]))


def to_bytes(x: Array, type: str) -> bytes:
    held = np.ascontiguousarray(x, dtype_of(type))
    return ((held.view("u4") >> 16).astype("u2") if type == "bf16" else held).tobytes()


def from_bytes(content: bytes, tensor: Data) -> Array:
    if tensor["type"] == "bf16":
        content = (np.frombuffer(content, "u2").astype("u4") << 16).tobytes()
    return np.frombuffer(content, dtype_of(tensor["type"])).reshape(tensor["shape"])
