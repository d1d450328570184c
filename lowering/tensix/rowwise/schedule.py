"""Orders a graph into sweeps along the rows, and gives each value that outlasts one a place.

A *sweep* goes through the columns once. It computes every elementwise node that it needs, and feeds
its *sinks*: reductions, gathers, selections and outputs. What needs a sink's result waits for a
later sweep, which computes the elementwise nodes again, unless they are dear enough to be *kept*.

Values of width 1 and narrow matrices lie in the *state*: the first tiles of DST, a column in each
*slot*. Wider ones are kept in L1.
"""

from __future__ import annotations

import itertools
from collections.abc import Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache

from xdsl.dialects.builtin import f32, i1, i32

from ....dialects.sfpu import address
from ....dialects.sfpu.base import TILE_VECTORS
from ...chunks import ceil_div
from ..sfpu.builder import RoutineBuilder
from .arithmetic import Mask, Value, Words, maximum, minimum
from .geometry import Geometry
from .graph import (
    BlockScan,
    BlockSums,
    Column,
    Compute,
    Constant,
    Element,
    Final,
    Function,
    Gather,
    InBlock,
    Loop,
    Node,
    Offset,
    Output,
    Reduce,
    Scan,
    Spread,
    Top,
    closure,
)

MOST_SLOTS_OF_A_VALUE = 2 * TILE_VECTORS
_LONG_SUM = 256
"""A plain running sum of more terms could err by more than `rows` allows."""
_LONG_BLOCK = 8 * _LONG_SUM
"""So could the sum of a longer block, to which each call adds the sum of its columns."""
_WORTH_SLOTS, _WORTH_L1 = 2, 14
"""A value is kept if computing a column of it again would take more instructions than these."""


class Keeping(Enum):
    """Where values may wait for a later sweep. Each choice takes less room than the one before."""

    ANYWHERE = auto()
    IN_L1 = auto()
    NOWHERE = auto()


class Keep(Node):
    """Leaves its operand in slots."""


class Stash(Node):
    """Leaves its operand in L1."""


class InTile(Node):
    """Leaves its operand in a tile of DST, for a sink that takes a whole tile at a time."""


class Extra(Enum):
    """A slot that is no node's value. It belongs to a sweep or to one of its nodes."""

    PIECE = auto()
    COLUMN = auto()
    REMAINING = auto()
    """How many of the row's columns lie at or after the next one."""
    RUNNING = auto()
    """A scan's sum so far, the sum of the pieces that an `Offset` has seen, or a `Top`'s keys."""
    ERROR = auto()
    """What rounding has lost of a long sum."""


@dataclass(eq=False)
class Step:
    scalars: list[Node] = field(default_factory=list[Node])
    """The nodes of width 1 that the step first computes into slots."""
    scalar_order: list[Node] = field(default_factory=list[Node])
    """All that those need. Its leaves are constants or in slots already."""
    position: int = 0


