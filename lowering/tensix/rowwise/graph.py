"""A fused region as a graph of scalar nodes, each of which has a value in every column of a row.

A node of width 1 has one value a row, and serves every column of the nodes that use it. The other
operands of an elementwise node have its own width. Equal nodes are built once.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from xdsl.dialects import arith
from xdsl.dialects.builtin import bf16, f32, i1, i32
from xdsl.dialects.math import ExpOp
from xdsl.ir import Attribute, Operation, SSAValue

from ....dialects import rows
from ....dialects.rows.scalars import assumes_nnan, bound_predicate, constant_of
from ....dialects.scalars import predicate
from ....dialects.tensor_ops import element_of
from ....dialects.ttkernel.chips import TILE
from ...formulas import Statement, statement_of
from ..keys import HIGH_HALF, LOW_HALF, SIGN
from ..sfpu.builder import bits
from . import arithmetic as vector
from .geometry import BLOCKS

Function = Callable[..., vector.Value]

_NARROW = 16
_MOST_RATE = 2.0**64
"""Up to this factor, the constants of `decay` are far from the ends of f32."""


@dataclass(eq=False)
class Node:
    width: int
    element: Attribute
    """i1 for a mask. Otherwise the node is a word, whose low half is 0 if this is bf16."""
    operands: Sequence[Node] = ()
    name: str | None = field(default=None, kw_only=True)
    statement: Statement | None = field(default=None, kw_only=True)
    """The formula that the node is a part of, for the comments of emitted source."""

    @cached_property
    def body(self) -> object:
        """What identifies the loop whose carried values it depends on, if there is one."""
        return next((each.body for each in self.operands if each.body), None)

    def __post_init__(self) -> None:
        inherits = not isinstance(self, InBlock) and any(x.is_local for x in self.operands)
        self.is_local = inherits or isinstance(self, Offset | BlockSums | BlockLength | BlockScan)
        """Whether its value depends on how rows are cut, so that no tensor can hold it."""


class Input(Node):
    """A tensor from outside the graph."""


class Column(Node):
    """Each element's column, as an f32."""


@dataclass(eq=False)
class Constant(Node):
    word: int = 0
    """A mask is negative if it is true."""


@dataclass(eq=False)
class Compute(Node):
    """An elementwise function, from `arithmetic`."""

    function: Function = field(kw_only=True)


class Spread(Node):
    """Its narrower operand, with each element repeated."""


class Scan(Node):
    """The running sum of its operand."""


class BlockScan(Scan):
    """The running sum from the start of the block that an `InBlock` goes through."""


@dataclass(eq=False)
class Reduce(Node):
    """Joins each of `width` equal segments of its operand."""

    kind: str = "sum"
    """`sum`, `max`, `min`, `second` for the second greatest, or `or`, which joins bits."""
    columns: int | None = None
    """If given, only this many columns of the operand can change the result."""


class Offset(Reduce):
    """The sum of a row's pieces that come before a lane's own."""


class BlockSums(Reduce):
    """The sum of each block of a lane's own piece. Blocks past its end have the sum 0."""


@dataclass(eq=False)
class BlockLength(Constant):
    """The columns of a block, as an f32, in rows of a given width. The geometry decides it."""

    of_width: int = 1


class InBlock(Reduce):
    """Joins one block of each piece. Its second operand gives each lane that block's number."""


class Gather(Node):
    """The elements of its first operand, at the columns that its second names."""


class Top(Node):
    """The columns of its first operand's greatest words, which are positive, in stable order.

    A column takes the low half of a word. The high half is the element in that column of the
    second operand, a bf16, if there is one.
    """


@dataclass(eq=False)
class Slice(Node):
    start: int = 0


@dataclass(eq=False)
class Element(Node):
    """One column of a narrow operand, which can be read where that lies."""

    column: int = 0


class Carried(Node):
    """A value that a loop carries, as an iteration finds it."""


