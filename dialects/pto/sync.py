"""Synchronisation between the pipes of a core."""

from typing import Self

from xdsl.dialects.builtin import (
    IndexType,
    StringAttr,
)
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    opt_operand_def,
    opt_prop_def,
    prop_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from .chips import EVENTS
from .types import (
    require,
)


class Pipe(StrEnum):
    """The queues of a core, which run apart from each other."""

    S = "PIPE_S"
    V = "PIPE_V"
    MTE2 = "PIPE_MTE2"
    MTE3 = "PIPE_MTE3"
    ALL = "PIPE_ALL"


@irdl_attr_definition
class PipeAttr(EnumAttribute[Pipe]):
    """A queue of a core, as in `#pto.pipe<PIPE_V>`.

    `PIPE_S` is scalar, `PIPE_V` vector, `PIPE_MTE2` loads and `PIPE_MTE3` stores. `PIPE_ALL` is all
    of them, for a barrier.
    """

    name = "pto.pipe"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Pipe:
        with parser.in_angle_brackets():
            return parser.parse_str_enum(Pipe)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


def _pipe(name: StringAttr) -> Pipe:
    pipes = [pipe for pipe in Pipe if pipe != Pipe.ALL]
    require(name.data in pipes, f"a flag's pipe is one of {', '.join(pipes)}, not '{name.data}'")
    return Pipe(name.data)


class FlagOp(IRDLOperation):
    """One half of a handshake between two pipes of a core."""

    src_pipe = prop_def(StringAttr)
    dst_pipe = prop_def(StringAttr)
    event_id = opt_prop_def(StringAttr)
    event = opt_operand_def(IndexType)

    def __init__(self, source: Pipe, sink: Pipe, event: int | SSAValue) -> None:
        fixed = isinstance(event, int)
        super().__init__(
            operands=[None if fixed else event],
            properties={
                "src_pipe": StringAttr(source.value),
                "dst_pipe": StringAttr(sink.value),
                "event_id": StringAttr(f"EVENT_ID{event}") if fixed else None,
            },
        )

    @property
    def pipes(self) -> tuple[Pipe, Pipe]:
        return _pipe(self.src_pipe), _pipe(self.dst_pipe)

    @property
    def fixed_event(self) -> int | None:
        if self.event_id is None:
            return None
        name = self.event_id.data
        require(name in _EVENT_IDS, f"the event is EVENT_ID0 to EVENT_ID{EVENTS - 1}, not '{name}'")
        return _EVENT_IDS.index(name)

    def verify_(self) -> None:
        source, sink = self.pipes
        require(source != sink, f"a flag joins two pipes; order {source} with pto.barrier")
        require((self.fixed_event is None) != (self.event is None), "a flag has exactly one event")

    def print(self, printer: Printer) -> None:
        with printer.in_square_brackets():
            printer.print_string(f"{self.src_pipe}, {self.dst_pipe}, ")
            if self.event is None:
                printer.print_string(str(self.event_id))
            else:
                printer.print_ssa_value(self.event)
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {}
        with parser.in_square_brackets():
            for key in ("src_pipe", "dst_pipe"):
                properties[key] = StringAttr(parser.parse_str_literal())
                parser.parse_punctuation(",")
            if (event := parser.parse_optional_operand(IndexType())) is None:
                properties["event_id"] = StringAttr(parser.parse_str_literal())
        return cls.create(
            operands=[] if event is None else [event],
            properties=properties,
            attributes=parser.parse_optional_attr_dict(),
        )


_EVENT_IDS = [f"EVENT_ID{event}" for event in range(EVENTS)]


@irdl_op_definition
class SetFlagOp(FlagOp):
    """Raise a flag once the first pipe has finished all that it was given before: `set_flag`.

    1. The pipes differ.
    2. The event, a name or an `index`, is from 0 to 5. Ascend C reserves 6 and 7.
    3. A flag is one bit: each `set_flag` is taken by a `wait_flag` before the next one, and
       before the kernel ends. The audit checks this.

    ```mlir
    pto.set_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID0"]
    ```
    """

    name = "pto.set_flag"


@irdl_op_definition
class WaitFlagOp(FlagOp):
    """Hold the second pipe until the flag is up, then lower it: `wait_flag`.

    The constraints are those of `pto.set_flag`.

    ```mlir
    pto.wait_flag["PIPE_MTE2", "PIPE_V", "EVENT_ID0"]
    ```
    """

    name = "pto.wait_flag"


@irdl_op_definition
class BarrierOp(IRDLOperation):
    """Finish all that a pipe, or every pipe, was given before it takes more: `pipe_barrier`.

    Ops of one pipe may overlap, so two that depend on each other need a barrier between them.
    The exception is A5's vector pipe, which orders its ops itself and takes no barrier.

    ```mlir
    pto.barrier #pto.pipe<PIPE_V>
    ```
    """

    name = "pto.barrier"

    pipe = prop_def(PipeAttr)
    assembly_format = "qualified($pipe) attr-dict"

    def __init__(self, pipe: Pipe) -> None:
        super().__init__(properties={"pipe": PipeAttr(pipe)})