@dataclass(eq=False)
class Sweep(Step):
    width: int = 1
    sinks: list[Node] = field(default_factory=list[Node])
    order: list[Node] = field(default_factory=list[Node])
    """What the sinks need, each node after its operands."""
    leaves: dict[Node, Node] = field(default_factory=dict[Node, Node])
    """For the nodes that it reads and does not compute, the node that has their place."""
    repeats: int = 1
    picks: dict[Node, list[InTile]] = field(default_factory=dict[Node, list[InTile]])
    """The gathers and selections among the sinks, each with the tiles that it takes."""

    def __post_init__(self) -> None:
        """Adds the sinks that others need. The second greatest is found along with the greatest."""
        for sink in list(self.sinks):
            if isinstance(sink, Reduce) and sink.kind == "second" and not self.twin(sink, "max"):
                self.sinks.append(Reduce(sink.width, f32, sink.operands, "max"))
            elif isinstance(sink, Gather | Top):
                taken = sink.operands if isinstance(sink, Top) else sink.operands[:1]
                self.picks[sink] = [InTile(x.width, x.element, [x]) for x in taken]
                self.sinks += self.picks[sink]

    @property
    def reductions(self) -> list[Reduce]:
        return [each for each in self.sinks if isinstance(each, Reduce)]

    @property
    def block(self) -> Node | None:
        """The number of each lane's block, if the sweep goes through no more than that."""
        return next((x.operands[1] for x in self.sinks if isinstance(x, InBlock)), None)

    def twin(self, node: Reduce, kind: str) -> Reduce | None:
        """The reduction of a given kind that goes over the same segments as `node`."""
        wanted = kind, node.width, node.operands[0]
        return next(
            (x for x in self.reductions if (x.kind, x.width, x.operands[0]) == wanted), None
        )

    @property
    def offsets_of_sums(self) -> dict[Node, Offset]:
        """For each plain sum, the `Offset` that would add up the same terms, if there is one."""
        offsets = {x.operands[0]: x for x in self.reductions if isinstance(x, Offset)}
        sums = (x for x in self.reductions if (type(x), x.kind, x.width) == (Reduce, "sum", 1))
        return {x: offsets[x.operands[0]] for x in sums if x.operands[0] in offsets}

    @property
    def needed(self) -> int:
        """How many columns of a row matter."""
        spans = (each.columns if isinstance(each, Reduce) else None for each in self.sinks)
        return max(span or self.width for span in spans)

    @property
    def name(self) -> str:
        names = (x.name or x.operands[0].name for x in self.sinks if not isinstance(x, InTile))
        return "_and_".join(list(dict.fromkeys(filter(None, names)))[:2]) or "operands"

    @property
    def words(self) -> str:
        return self.name.replace("_and_", " and ")


@dataclass(eq=False)
class Repetition(Step):
    loop: Loop = field(kw_only=True)
    body: list[Sweep] = field(default_factory=list[Sweep])
    end: Step = field(default_factory=Step)
    """Computes the values that go on to the next iteration."""


@cache
def _instructions(function: Function, masks: tuple[bool, ...]) -> int:
    r = RoutineBuilder("trial", "", spare=[address(1, vector) for vector in range(TILE_VECTORS)])
    words = [Words(r, [r.load(address(0, number))]) for number in range(len(masks))]
    operands: list[Value] = [Mask(x, "lt0") if m else x for x, m in zip(words, masks, strict=True)]
    function(*operands)
    return len(r.finish().instructions) - len(masks)


def _cost(node: Node) -> int:
    """The instructions that a column of a node takes."""
    if isinstance(node, Compute):
        return _instructions(node.function, tuple(each.element == i1 for each in node.operands))
    return 1