@dataclass(eq=False)
class Loop(Node):
    """Its operands are the first values of `carried`, and then what an iteration makes of them."""

    count: int = 1
    carried: Sequence[Carried] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.body = None

    @property
    def initial(self) -> Sequence[Node]:
        return self.operands[: len(self.carried)]

    @property
    def yielded(self) -> Sequence[Node]:
        return self.operands[len(self.carried) :]


@dataclass(eq=False)
class Final(Node):
    """The last value of what its operand, a loop, carries."""

    carried: Carried = field(kw_only=True)


class Output(Node):
    """Writes its operand to a tensor."""


def needs_one_piece(node: Node) -> bool:
    """Whether a node needs all of a row to lie in one lane."""
    if node.is_local:
        return False
    narrow = node.operands[0] if isinstance(node, Spread) else node
    is_segmented = isinstance(node, Spread | Reduce) and narrow.width > 1
    is_ranked = isinstance(node, Reduce) and node.kind == "second"
    return is_segmented or is_ranked or isinstance(node, Gather | Top | Element)


def closure(
    roots: Iterable[Node],
    known: Container[Node] = (),
    operands: Callable[[Node], Sequence[Node]] = lambda node: node.operands,
) -> list[Node]:
    """The roots and all that they need, each after its operands. `known` nodes are leaves."""
    order: dict[Node, None] = {}
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, is_expanded = stack.pop()
        if is_expanded or node in known:
            order.setdefault(node)
        elif node not in order:
            stack += [(node, True), *((each, False) for each in reversed(operands(node)))]
    return list(order)


def is_elementwise(roots: Iterable[Node], known: Container[Node]) -> bool:
    """Whether each column of the roots depends on that column alone."""
    own = (node for node in closure(roots, known) if node not in known)
    kinds = Column | Constant | Compute | Spread | Output
    return all(isinstance(node, kinds) and not needs_one_piece(node) for node in own)


def _is_columnwise(node: Node) -> bool:
    """Whether any column of a node can be computed from that of the inputs, and from scalars."""
    needed = closure([node], (), lambda each: each.operands if each.width > 1 else ())
    return all(x.width == 1 or isinstance(x, Input | Column | Compute) for x in needed)


def _explain(node: Node, value: SSAValue) -> None:
    """Gives the statement of `value` to the nodes that were made for it."""
    if not (node.statement or isinstance(node, Input | Constant | Carried)):
        node.statement = statement_of(value)
        for operand in node.operands:
            _explain(operand, value)


def _without(number: float, function: Function, node: Node) -> Node | None:
    """The other operand, if `node` is a commutative `function` of that and a constant."""
    if isinstance(node, Compute) and node.function is function:
        for one, other in (node.operands, reversed(node.operands)):
            if isinstance(one, Constant) and one.word == bits(number):
                return other
    return None


_FUNCTIONS: dict[str, Function] = {
    "arith.subf": vector.subtract,
    "arith.mulf": vector.multiply,
    "arith.maximumf": vector.maximum,
    "arith.minimumf": vector.minimum,
    "arith.andi": vector.and_,
    "arith.ori": vector.or_,
    "arith.xori": vector.xor,
    "arith.shli": vector.shift_left,
    "arith.shrui": vector.shift_right,
    "arith.sitofp": vector.to_float,
    "arith.fptosi": vector.to_integer,
    "math.absf": vector.absolute,
    "math.exp": vector.exp,
    "math.log": vector.log,
}
_SIGMOIDS: dict[Function, Function] = {
    vector.exp: vector.sigmoid,
    vector.exp_of_number: vector.sigmoid_of_number,
}
_ON_MASKS: dict[str, Function] = {
    "arith.andi": vector.both,
    "arith.ori": vector.either,
    "arith.xori": vector.differ,
}


