"""The order in which a kernel computes a graph: its loads, passes, barriers and stores.

Nodes fall into rounds. A node's round is the number of passes and barriers that must come before
it, one after another. All that a round loads arrives together, its reductions share one pass over
each streamed width, and its spills share one barrier. Other nodes wait until they are needed.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from .graph import Graph
from .nodes import Fold, Group, Load, Node, Output, Repeat, Store, in_order


@dataclass
class Receive:
    loads: Sequence[Load]
    is_staged: bool = True
    """Whether they go through a staging area, which lets a loop load ahead of its arithmetic."""


@dataclass
class Send:
    stores: Sequence[Store]


@dataclass
class Accumulate:
    """Combine a chunk into the result of its pass."""

    fold: Fold


@dataclass
class Pass:
    """A loop over this core's chunks of the streamed values of one width."""

    width: int
    folds: Sequence[Fold]
    body: Block


@dataclass
class Loop:
    repeat: Repeat
    body: Block


@dataclass
class Barrier:
    """What was spilled before it may be loaded after it."""


Step = Node | Receive | Send | Accumulate | Pass | Loop | Barrier


def _tiles(step: Step) -> tuple[Iterable[Node], Iterable[Node]]:
    """The nodes whose tiles a step reads, and those whose tiles it makes."""
    match step:
        case Receive():
            return (), step.loads
        case Send():
            return (store.operands[0] for store in step.stores), ()
        case Accumulate():
            return step.fold.operands, ()
        case Pass():
            return step.body.captured, step.folds
        case Loop():
            return step.repeat.operands, step.repeat.outputs
        case Barrier():
            return (), ()
        case _:
            return step.operands, step.outputs if isinstance(step, Group) else (step,)


class Block:
    """Steps in order. The tiles of `results` outlive it."""

    def __init__(self, steps: Sequence[Step], results: Collection[Node] = ()) -> None:
        self.steps = steps
        self.captured: dict[Node, None] = {}
        """The nodes that it reads and does not make."""
        last: dict[Node, int] = {}
        for number, step in enumerate(steps):
            read, made = _tiles(step)
            for node in read:
                if node in last:
                    last[node] = number
                elif not isinstance(node, Store):
                    self.captured[node] = None
            last |= dict.fromkeys(made, number)
        self.kept = [node for node in last if node in results]
        self.dying: list[list[Node]] = [[] for _ in steps]
        """For each step, the nodes of this block that no later step reads."""
        for node, number in last.items():
            self.dying[number] += [] if node in results else [node]

    def walk(self) -> Iterator[Step]:
        for step in self.steps:
            yield step
            if isinstance(step, Pass | Loop):
                yield from step.body.walk()


def schedule(
    graph: Graph, roots: Sequence[Node], given: Iterable[Node] = (), loads_ahead: bool = False
) -> Block:
    """The steps that compute `roots`, when the nodes of `given` are there already."""
    done, steps = set(given), list[Step]()

    def need(wanted: Iterable[Node]) -> None:
        for node in in_order(wanted, lambda node: node not in done):
            done.add(node)
            if isinstance(node, Repeat):
                inside = *node.operands[len(node.carried) :], *node.carried
                steps.append(Loop(node, schedule(graph, node.updates, inside)))
            elif not isinstance(node, Output):
                steps.append(node)

    for number, nodes in enumerate(_rounds(in_order(roots, lambda node: node not in done))):
        if loads := [x for x in nodes if isinstance(x, Load) and not graph.is_streamed(x)]:
            steps.append(Receive(loads, is_staged=loads_ahead and number == 0))
            done.update(loads)
        sinks = [x for x in nodes if isinstance(x, Fold | Store)]
        streamed = [x for x in sinks if graph.is_streamed(x.operands[0])]
        for width in dict.fromkeys(x.operands[0].width for x in streamed):
            sweep = _pass(graph, width, [x for x in streamed if x.operands[0].width == width])
            need(sweep.body.captured)
            steps.append(sweep)
        if stores := [x for x in sinks if isinstance(x, Store) and x not in streamed]:
            need(store.operands[0] for store in stores)
            steps.append(Send(stores))
        if any(isinstance(x, Store) and x.is_spill for x in sinks):
            steps.append(Barrier())
        done.update(sinks)
    need(roots)
    return Block(steps, set(roots))


def _rounds(nodes: Sequence[Node]) -> list[list[Node]]:
    numbers: dict[Node, int] = {}
    rounds: list[list[Node]] = [[] for _ in range(len(nodes) + 1)]
    for node in nodes:
        ready = (numbers[x] + isinstance(x, Fold | Store) for x in node.operands if x in numbers)
        numbers[node] = max(ready, default=0)
        rounds[numbers[node]].append(node)
    return [each for each in rounds if each]


def _pass(graph: Graph, width: int, sinks: Sequence[Fold | Store]) -> Pass:
    nodes = in_order(sinks, lambda node: node in sinks or graph.is_streamed(node))
    loads = [x for x in nodes if isinstance(x, Load)]
    stores = [x for x in sinks if isinstance(x, Store)]
    steps: list[Step] = [Receive(loads)] if loads else []
    work = (x for x in nodes if not isinstance(x, Load | Store))
    steps += (Accumulate(x) if isinstance(x, Fold) else x for x in work)
    steps += [Send(stores)] if stores else []
    return Pass(width, [x for x in sinks if isinstance(x, Fold)], Block(steps))
