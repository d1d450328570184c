"""The nodes of the graph into which a region is translated. Each stands for one tile.

A tile holds 32-bit words, which each op reads as the type that it needs, or else a mask of bits.
The columns past a value's width are padding: they always hold something, and it never matters.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, fields
from enum import Enum, IntEnum, auto

from ....dialects.pto.arithmetic import RowExpandOp
from ....dialects.pto.base import VectorOp
from ....dialects.pto.types import Element
from ...formulas import Statement
from ..builder.storage import Matrix
from ..select.hooks import TileSelector


class Depth(IntEnum):
    """How often a value changes, which decides the loop in which it is computed."""

    KERNEL = auto()
    """It is the same for all rows."""
    STEP = auto()
    """It changes with the batch of rows."""
    TURN = auto()
    """It changes with each turn of a `rows.repeat`."""


class Layout(Enum):
    """Where a tile lies in a matrix of global memory."""

    ROWS = auto()
    """Each row has a row of the matrix."""
    VECTOR = auto()
    """Each row has one element of the matrix's only row."""
    SHARED = auto()
    """All rows share the matrix's only row."""
    BATCH = auto()
    """The rows of every batch have the first elements of the matrix's only row."""
    PARTS = auto()
    """Each core that shares a row has one element of that row of the matrix."""


@dataclass(eq=False)
class Node:
    width: int
    operands: tuple[Node, ...]
    name: str = field(default="", kw_only=True)
    depth: Depth = field(init=False)
    statement: Statement | None = field(default=None, init=False)
    """The formula that the node is a part of, for the comments of emitted source."""

    def __post_init__(self) -> None:
        self.depth = max([self.own_depth, *(x.depth for x in self.operands)])

    @property
    def own_depth(self) -> Depth:
        return Depth.KERNEL

    @property
    def is_mask(self) -> bool:
        return False


@dataclass(eq=False)
class Fill(Node):
    """A number at every element: an f32 if it is a float, and otherwise an i32."""

    number: float


@dataclass(eq=False)
class PartNumber(Node):
    """This core's place among those that share its row, as an i32."""


@dataclass(eq=False)
class ChunkColumns(Node):
    """The columns of a chunk, as f32. The operand is a short row that counts from 0, in i32."""


@dataclass(eq=False)
class Apply(Node):
    """An elementwise tile op, on operands of the node's width and perhaps a scalar."""

    op: type[VectorOp]
    takes: Element
    gives: Element
    scalar: float | None = None
    mode: str | None = None

    @property
    def is_mask(self) -> bool:
        return self.gives == Element.UI8


@dataclass(eq=False)
class Round(Node):
    """An f32, rounded to what a 16-bit float can hold."""

    element: Element


@dataclass(eq=False)
class Combine(Node):
    """Each segment of the first operand's rows, combined with its element of the second."""

    op: type[RowExpandOp]
    element: Element


@dataclass(eq=False)
class Expand(Node):
    """Each element of the operand, repeated to fill its segment."""


@dataclass(eq=False)
class Reduce(Node):
    """The sum, maximum or minimum of each segment of a tile. The results are packed."""

    kind: str


@dataclass(eq=False)
class Fold(Node):
    """The sum, maximum or minimum of this core's chunks of a streamed value."""

    kind: str


@dataclass(eq=False)
class Scan(Node):
    """The running sums of a tile. If it is streamed, a second operand is the sum to start from."""


@dataclass(eq=False)
class Leading(Node):
    """The first columns of the operand."""


@dataclass(eq=False)
class Pick(Node):
    """The elements of the first operand's tile, as one long row, that the second one names."""


@dataclass(eq=False)
class Access(Node):
    """A node that reads or writes global memory. A `Store` among its operands comes before it."""

    matrix: Matrix
    layout: Layout

    @property
    def own_depth(self) -> Depth:
        return Depth.KERNEL if self.layout in (Layout.SHARED, Layout.BATCH) else Depth.STEP


@dataclass(eq=False)
class Load(Access):
    start: int = 0


@dataclass(eq=False)
class Store(Access):
    """It has no tile. A spill is read again within the kernel, so a barrier follows it."""

    is_spill: bool = False


@dataclass(eq=False, kw_only=True)
class ReducingStore(Store):
    """Stores the sum, maximum or minimum of each segment of a chunk."""

    kind: str
    length: int
    """That of a segment. A chunk holds whole segments."""


@dataclass(eq=False)
class StoredReduce(Access):
    """As `Reduce`, for a matrix in global memory that has a row for each segment."""

    kind: str


@dataclass(eq=False)
class StoredPick(Access):
    """The elements of a row in global memory that the first operand names."""


@dataclass(eq=False)
class StoredStretch(Access):
    """The columns of a row in global memory from that on which the first operand names."""


@dataclass(eq=False)
class Carried(Node):
    """A value for each row, which one turn of a `Repeat` hands to the next."""

    @property
    def own_depth(self) -> Depth:
        return Depth.TURN


@dataclass(eq=False)
class Group(Node):
    """A node with several tiles, each of which is one of its `outputs`."""

    outputs: list[Output] = field(default_factory=list["Output"], kw_only=True)

    @property
    def own_depth(self) -> Depth:
        return Depth.STEP


@dataclass(eq=False)
class Output(Node):
    """A result of its operand, which is a `Group`."""


@dataclass(eq=False)
class TwoGreatest(Group):
    """As `Reduce`, with an output for each segment's greatest element and one for the next."""


@dataclass(eq=False)
class Select(Group):
    """The best keys in each row of the first operand, up to the lengths in a second.

    It has an output for each result that is `used`.
    """

    selector: TileSelector
    used: tuple[bool, bool]


@dataclass(eq=False)
class Repeat(Group):
    """The operands are the first value of each of `carried`, and then all that the body needs."""

    count: int
    carried: tuple[Carried, ...]
    updates: tuple[Node, ...]


def in_order(roots: Iterable[Node], enters: Callable[[Node], bool]) -> list[Node]:
    """The roots and all that they need, operands first, but only the nodes that it `enters`."""
    found, seen = list[Node](), set[Node]()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            found.append(node)
        elif node not in seen and enters(node):
            seen.add(node)
            # Fills come last, so that their tiles are not held while the other operands are made.
            operands = sorted(node.operands, key=lambda x: isinstance(x, Fill))
            stack += [(node, True), *((x, False) for x in reversed(operands))]
    return found


def signature(node: Node) -> Hashable:
    """What a node computes. A fill that is made anew for each use still counts by its contents."""
    ignored = "name", "statement", "depth", "operands"
    parts = (getattr(node, each.name) for each in fields(node) if each.name not in ignored)
    # Numbers count by their text, which tells 0 from 0.0 and -0.0, and makes NaN equal NaN.
    settings = (repr(x) if isinstance(x, int | float) else x for x in parts)
    operands = (signature(x) if isinstance(x, Fill) else x for x in node.operands)
    return type(node), *settings, *operands


def shorten_picks(roots: Iterable[Node]) -> None:
    """If only a few of the elements of a pick are picked again, pick just those."""
    everything = in_order(roots, lambda _: True)
    uses = Counter(x for node in everything for x in node.operands)
    for node in (x for x in everything if isinstance(x, Pick)):
        first, few = node.operands
        if isinstance(first, Pick) and uses[first] == 1 and node.width < first.width:
            table, places = first.operands
            node.operands = table, Pick(node.width, (places, few), name="places")