class Schedule:
    """`given` holds the nodes that lie in tensors."""

    def __init__(
        self,
        outputs: Sequence[Output],
        given: Container[Hashable],
        shape: Geometry,
        keeping: Keeping,
    ) -> None:
        self.given, self.shape, self.keeping = given, shape, keeping
        self.offsets: dict[Node, Offset] = {}
        """Where each scan starts, if rows are cut into pieces."""
        self._kept: dict[Node, Node] = {}
        self._indices: dict[Node, Node] = {}
        self._nodes = closure(outputs, given, self._operands)
        self.settings = [node for node in self._nodes if node in given and node.width == 1]
        """The inputs that have one value a row. They take the first slots."""
        self.steps = self._arrange(None)
        self._choose_leaves()
        self._spans: dict[Hashable, tuple[int, int, int]] = {}
        """For each holder of slots: how many, and the first and last step at which it lives."""
        self._place_scalars()
        self._slots = self._allocate()
        ends = (self._slots[key] + size for key, (size, _, _) in self._spans.items())
        self.state_tiles = ceil_div(max(ends, default=0), TILE_VECTORS)

    @property
    def sweeps(self) -> list[Sweep]:
        return [sweep for sweep, _ in self._sweeps()]

    def _sweeps(self) -> Iterator[tuple[Sweep, Repetition | None]]:
        for step in list(self.steps):
            if isinstance(step, Repetition):
                yield from ((sweep, step) for sweep in step.body)
            else:
                yield step, None

    def slot(self, key: Hashable) -> int:
        """The address of a holder's first slot."""
        column = key.column if isinstance(key, Element) and key not in self.given else 0
        return address(0, self._slots[self._holder(key)] + column)

    def _holder(self, key: Hashable) -> Hashable:
        """Some nodes have no slot but another's."""
        if isinstance(key, Final | Element) and key not in self.given:
            return key.carried if isinstance(key, Final) else self._operands(key)[0]
        return key

    def has_slot(self, key: Hashable) -> bool:
        return key in self._slots

    def live(self, step: Step, afterwards: bool = False) -> list[int]:
        """The slots that hold values during a step, or when it has ended."""
        return sorted(
            self._slots[key] + n
            for key, (size, first, last) in self._spans.items()
            if first <= step.position <= last - afterwards
            for n in range(size)
        )

    def columns(self, sweep: Sweep) -> int:
        """How many columns each lane goes through."""
        if sweep.block:
            return self.block_columns(sweep.width)
        if self.shape.pieces == 1 or sweep.width == 1:
            return sweep.needed
        return min(sweep.needed, self.shape.tiles(sweep.width) * TILE_VECTORS)

    def block_columns(self, width: int) -> int:
        return self.shape.block_tiles(width) * TILE_VECTORS

    def is_masked(self, sweep: Sweep) -> bool:
        """Whether some lanes may come to padding, which must not reach a reduction."""
        span = self.shape.tiles(sweep.width) * TILE_VECTORS
        end = (self.shape.pieces - 1) * span + self.columns(sweep)
        has_blocks = any(isinstance(each, BlockSums | InBlock) for each in sweep.sinks)
        return has_blocks or (end > sweep.width and bool(sweep.reductions))

    def is_long(self, node: Node, sweep: Sweep) -> bool:
        """Whether a node is a sum that needs more care than adding term after term."""
        is_sum = isinstance(node, Scan) or (isinstance(node, Reduce) and node.kind == "sum")
        if isinstance(node, BlockSums):
            return self.block_columns(sweep.width) > _LONG_SUM
        segments = 1 if isinstance(node, Scan) else node.width
        return is_sum and self.columns(sweep) > _LONG_SUM * segments

    def _operands(self, node: Node) -> Sequence[Node]:
        match node:
            case Scan(operands=[x]) if self.shape.pieces > 1 and not isinstance(node, BlockScan):
                return x, self.offsets.setdefault(node, Offset(1, f32, [x], name=node.name))
            case Spread(operands=[x]) | Element(operands=[x]):
                return [self._in_slots(x)]
            case Gather(operands=[x, _]):
                return x, self.indices(node)
            case _:
                return node.operands

    def _in_slots(self, node: Node) -> Node:
        if node.width == 1 or (isinstance(node, Reduce | Gather | Top) and node not in self.given):
            return node
        return self._kept.setdefault(node, Keep(node.width, node.element, [node]))

    def indices(self, gather: Node) -> Node:
        """A gather's indices, in slots, and clamped to the row."""
        if gather not in self._indices:
            x, places = gather.operands
            for function, limit in ((maximum, 0), (minimum, x.width - 1)):
                given = [places, Constant(1, i32, word=limit)]
                places = Compute(gather.width, i32, given, function=function, name="indices")
            self._indices[gather] = self._in_slots(places)
        return self._indices[gather]

    def _is_sink(self, node: Node) -> bool:
        kinds = Reduce | Gather | Top | Keep | Output | Loop
        return isinstance(node, kinds) and node not in self.given

    def _arrange(self, body: object) -> list[Sweep | Repetition]:
        """The steps of a loop's body, or with None those outside all loops."""
        ready: dict[Node, int] = {}
        stages: dict[tuple[int, Node | int], list[Node]] = {}
        for node in self._nodes:
            needed = () if node in self.given else self._operands(node)
            ready[node] = max((ready[each] for each in needed), default=0)
            if self._is_sink(node) and node.body is body:
                group = node if isinstance(node, Loop | InBlock) else node.operands[0].width
                stages.setdefault((ready[node], group), []).append(node)
                ready[node] += 1
        return [
            self._repetition(group)
            if isinstance(group, Loop)
            else Sweep(width=sinks[0].operands[0].width, sinks=sinks)
            for (_, group), sinks in sorted(stages.items(), key=lambda stage: stage[0][0])
        ]

    def _repetition(self, loop: Loop) -> Repetition:
        body = [each for each in self._arrange(loop.carried[0].body) if isinstance(each, Sweep)]
        for sweep in body:
            sweep.repeats = loop.count
        return Repetition(loop=loop, body=body)

    def _choose_leaves(self) -> None:
        """Decides what to keep, and then lists what each sweep computes."""
        computed: dict[Node, Sweep] = {}
        waiting: dict[Node, Node] = {}
        for sweep, within in self._sweeps():
            self._list_nodes(sweep, {} if sweep.block else waiting)
            if sweep.block:
                continue  # It takes too few columns for keeping to pay, and serves no other sweep.
            for node in reversed(sweep.order):
                is_invariant = within is not None and node.body is None
                if (is_invariant or node in computed) and (keep := self._keep(node, sweep)):
                    if node not in computed:
                        assert within
                        computed[node] = self._before(within, Sweep(width=node.width))
                    computed[node].sinks.append(keep)
                    self._list_nodes(computed[node], waiting, extend=True)
                    waiting[node] = keep
                    self._list_nodes(sweep, waiting)
            if sweep.needed == sweep.width:
                own = (x for x in sweep.order if within is None or x.body is not None)
                computed |= {x: sweep for x in own if x not in computed and x.width > 1}
            waiting |= {each.operands[0]: each for each in sweep.sinks if isinstance(each, Keep)}

    def _before(self, step: Repetition, sweep: Sweep) -> Sweep:
        self.steps.insert(self.steps.index(step), sweep)
        return sweep

    def _list_nodes(self, sweep: Sweep, waiting: dict[Node, Node], extend: bool = False) -> None:
        """With `extend`, a sweep that is listed already stays as it is."""

        def operands(node: Node) -> Sequence[Node]:
            if node in waiting:
                sweep.leaves[node] = waiting[node]
            elif node in self.given or node.width == 1 or self._is_sink(node):
                sweep.leaves[node] = node
            elif isinstance(node, Spread):
                sweep.leaves[node] = self._operands(node)[0]
            return () if node in sweep.leaves else node.operands

        if not (extend and sweep.order):
            sweep.leaves = {}
            sweep.order = closure((each.operands[0] for each in sweep.sinks), (), operands)

    def _keep(self, node: Node, sweep: Sweep) -> Node | None:
        """The sink that keeps a node which `sweep` would compute again, if that pays."""
        is_input = sweep.leaves.get(node) is node and node in self.given and node.width > 1
        if node not in sweep.order or (node in sweep.leaves and not is_input):
            return None
        wide = [each for each in node.operands if each.width > 1]
        if isinstance(node, Column) or (not is_input and _cost(node) <= 2 and len(wide) == 1):
            return None  # Its operand is the better one to keep, as more may come of that.
        work = sum(_cost(x) for x in closure([node], sweep.leaves) if x not in sweep.leaves)
        taken = sum(each.width for each in self._kept.values() if isinstance(each, Keep))
        has_slots = self.shape.pieces == 1 and taken + node.width <= MOST_SLOTS_OF_A_VALUE
        if self.keeping is Keeping.ANYWHERE and has_slots and (is_input or work > _WORTH_SLOTS):
            return self._kept.setdefault(node, Keep(node.width, node.element, [node]))
        if self.keeping is not Keeping.NOWHERE and work > _WORTH_L1:
            return Stash(node.width, node.element, [node])
        return None

    def _place_scalars(self) -> None:
        """Numbers the steps, lists the scalars that each computes, and finds each slot's life."""
        positions = itertools.count(1)
        for node in self.settings:
            self._define(node, Step())
        if self.shape.pieces > 1:
            self._define(Extra.PIECE, Step())
        for step in self.steps:
            step.position = next(positions)
            if isinstance(step, Sweep):
                self._place_sweep(step, None)
                continue
            for each in (*step.body, step.end):
                each.position = next(positions)
            self._need(step.loop.initial, step, None)
            for node in step.loop.carried:
                self._define(node, step)
                self._use(node, step.end)
            for sweep in step.body:
                self._place_sweep(sweep, step)
            self._need(step.loop.yielded, step.end, step)

    def _place_sweep(self, sweep: Sweep, within: Repetition | None) -> None:
        scans = [x for x in sweep.order if isinstance(x, Scan) and x not in sweep.leaves]
        gathers = [each for each in sweep.sinks if isinstance(each, Gather)]
        needed = [*sweep.leaves.values(), *map(self.indices, gathers)]
        needed += (self.offsets[scan] for scan in scans if scan in self.offsets)
        needed += [sweep.block] if sweep.block else []
        self._need([x for x in needed if x.width == 1 or self._is_sink(x)], sweep, within)
        if self.shape.pieces > 1:
            self._use(Extra.PIECE, within.end if within else sweep)
        for sink in sweep.sinks:
            if isinstance(sink, Reduce | Gather | Top | Keep):
                self._define(sink, sweep, sink.width)
            if isinstance(sink, Top):
                self._define((sweep, sink, Extra.RUNNING), sweep, sink.width)
        for node in (*scans, *sweep.reductions):
            if isinstance(node, Scan | Offset):
                self._define((sweep, node, Extra.RUNNING), sweep)
            if self.is_long(node, sweep) and (node.width == 1 or node in scans):
                self._define((sweep, node, Extra.ERROR), sweep)
            if isinstance(node, BlockSums) and self.block_columns(sweep.width) > _LONG_BLOCK:
                self._define((sweep, node, Extra.ERROR), sweep, node.width)
        if any(isinstance(x, Column) for x in sweep.order if x not in sweep.leaves):
            self._define((sweep, Extra.COLUMN), sweep)
        if self.is_masked(sweep):
            self._define((sweep, Extra.REMAINING), sweep)

    def _need(self, nodes: Sequence[Node], step: Step, within: Repetition | None) -> None:
        """Sees that `nodes` are in slots at `step`. What a loop does not change goes before it."""

        def is_leaf(node: Node) -> bool:
            is_outside = within is not None and node.body is None
            return is_outside or node in self._spans or isinstance(node, Constant | Final | Element)

        order = closure(nodes, (), lambda node: () if is_leaf(node) else node.operands)
        for node in filter(is_leaf, order):
            if isinstance(node, Constant) and node not in self.given:
                continue
            if within and node.body is None:
                self._need([node], within, None)
            self._use(node, within.end if within and node.body is None else step)
        if fresh := [node for node in dict.fromkeys(nodes) if not is_leaf(node)]:
            step.scalar_order = list(dict.fromkeys((*step.scalar_order, *order)))
            step.scalars += fresh
            for node in fresh:
                self._define(node, step)

    def is_computed(self, node: Node, step: Step) -> bool:
        """Whether a node of a step's `scalar_order` is computed there, and not found in a slot."""
        span = self._spans.get(node)
        return span is None or node in step.scalars or span[1] > step.position

    def _define(self, key: Hashable, step: Step, size: int = 1) -> None:
        self._spans[key] = size, step.position, step.position

    def _use(self, key: Hashable, step: Step) -> None:
        key = self._holder(key)
        size, first, last = self._spans[key]
        self._spans[key] = size, first, max(last, step.position)

    def _allocate(self) -> dict[Hashable, int]:
        """First fit, in the order of birth."""
        slots: dict[Hashable, int] = {}
        for key, (size, first, _) in sorted(self._spans.items(), key=lambda span: span[1][1]):
            taken = {
                start + n
                for other, start in slots.items()
                if self._spans[other][2] >= first
                for n in range(self._spans[other][0])
            }
            slots[key] = next(n for n in itertools.count() if taken.isdisjoint(range(n, n + size)))
        return slots
