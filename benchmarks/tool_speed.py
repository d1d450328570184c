"""Times the tools themselves, and prints the table of docs/performance.md."""

import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import ml_dtypes
import numpy as np

from sortir import api
from sortir.api.registry import FAMILIES

ROWS, WIDTH, K = 32, 128256, 32
COLUMNS = (
    "Target | Compile | Lines of IR | Run | against argsort | Peak memory | Audit | Cost"
    " | 10× width: time | memory | `sortir-opt`"
)


def program(width: int) -> str:
    given = f"tensor<{ROWS}x{width}xbf16>"
    results = f"tensor<{ROWS}x{K}xbf16>, tensor<{ROWS}x{K}xi32>"
    return f"""func.func @main(%x: {given}) -> ({results}) {{
      %v, %i = sort.topk %x {{k = {K}, nnan = true}} : {given} -> {results}
      func.return %v, %i : {results}
    }}"""


def logits(width: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((ROWS, width)).astype(ml_dtypes.bfloat16)


def seconds(work: Callable[[], object]) -> float:
    """The best of three."""

    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(3))


def run(target: str, width: int) -> tuple[float, float]:
    """The seconds that the interpreter takes, and the most MiB that it holds."""
    kernel, x = api.compile(program(width), target), logits(width)
    tracemalloc.start()
    kernel(x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return seconds(lambda: kernel(x)), peak / 2**20


def process(name: str, text: str, *flags: str) -> float:
    command = [Path(sys.executable).with_name(name), *flags]
    return seconds(
        lambda: subprocess.run(command, input=text, text=True, capture_output=True, check=True)
    )


def row(target: str, pipeline: str) -> list[str]:
    text, widened = program(WIDTH), logits(WIDTH).astype(np.float32)
    kernel = api.compile(text, target)
    taken, peak = run(target, WIDTH)
    wide_taken, wide_peak = run(target, 10 * WIDTH)
    lowering = process("sortir-opt", text, "-p", f"{pipeline}{{target={target}}}")
    return [
        f"`{target}`",
        f"{seconds(lambda: api.compile(text, target)):.2f} s",
        str(kernel.ir.count("\n")),
        f"{taken:.2f} s",
        f"{taken / seconds(lambda: np.argsort(widened, kind='stable')):.1f}×",
        f"{peak:.0f} MiB",
        f"{seconds(kernel.audit):.2f} s",
        f"{seconds(kernel.cost):.2f} s",
        f"{wide_taken / taken:.1f}×",
        f"{wide_peak / peak:.1f}×",
        f"{lowering / process('xdsl-opt', 'builtin.module {}'):.1f}×",
    ]


if __name__ == "__main__":
    print(f"| {COLUMNS} |\n|---|{'---:|' * COLUMNS.count('|')}")
    for family in FAMILIES:
        for target in family.targets:
            print(f"| {' | '.join(row(target, family.pipeline))} |", flush=True)
