"""A strategy in a package of its own."""

from dataclasses import replace

from sortir.lowering.planning import Strategy, Unsupported
from sortir.lowering.pto.pipeline import BACKEND

MERGE = next(each for each in BACKEND.strategies if each.name == "merge")


class OneCore(Strategy):
    """The `merge` strategy on a single core, which leaves the others to another stream."""

    name = "one_core"
    ops = ("topk", "sort")

    def plans(self, problem):
        if problem.rows > 64:
            raise Unsupported("takes at most 64 rows")
        return MERGE.plans(replace(problem, max_cores=1))

    def build(self, host, problem, plan, operands):
        return MERGE.build(host, replace(problem, max_cores=1), plan, operands)
