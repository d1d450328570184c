"""Looks for rows that are modelled as dearer than a wider one, on the targets given as arguments.

Plans change at powers of two, so each is set against the width just under it.
"""

import sys
from itertools import product

from sortir.api.kernel import compile_module
from sortir.api.programs import single_op

EDGES = (64, 256, 512, 1024, 2048, 4096, 16384, 65536)
ROWS = (1, 8, 32, 256, 2048)
KS = (1, 8, 32, 50, 256, 1024, None)
"""None stands for a sort."""
MOST_ELEMENTS = 1 << 22
WIDEST_SORT = 4096
CLIFF = 0.1


def cycles(target: str, rows: int, width: int, k: int | None) -> float:
    op, settings = ("topk", {"k": k}) if k else ("sort", {})
    module = single_op(op, (rows, width), "bf16", **settings)
    return compile_module(module, target).cost().cycles


def survey(target: str) -> None:
    excesses: list[float] = []
    for edge, rows, k in product(EDGES, ROWS, KS):
        if rows * edge <= MOST_ELEMENTS and (k < edge if k else edge <= WIDEST_SORT):
            excesses.append(cycles(target, rows, edge - 1, k) / cycles(target, rows, edge, k) - 1)
            if excesses[-1] > CLIFF:
                what = f"k={k}" if k else "sort"
                print(f"  {rows}×{edge - 1}, {what}: {excesses[-1]:+.1%}", flush=True)
    cliffs = sum(excess > CLIFF for excess in excesses)
    print(f"{target}: {cliffs} of {len(excesses)} pairs, worst {max(excesses):+.1%}", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        survey(name)
