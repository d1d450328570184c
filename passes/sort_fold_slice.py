from __future__ import annotations

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import I64, DenseArrayBase, ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.utils.hints import isa

from ..dialects import sort
from ..dialects.diagnostics import op_error
from ..dialects.tensor_ops import element_of, shape_of, to_attribute


@dataclass(frozen=True)
class SortFoldSlicePass(ModulePass):
    """Turn a leading `tensor.extract_slice` of a sort, or of a sorted top-k, into a top-k.

    Slices of the same length share one top-k. Any other slice is refused.
    """

    name = "sort-fold-slice"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        made: dict[tuple[Operation, int], sort.TopKOp] = {}
        for each in list(op.walk()):
            # By name, so that the tensor dialect loads only for a module that uses it.
            if each.name != "tensor.extract_slice":
                continue
            source, k = _leading_slice(each)
            if (source, k) not in made:
                made[source, k] = _shortened(source, k)
                Rewriter.insert_op(made[source, k], InsertPoint.before(source))
            position = source.results.index(each.operands[0])
            Rewriter.replace_op(each, [], [made[source, k].results[position]])
        for source in dict.fromkeys(source for source, _ in made):
            if all(result.first_use is None for result in source.results):
                Rewriter.erase_op(source)


def _leading_slice(op: Operation) -> tuple[sort.SortOp | sort.TopKOp, int]:
    """The op whose first `k` results the slice takes, and `k`."""

    def static(name: str) -> tuple[int, ...]:
        found = op.properties[f"static_{name}"]
        assert isa(found, DenseArrayBase[I64])
        return found.get_values()

    source = op.operands[0].owner
    if isinstance(source, sort.SortOp | sort.TopKOp) and source.settings().get("sorted", True):
        sizes, rank = static("sizes"), len(source.shape)
        k = sizes[source.axis] if len(sizes) == rank else 0
        expected = source.along_axis(element_of(op.operands[0]), max(k, 0))
        if (
            1 <= k <= source.kept
            and (static("offsets"), static("strides")) == ((0,) * rank, (1,) * rank)
            and (sizes, op.results[0].type) == (expected.get_shape(), expected)
        ):
            return source, k
    raise op_error(op, "is supported only as a leading slice of a sort, along the sorted axis")


def _shortened(source: sort.SortOp | sort.TopKOp, k: int) -> sort.TopKOp:
    settings = source.settings()
    if isinstance(source, sort.SortOp):
        settings["largest"] = settings.pop("descending")
    # Slices of different lengths must agree with one another, and with the whole, on ties.
    users = [use.operation for result in source.results for use in result.uses]
    shapes = {shape_of(user.results[0]) if user.results else () for user in users}
    if len(shapes) > 1 or any(user.name != "tensor.extract_slice" for user in users):
        settings["stable"] = True
        source.stable = to_attribute(True)
    topk = sort.TopKOp.of(source.input, **source.named_operands(), **{**settings, "k": k})
    topk.location = source.location
    for old, new in zip(source.results, topk.results, strict=True):
        new.name_hint = old.name_hint
    return topk
