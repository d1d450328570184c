"""Cuts a whole model into programs: each selection, with the row-wise work around it.

Backwards, a program reaches to the results of the ops that cannot be imported, such as matmuls.
Forwards, it takes each step that works on what it has, as long as the tensors do not grow.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ..dialects import rows
from ..dialects.diagnostics import SortirError
from ..dialects.tensor_ops import element_of
from .convert import convert
from .graph.model import Model, Step
from .graph.nodes import Gather, Graph, Input, Opaque, Tensor, View, ancestry


@dataclass(frozen=True, eq=False)
class Program:
    module: ModuleOp
    places: list[str]
    """Where it occurs in the model, once for each time."""
    inputs: Sequence[str]
    """What each argument stands for in the model, at the first of those places."""
    results: Sequence[str]


def extract(model: Model) -> tuple[list[list[Program]], list[SortirError]]:
    """The programs, in groups that differ only in their constants; and what had to be refused."""
    cutter, refusals = _Cutter(model), dict[str, SortirError]()
    kinds: list[tuple[ModuleOp, list[Program]]] = []
    for step in cutter.steps:
        if not step.is_selection or step in cutter.taken:
            continue
        try:
            if step.refusal:
                raise step.origin.error(step.refusal)
            if (graph := cutter.cut(step)) is None:
                continue
            module = convert(graph)
        except SortirError as error:
            refusals[str(error)] = error
            continue
        blank = _without_constants(module)
        if not (kind := next((x for y, x in kinds if y.is_structurally_equivalent(blank)), None)):
            kinds.append((blank, kind := list[Program]()))
        same = next((x for x in kind if x.module.is_structurally_equivalent(module)), None)
        if same is None:
            roles = ([*map(cutter.role, each)] for each in (graph.inputs, graph.outputs))
            kind.append(same := Program(module, [], *roles))
        same.places.append(step.origin.place)
    return [kind for _, kind in kinds], [*refusals.values()]


def _without_constants(module: ModuleOp) -> ModuleOp:
    module = module.clone()
    for op in module.walk():
        if isinstance(op, rows.ConstantOp):
            op.bits = rows.ConstantOp.holding([0], element_of(op.result), (1,)).bits
    return module


class _Cutter:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.makers: dict[Tensor, Step] = {}
        for step in model.steps:
            for result in step.results:
                if not isinstance(result, Input):
                    self.makers.setdefault(result, step)
        self.users: dict[Tensor, list[Step]] = {}
        self.steps: list[Step] = []
        """The steps that the model's results need."""
        needed = set(model.outputs)
        for step in reversed(model.steps):
            if any(x in needed and self.makers.get(x) is step for x in step.results):
                self.steps.append(step)
                needed.update(step.operands)
                for operand in step.operands:
                    self.users.setdefault(operand, []).append(step)
        self.steps.reverse()
        self.taken: set[Step] = set()
        """The selections of the programs so far, and the steps after them."""

    def role(self, x: Tensor) -> str:
        if (step := self.makers.get(x)) is None:
            return f"input {self.model.inputs.index(x)} of the model"
        which = f"result {step.results.index(x)}" if len(step.results) > 1 else "the value"
        return f"{which} of {step.origin.op} at {step.origin.place}"

    def sources(self, step: Step, inside: set[Step]) -> set[Tensor]:
        """What `step` needs, through importable steps, beyond what the steps `inside` give."""
        found, seen, pending = set[Tensor](), set[Step](), [step]
        while pending:
            for x in pending.pop().operands:
                maker = self.makers.get(x)
                if x.is_constant or maker in inside or maker in seen:
                    continue
                if maker is None or maker.refusal or maker in self.taken:
                    found.add(x)
                else:
                    seen.add(maker)
                    pending.append(maker)
        return found

    def cut(self, selection: Step) -> Graph | None:
        members, inside, inputs = [selection], {selection}, self.sources(selection, set())
        largest = max(x.size for x in (*selection.operands, *inputs))
        # What depends on the program through a step outside it can be no input of it.
        later: set[Tensor] = set()
        for step in self.steps[self.steps.index(selection) + 1 :]:
            is_next = any(self.makers.get(x) in inside for x in step.operands)
            is_later = any(x in later for x in step.operands)
            if is_next and not is_later and not step.refusal and step not in self.taken:
                fresh = self.sources(step, inside) - inputs
                if step.is_selection or _belongs(step, fresh, largest):
                    members.append(step)
                    inside.add(step)
                    inputs |= fresh
                    continue
            if is_next or is_later:
                later.update(step.results)
        outputs = self.outputs(members)
        earlier = {x for x in inputs if self.makers.get(x) in self.taken}
        nodes = ancestry(outputs, lambda x: x in earlier or isinstance(x, Opaque))
        if not any(x.is_selection and x not in earlier for x in nodes):
            return None  # For example, only the values of a `max` are used.
        self.taken.update(members)
        leaves = [x for x in nodes if x in earlier or isinstance(x, Opaque | Input)]
        return Graph(leaves, outputs, selection.origin.location)

    def outputs(self, members: list[Step]) -> list[Tensor]:
        """Drops the views at the end that only prepare for a step outside, and gives the rest."""
        inside, returned = set(members), set(self.model.outputs)

        def users(results: Sequence[Tensor]) -> list[Step]:
            return [user for x in results for user in self.users.get(x, ())]

        for step in members[:0:-1]:
            is_last = inside.isdisjoint(users(step.results)) and returned.isdisjoint(step.results)
            if is_last and _is_view(step):
                inside.remove(step)
                members.remove(step)
        made = (x for step in members for x in step.results if self.makers.get(x) is step)
        found = [x for x in made if x in returned or not inside.issuperset(users([x]))]
        places = {x: n for n, x in enumerate(self.model.outputs)}
        return sorted(dict.fromkeys(found), key=lambda x: places.get(x, len(places)))


def _is_view(step: Step) -> bool:
    """Whether the step only rearranges or repeats its first operand."""
    source = step.operands[0]
    base = source.base if isinstance(source, View) else source
    results = [(x.base if isinstance(x, View) else x, x.size) for x in step.results]
    return all(x in (source, base) and size >= source.size for x, size in results)


def _belongs(step: Step, fresh: set[Tensor], largest: int) -> bool:
    """Whether a step after a selection is part of its work, given the new inputs that it needs.

    Those may be arguments of the model, such as each row's `p`. The result of another op comes
    along only to be gathered from, as a detector's boxes are.
    """
    if _is_view(step):
        return True
    if any(x.size > largest for x in step.results):
        return False
    made = ancestry(step.results, lambda x: x.origin is not step.origin)
    gathers = any(isinstance(x, Gather) and x.origin is step.origin for x in made)
    return gathers or all(isinstance(x, Input) for x in fresh)
