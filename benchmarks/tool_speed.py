"""Times the tools at a server's sizes, and prints the table of docs/performance.md.

The arguments are the targets; without any, it takes all. Each row is timed in a process of its own.
"""

import resource
import sys
import time
from collections.abc import Callable
from multiprocessing import get_context
from typing import TypeVar

import ml_dtypes
import numpy as np

from sortir import api
from sortir.api.kernel import compile_module
from sortir.api.programs import single_op

T = TypeVar("T")

PROBLEMS = (("route", 32768, 384, 8), ("topk", 256, 151936, 50))
COLUMNS = "Compile | Lines of IR | Cost, a tenth of the rows | Cost | Audit | Run | Memory"


def timed(work: Callable[[], T]) -> tuple[T, str]:
    start = time.process_time()
    return work(), f"{time.process_time() - start:.2f} s"


def row(target: str, op: str, rows: int, width: int, k: int) -> list[str]:
    def compile(rows: int) -> api.Kernel:
        return compile_module(single_op(op, (rows, width), "bf16", k=k), target)

    compile(1).cost()  # This pays for the imports.
    kernel, compiling = timed(lambda: compile(rows))
    analyses = [timed(x)[1] for x in (compile(rows // 10).cost, kernel.cost, kernel.audit)]
    x, rng = np.empty((rows, width), ml_dtypes.bfloat16), np.random.default_rng(0)
    for part in np.array_split(x, 64):
        part[...] = rng.standard_normal(part.shape, np.float32)
    _, running = timed(lambda: kernel(x))
    mebibytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - x.nbytes) >> 20
    lines = kernel.ir.count("\n")
    return [f"`{target}`", op, compiling, f"{lines:,}", *analyses, running, f"{mebibytes} MiB"]


if __name__ == "__main__":
    print(f"| Target | Op | {COLUMNS} |\n|---|---|{'---:|' * (COLUMNS.count('|') + 1)}")
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for problem in PROBLEMS:
            for target in sys.argv[1:] or api.TARGETS:
                print(f"| {' | '.join(pool.apply(row, (target, *problem)))} |", flush=True)