class GraphBuilder:
    """Translates ops of `rows`. With `unrolls`, a `rows.repeat` becomes copies of its region."""

    def __init__(self, unrolls: bool = False) -> None:
        self.unrolls = unrolls
        self.nodes: dict[SSAValue, Node] = {}
        """The node of each value. It may be narrower than the tensor, if that repeats it."""
        self._built: dict[object, Node] = {}
        self._tops: dict[Node, Top] = {}
        """The selection that some indices come from."""

    def _once(self, node: Node, *settings: object) -> Node:
        key = type(node), node.width, node.element == i1, *node.operands, *settings
        return self._built.setdefault(key, node)

    def input(self, value: SSAValue) -> Node:
        node = Input(rows.extent_of(value)[1], element_of(value), name=value.name_hint)
        self.nodes[value] = node
        return node

    def whole(self, value: SSAValue) -> Node:
        """A tensor's node, at the tensor's width."""
        return self.spread(self.nodes[value], rows.extent_of(value)[1])

    def spread(self, node: Node, width: int) -> Node:
        if node.width == width:
            return node
        source = node.operands[0] if isinstance(node, Spread) else node
        return self._once(Spread(width, node.element, [source]))

    def constant(self, word: int) -> Node:
        word %= 1 << 32
        return self._once(Constant(1, i32 if word & LOW_HALF else bf16, word=word), word)

    def column(self, width: int) -> Node:
        return self._once(Column(width, f32)) if width > 1 else self.constant(0)

    def compute(self, function: Function, element: Attribute, *operands: Node) -> Node:
        width = math.lcm(*(each.width for each in operands))
        wide = [each if each.width == 1 else self.spread(each, width) for each in operands]
        return self._once(Compute(width, element, wide, function=function), function)

    def pick(self, x: Node, column: Node, columns: int | None = None) -> Node:
        """The element of each row that lies at a column, which is given as an f32."""
        is_there = self.compute(vector.equal, i1, self.column(x.width), column)
        alone = self.compute(vector.select, x.element, is_there, x, self.constant(0))
        return self._once(Reduce(1, x.element, [alone], "or", columns), "or")

    def gather(self, x: Node, indices: Node) -> Node:
        """A selection takes one bf16 input along with its indices, which spares a sweep."""
        if x.width == 1:
            return x
        if (top := self._tops.get(indices)) and isinstance(x, Input) and x.element == bf16:
            keys, *riders = top.operands
            if x.width == keys.width and riders in ([], [x]):
                top.operands = keys, x
                return self.compute(vector.and_, bf16, top, self.constant(HIGH_HALF))
        return self._once(Gather(indices.width, x.element, [x, indices]))

    def largest(self, keys: Node, k: int) -> tuple[Node, Node]:
        """The values and the indices of a `coarse` selection."""
        top = Top(k, i32, [self.compute(vector.coarse_rank, i32, keys)], name="chosen")
        indices = self.compute(vector.and_, i32, top, self.constant(LOW_HALF))
        self._tops[indices] = top
        return self.gather(keys, indices), indices

    def search(self, weights: Node, mark: Node, least: Node) -> Node:
        """As `rows.search`. Where it can, a lane scans only the block that holds the mark."""

        def reaches(a: Node, b: Node) -> Node:
            return self.compute(vector.negation, i1, self.compute(vector.less, i1, a, b))

        def last_reached(terms: Node, sums: Node, mark: Node) -> Node:
            starts = self.compute(vector.subtract, f32, sums, terms)
            is_reached = reaches(self.compute(vector.subtract, f32, mark, starts), zero)
            is_found = self.compute(vector.both, i1, counts, is_reached)
            return self.compute(vector.select, f32, is_found, self.column(width), zero)

        width, zero, counts = weights.width, self.constant(0), reaches(weights, least)
        if width == 1:
            return zero
        if width <= TILE or not _is_columnwise(weights):
            columns = last_reached(weights, self._once(Scan(width, f32, [weights])), mark)
            return self._once(Reduce(1, f32, [columns], "max"), "max")
        masses = BlockSums(BLOCKS, f32, [weights], name="masses")
        # A block of this mass holds a weight that counts.
        enough = self.compute(vector.multiply, f32, BlockLength(1, f32, of_width=width), least)
        left = self.compute(vector.subtract, f32, mark, Offset(1, f32, [weights]))
        block, rest = zero, left
        for number in range(1, BLOCKS):
            left = self.compute(vector.subtract, f32, left, Element(1, f32, [masses], number - 1))
            has_mass = reaches(Element(1, f32, [masses], number), enough)
            is_reached = self.compute(vector.both, i1, has_mass, reaches(left, zero))
            block = self.compute(vector.select, i32, is_reached, self.constant(number), block)
            rest = self.compute(vector.select, f32, is_reached, left, rest)
        # Without the others, the first weight that counts starts at exactly 0, so it is reached.
        terms = self.compute(vector.select, f32, counts, weights, zero)
        columns = last_reached(terms, BlockScan(width, f32, [terms]), rest)
        return InBlock(1, f32, [columns, block], "max")

    def add_ops(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            match op:
                case rows.RepeatOp():
                    results = self._repeat(op)
                case rows.SelectOp():
                    results = self.largest(self.whole(op.input), op.kept)
                case _:
                    results = [self._tensor(op)]
            # A selection's values are made from its indices, which are therefore explained first.
            for value, node in reversed(list(zip(op.results, results, strict=True))):
                self.nodes[value] = node
                node.name = node.name or value.name_hint
                _explain(node, value)

    def _tensor(self, op: Operation) -> Node:
        width = rows.extent_of(op.results[0])[1]
        if isinstance(op, rows.IotaOp):
            return self.column(width)
        if isinstance(op, rows.MapOp):
            self.nodes |= zip(op.arguments, (self.nodes[x] for x in op.inputs), strict=True)
            for step in op.steps:
                self.nodes[step.results[0]] = self._scalar(step)
                _explain(self.nodes[step.results[0]], step.results[0])
            return self.nodes[op.yielded[0]]
        x = self.whole(op.operands[0])
        match op:
            case rows.ReduceOp() if x.width > width:
                kind = "second" if op.nth == 2 else str(op.setting("kind"))
                return self._once(Reduce(width, f32, [x], kind), kind)
            case rows.ScanOp() if width > 1:
                return self._once(Scan(width, f32, [x]))
            case rows.SearchOp():
                least = self.constant(bits(float(op.setting("least"))))
                return self.search(x, self.nodes[op.marks], least)
            case rows.GatherOp():
                return self.gather(x, self.nodes[op.indices])
            case rows.SliceOp() if x.width > width:
                start = int(op.setting("start"))
                if width == 1 and x.width <= _NARROW:
                    return self._once(Element(1, x.element, [x], start), start)
                if width == 1:
                    return self.pick(x, self.constant(bits(start)), start + 1)
                return self._once(Slice(width, x.element, [x], start), start)
            case _:
                return x

    def _repeat(self, op: rows.RepeatOp) -> Sequence[Node]:
        def iteration(values: Sequence[Node]) -> list[Node]:
            self.nodes |= zip(op.arguments, values, strict=True)
            self.add_ops(op.steps)
            return [self.nodes[each] for each in op.yielded]

        count, values = int(op.setting("count")), [self.nodes[each] for each in op.inputs]
        if self.unrolls or count == 1:
            for _ in range(count):
                values = iteration(values)
            return values
        carried = [Carried(1, element_of(x), name=x.name_hint) for x in op.arguments]
        for each in carried:
            each.body = op
        loop = Loop(1, i32, [*values, *iteration(carried)], count, carried)
        return [Final(1, each.element, [loop], carried=each) for each in carried]

    def _scalar(self, op: Operation) -> Node:
        operands, type = [self.nodes[each] for each in op.operands], op.results[0].type
        match op, operands:
            case arith.ConstantOp(), _:
                number = constant_of(op.result) or 0
                if type == i1:
                    return self._once(Constant(1, i1, word=SIGN * int(number)), number)
                return self.constant(bits(number) if type == f32 else int(number))
            case arith.ExtFOp() | arith.BitcastOp(), [x]:
                return x
            case arith.TruncFOp(), [x]:
                return x if x.element == bf16 else self.compute(vector.to_bf16, bf16, x)
            case arith.SelectOp(), [_, a, b]:
                element = bf16 if a.element == b.element == bf16 else type
                if bound_predicate(op) == "ogt":
                    return self.compute(vector.at_least, element, a, b)
                return self.compute(vector.select, element, *operands)
            case arith.CmpfOp(), [a, b]:
                return self._compare(predicate(op), a, b, assumes_nnan(op))
            case arith.AddfOp(), [a, b]:
                return self._add(op, a, b)
            case arith.DivfOp(), [a, b]:
                return self._divide(a, b)
            case ExpOp(), [x] if assumes_nnan(op):
                return self._exp_of_number(x)
            case arith.XOrIOp(), [a, Constant(word=word)] if type == i1:
                return self.compute(vector.negation, i1, a) if word else a
            case _:
                table = _ON_MASKS if type == i1 else _FUNCTIONS
                return self.compute(table[op.name], type, *operands)

    def _add(self, op: arith.AddfOp, a: Node, b: Node) -> Node:
        for value, addend in ((op.lhs, b), (op.rhs, a)):
            if isinstance(product := value.owner, arith.MulfOp) and value.has_one_use():
                factors = (self.nodes[each] for each in product.operands)
                return self.compute(vector.multiply_add, f32, *factors, addend)
        return self.compute(vector.add, f32, a, b)

    def _exp_of_number(self, x: Node) -> Node:
        """A power that is capped at 0 needs no other cap, and a constant factor of it is free."""
        if not (power := _without(0, vector.minimum, x)):
            return self.compute(vector.exp_of_number, f32, x)
        rate = math.log2(math.e)
        if isinstance(power, Compute) and power.function is vector.multiply:
            other, factor = power.operands
            number = vector.real(factor.word) if isinstance(factor, Constant) else 0
            if 1 / _MOST_RATE < number < _MOST_RATE:
                power, rate = other, rate * number
        # A bf16 takes one instruction to load. Cut to one, this stays between −127.4 and −126.4.
        floor = self.constant(bits(-127.4 / rate) & HIGH_HALF)
        return self.compute(vector.decay, f32, power, self.constant(bits(rate)), floor)

    def _divide(self, a: Node, b: Node) -> Node:
        if isinstance(b, Constant) and 2.0**-126 <= abs(number := vector.real(b.word)) <= 2.0**126:
            return self.compute(vector.multiply, f32, a, self.constant(bits(1 / number)))
        if not (isinstance(a, Constant) and a.word == bits(1)):
            return self.compute(vector.divide, f32, a, b)
        term = _without(1, vector.add, b)
        if not (isinstance(term, Compute) and term.function in _SIGMOIDS):
            return self.compute(vector.reciprocal, f32, b)
        x = _without(-1, vector.multiply, term.operands[0])
        x = x or self.compute(vector.multiply, f32, term.operands[0], self.constant(bits(-1)))
        return self.compute(_SIGMOIDS[term.function], f32, x)

    def _compare(self, name: str, a: Node, b: Node, nnan: bool) -> Node:
        if name == "une":
            return self.compute(vector.negation, i1, self._compare("oeq", a, b, nnan))
        if name == "oeq" and a is b:
            return self.compute(vector.is_number, i1, a)
        if name == "oeq":
            result = self.compute(vector.equal, i1, a, b)
        else:
            result = self.compute(vector.less, i1, *((a, b) if name in ("olt", "oge") else (b, a)))
            if name in ("ole", "oge"):
                result = self.compute(vector.negation, i1, result)
        for x in () if nnan else (a, b):
            if not isinstance(x, Constant) or math.isnan(vector.real(x.word)):
                is_number = self.compute(vector.is_number, i1, x)
                result = self.compute(vector.both, i1, result, is_number)
        return result
