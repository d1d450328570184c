"""From a function of `rows` ops to a host function of launches, and its kernels."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import contextmanager, nullcontext

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, FileLineColLoc, MemRefType, StringAttr, TensorType, i32
from xdsl.ir import Operation, SSAValue
from xdsl.utils.hints import isa

from ..dialects import host, rows, sort
from ..dialects.diagnostics import op_error
from ..dialects.elements import FORMATS
from ..dialects.parts import Part
from ..dialects.rows.scalars import is_core
from ..dialects.tensor_ops import element_of, shape_of, spell
from ..passes.convert_sort_to_rows.routing import is_counted
from ..passes.ranks import is_native_rank
from ..passes.rows_fuse import split
from .formulas import listing, name_values
from .host import HostBuilder
from .planner import choose, origin_of, refusal
from .planning import Backend, Choice, Unsupported


def check_signature(backend: Backend, part: Part, entry: func.FuncOp) -> None:
    """Refuses a function whose arguments or results cannot lie in the device's memory."""
    elements, signature = (i32, *(each.type for each in backend.formats)), entry.function_type
    for what, types in (("has an argument of", signature.inputs), ("gives", signature.outputs)):
        for type in types:
            if not (
                isa(type, TensorType)
                and min(type.get_shape(), default=1) > 0
                and type.element_type in elements
            ):
                held = ", ".join(map(str, elements))
                raise op_error(
                    entry,
                    f"{what} {type}, which {part.target} cannot hold; it has tensors of {held}",
                )


