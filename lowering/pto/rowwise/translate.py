"""From the ops of a region to the nodes of a graph."""

from collections.abc import Iterable, Mapping, Sequence

from xdsl.dialects.builtin import i32
from xdsl.ir import Operation, SSAValue

from ....dialects import rows
from ....dialects.tensor_ops import element_of
from ...formulas import statement_of
from ..builder.storage import Matrix
from ..select.hooks import TileSelector
from .graph import F32, I32, Graph, Value
from .nodes import Load, Node, Store, in_order
from .scalars import scalar


class Translation:
    """`stored` gives the tensors that lie in global memory. Their ops are not translated."""

    def __init__(
        self, graph: Graph, stored: Mapping[SSAValue, Matrix], selector: TileSelector | None = None
    ) -> None:
        self.graph, self._selector = graph, selector
        self._values: dict[SSAValue, Value] = {}
        self.bind(stored, [graph.load(m, *rows.extent_of(x)) for x, m in stored.items()])

    def bind(self, tensors: Iterable[SSAValue], values: Sequence[Value]) -> None:
        for tensor, value in zip(tensors, values, strict=True):
            if self._values.setdefault(tensor, value) is value and isinstance(value, Node):
                value.name = value.name or tensor.name_hint or ""
                for node in in_order([value], lambda x: not (x.statement or isinstance(x, Load))):
                    node.statement = statement_of(tensor)

    def whole(self, tensor: SSAValue) -> Node:
        """A tensor at its own width, which may be more than that at which it is computed."""
        return self.graph.widened(self._values[tensor], rows.extent_of(tensor)[1])

    def store(self, tensor: SSAValue, matrix: Matrix) -> Store:
        return self.graph.store(self._values[tensor], matrix, rows.extent_of(tensor)[1])

    def run(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            match op:
                case rows.RepeatOp():
                    self.bind(op.results, self._repeat(op))
                case rows.SelectOp():
                    self._select(op)
                case _:
                    self.bind(op.results, [self._one(op)])

    def _select(self, op: rows.SelectOp) -> None:
        assert self._selector
        values, indices = (x.first_use is not None for x in op.results)
        keys, lengths = self.whole(op.input), op.named_operands().get("lengths")
        found = self.graph.best(
            self._selector, keys, op.kept, (values, indices), lengths and self.whole(lengths)
        )
        self.bind([x for x in op.results if x.first_use], found)

    def _one(self, op: Operation) -> Value:
        graph, width = self.graph, rows.extent_of(op.results[0])[1]
        match op:
            case rows.MapOp():
                self.bind(op.arguments, [self._values[x] for x in op.inputs])
                for step in op.steps:
                    operands = [self._values[x] for x in step.operands]
                    self.bind(step.results, [scalar(graph, step, operands)])
                return self._values[op.yielded[0]]
            case rows.ReduceOp() if _is_of_two_greatest(op):
                return graph.two_greatest(self.whole(op.input), width)[op.nth - 1]
            case rows.ReduceOp():
                name = op.result.name_hint or ""
                return graph.reduce(str(op.setting("kind")), self.whole(op.input), width, name)
            case rows.ScanOp():
                return graph.scan(self.whole(op.input))
            case rows.GatherOp():
                return graph.gather(self.whole(op.input), self._values[op.indices])
            case rows.SliceOp():
                return graph.slice(self.whole(op.input), int(op.setting("start")), width)
            case _:
                assert isinstance(op, rows.IotaOp), f"{op.name} is not row-wise"
                columns = graph.columns(width)
                return graph.convert(columns, F32, I32) if element_of(op.result) == i32 else columns

    def _repeat(self, op: rows.RepeatOp) -> Sequence[Value]:
        def body(carried: Sequence[Node]) -> Sequence[Value]:
            self.bind(op.arguments, carried)
            self.run(op.steps)
            return [self._values[x] for x in op.yielded]

        initial = [self._values[x] for x in op.inputs]
        return self.graph.repeat(int(op.setting("count")), initial, body)


def _is_of_two_greatest(op: rows.ReduceOp) -> bool:
    """Whether it is a second greatest element, or a maximum that is found along with one."""
    users = (use.operation for use in op.input.uses)
    return op.setting("kind") == "max" and any(
        isinstance(x, rows.ReduceOp) and (x.nth, x.length) == (2, op.length) for x in users
    )