class Conversion:
    """Hands each selection to its strategy, and each fused region to the row-wise lowering."""

    def __init__(self, backend: Backend, part: Part, entry: func.FuncOp) -> None:
        self.backend, self.part, self.entry = backend, part, entry
        self.elements = (i32, *(each.type for each in backend.formats))
        parameters = [
            (arg.name_hint or "x", MemRefType(element_of(arg), shape_of(arg))) for arg in entry.args
        ]
        self.host = HostBuilder(entry.sym_name.data, parameters, part)
        self.buffers: dict[SSAValue, SSAValue] = dict(
            zip(entry.args, self.host.arguments, strict=True)
        )
        self.plans: list[StringAttr] = []

    def run(self) -> list[Operation]:
        *body, end = self.entry.body.block.ops
        for op in body:
            self.check(op)
        if has_formulas := any(isinstance(op, rows.MapOp) for op in self.entry.walk()):
            name_values(self.entry)
        for op in body:
            selection = _selection_of(op)
            choice = selection and choose(self.backend, selection, self.part)
            self.plans += (plans := _plans(op, choice))
            for piece in self.pieces(op, choice):
                own = plans if _selection_of(piece) or not selection else []
                with self.described(piece, own) if has_formulas else nullcontext():
                    self.build(piece, choice, selection or piece)
        for value in end.operands:
            if isinstance((buffer := self.buffers[value]).owner, host.AllocOp | host.ViewOp):
                buffer.name_hint = value.name_hint or buffer.name_hint
        function = self.host.finish(*(self.buffers[value] for value in end.operands))
        function.attributes[host.PLANS] = ArrayAttr(self.plans)
        function.location = self.entry.location
        return [function, *self.host.kernels]

    def check(self, op: Operation) -> None:
        """Refuses what the passes before the conversion would have rewritten."""
        if not isinstance(op, sort.TensorOp):
            raise op_error(op, "cannot be lowered: only ops of sort and rows run on a device")
        if isinstance(op, rows.RowsOp) and not isinstance(op, rows.FusedOp | rows.ConstantOp):
            raise op_error(op, "must be in a rows.fused; run rows-fuse")
        limits = self.backend.counting_sort_limits(self.part)
        if isinstance(op, sort.DispatchOp) and is_counted(op, *limits):
            return
        rank = self.backend.native_rank
        for each in op.walk():
            if isinstance(each, rows.SelectionOp):
                is_native = each.element != i32 or each.name in self.backend.native_integers
                takes_lengths = any(x.takes_lengths for x in self.backend.strategies)
                if ("lengths" in each.named_operands() and not takes_lengths) or not is_native:
                    raise op_error(
                        each, "must rank whole rows of floats; run rows-expand-selections"
                    )
                if each.inner > 1 and not self.backend.across_rows:
                    raise refusal(each, self.part, "it selects along the last axis only")
            elif isinstance(each, sort.PlannedOp | sort.DispatchOp):
                raise op_error(each, "must be in the rows dialect; run convert-sort-to-rows")
            elif isinstance(each, rows.ReduceOp) and not is_native_rank(each, rank):
                raise op_error(each, "has a rank that the target lacks; run rows-expand-selections")
            elif isinstance(each, rows.SearchOp) and not self.backend.searches:
                raise op_error(each, "must be a scan on this target; run convert-sort-to-rows")
            elif not _is_core(each):
                raise op_error(
                    each, "is not in the core that targets build; run rows-expand-scalars"
                )
            elif (
                isinstance(each, rows.MapOp)
                and (element := element_of(each.result)) not in self.elements
            ):
                cause = f"it has no {element}" if element in FORMATS else "run rows-fuse-maps"
                raise refusal(each, self.part, cause)

    @contextmanager
    def described(self, op: Operation, plans: Sequence[StringAttr]) -> Generator[None]:
        """Tells the reader of the emitted source what an op's launches compute, if it has any."""
        lines = ["For each row:", *(f"  {line}" for line in listing([op]))]
        if isinstance(op, sort.ReshapeOp | sort.TransposeOp):
            types = op.operands[0].type, op.results[0].type
            lines = [f"{op.name} moves the elements of a {types[0]} into a {types[1]}."]
        elif isinstance(op, sort.DispatchOp):
            lines = ["The stable order of the ids, its inverse, and the count of each id."]
        comment, kernels = self.host.describe("\n".join(lines)), len(self.host.kernels)
        if plans:
            comment.attributes[host.PLANS] = ArrayAttr(plans)
        yield
        if len(self.host.kernels) == kernels:
            self.host.block.erase_op(comment)

    def build(self, op: Operation, choice: Choice | None, blamed: Operation) -> None:
        try:
            results = self.convert(op, choice if _selection_of(op) else None)
        except Unsupported as cause:
            raise refusal(blamed, self.part, str(cause)) from None
        pairs = zip(op.results, results, strict=True)
        self.buffers |= {result: buffer for result, buffer in pairs if buffer}
        self.locate(op)

    def pieces(self, op: Operation, choice: Choice | None) -> Sequence[Operation]:
        """The op, or the regions into which it falls if the plan cannot fuse all of it."""
        if not (choice and isinstance(op, rows.FusedOp)):
            return [op]
        before, after = self.backend.fusion(op, choice)
        if (before or not op.before_selection()) and (after or not op.after_selection()):
            return [op]
        return split(op, before, after)

    def convert(self, op: Operation, choice: Choice | None) -> Sequence[SSAValue | None]:
        operands = [self.buffers[operand] for operand in op.operands]
        self.pass_on_promise(op)
        match op:
            case rows.FusedOp():
                return self.backend.build_fused(self.host, op, choice, operands)
            case rows.SelectionOp():
                assert choice
                return choice.strategy.build(self.host, choice.problem, choice.plan, operands)
            case rows.ConstantOp():
                table = host.ConstantOp(op.bits, element_of(op.result), shape_of(op.result))
                return [self.host.add(table, op.result.name_hint or "table").result]
            case rows.AssumeNNaNOp():
                self.host.add(host.AssumeNNaNOp(operands[0]))
                return []
            case sort.DispatchOp():
                bins = int(op.setting("experts"))
                return self.backend.counting_sort(self.host, operands[0], bins)
            case sort.ReshapeOp():
                return [self.backend.reshape(self.host, operands[0], shape_of(op.result))]
            case _:
                return [self.backend.transpose(self.host, operands[0])]

    def pass_on_promise(self, op: Operation) -> None:
        """Has the interpreter check `nnan` on a selection's keys, if they lie in device memory."""
        selection = _selection_of(op)
        if selection and selection.setting("nnan") and selection.element in FORMATS:
            keys = selection.input
            if isinstance(op, rows.FusedOp):
                keys = dict(zip(op.arguments, op.inputs, strict=True)).get(keys)
            # What lies past a row's length may be NaN all the same.
            if keys and "lengths" not in selection.named_operands():
                self.host.add(host.AssumeNNaNOp(self.buffers[keys]))

    def locate(self, source: Operation) -> None:
        """What was just built reports its errors at the op that it came from."""
        for op in (*self.host.block.ops, *self.host.kernels):
            if not isinstance(op.location, FileLineColLoc):
                op.location = source.location


def _plans(op: Operation, choice: Choice | None) -> list[StringAttr]:
    """The plans of an op, for reports, as in `topk 8x999xf32 k=5: stream cores=8`."""
    texts: list[str] = []
    if choice and (selection := _selection_of(op)):
        entries = choice.entries()
        plan = " ".join([str(entries.pop("strategy")), *spell(entries)])
        texts.append(f"{origin_of(selection) or selection.describe()}: {plan}")
    if isinstance(op, sort.DispatchOp):
        texts.append(f"{op.describe()}: counting sort")
    for each in op.walk():
        if rows.ORIGIN in each.attributes and not isinstance(each, rows.SelectionOp):
            texts.append(f"{origin_of(each)}: row-wise")
    return [*map(StringAttr, texts)]


def _selection_of(op: Operation) -> rows.SelectionOp | None:
    if isinstance(op, rows.FusedOp):
        return op.selection
    return op if isinstance(op, rows.SelectionOp) else None


def _is_core(op: Operation) -> bool:
    match op:
        case rows.MapOp():
            return all(map(is_core, op.steps))
        case rows.ReduceOp():
            return op.setting("kind") == "sum" or bool(op.setting("nnan"))
        case _:
            return not isinstance(op, rows.IotaOp) or element_of(op.result) != i32
