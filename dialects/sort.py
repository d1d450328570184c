"""The `sort` dialect: selection, sorting, routing and sampling on tensors.

Order is NumPy's: NaN of either sign is greatest, and −0 equals +0. Every op with an input to rank
takes `nnan = true`, the promise that the input holds no NaN, and `plan`, a dictionary that says
how to build its selection. Optional operands follow the others by name, and work on the last axis.
These constraints hold for all of the ops:

- (C1) The input has a static shape and no empty axis. It holds f32, bf16 or f16 or, for `topk`,
  `sort`, `argmax` and `argmin`, i32.
- (C2) `-rank <= dim < rank`.
- (C3) At most 2^24 elements lie along `dim`, and at most 2^28 in the tensor.
- (C4) The result types are those that the op states.
- (C14) An optional operand has the type that the op states, and `dim` is then the last axis.
- (C15) `key_bits = n` promises i32 keys from 0 to 2^n − 1, with `1 <= n <= 31`. Up to 30 bits take
  one selection, where the whole range takes several. Other keys come in an unspecified order.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr, TensorType, f32, i1, i32
from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import operand_def, opt_prop_def, prop_def, result_def, traits_def, var_operand_def
from xdsl.traits import Pure

from .elements import FORMATS
from .tensor_ops import (
    MAX_ELEMENTS,
    MAX_WIDTH,
    Shape,
    TensorOp,
    element_of,
    require,
    setting_def,
    shape_of,
    tensor_op,
)

MAX_EXPERTS = 1 << 16
"""The most experts that `sort.dispatch` counts."""


def operand_type(name: str, shape: Shape) -> TensorType[Attribute]:
    """The type that an optional operand must have, beside an input of `shape`."""
    element = i32 if name in ("ids", "lengths", "horizon", "row_k") else f32
    return TensorType(element, {"bias": shape[-1:], "ids": shape}.get(name, shape[:-1]))


class PlannedOp(TensorOp):
    """An op that works along one axis, and whose selection a `plan` can fix."""

    KEYS: ClassVar[Sequence[Attribute]] = tuple(FORMATS)

    input = operand_def()
    nnan = setting_def(False)
    plan = opt_prop_def(DictionaryAttr)

    traits = traits_def(Pure())

    @property
    def axis(self) -> int:
        """The axis that the op works along, counted from the front."""
        rank = len(self.shape)
        require(rank > 0, "(C2) needs an input of rank 1 or more")
        dim = int(self.settings().get("dim", -1))
        require(-rank <= dim < rank, f"(C2) dim must be in [{-rank}, {rank - 1}], not {dim}")
        return dim % rank

    @property
    def width(self) -> int:
        return self.shape[self.axis]

    @property
    def kept(self) -> int:
        """How many elements of a row the op selects."""
        k = int(self.settings().get("k", self.width))
        require(1 <= k <= self.width, f"(C5) k must be in [1, {self.width}], the width, not {k}")
        return k

    def along_axis(self, element: Attribute, *extent: int) -> TensorType[Attribute]:
        """The input's type with the axis resized to `extent`, or dropped."""
        axis = self.axis
        return TensorType(element, (*self.shape[:axis], *extent, *self.shape[axis + 1 :]))

    def checked_result_types(self) -> Sequence[Attribute]:
        *others, last = map(str, self.KEYS)
        keys = " or ".join(filter(None, [", ".join(others), last]))
        require(self.element in self.KEYS, f"(C1) takes {keys}, not {self.element}")
        types = super().checked_result_types()
        require(self.width <= MAX_WIDTH, f"(C3) takes a width of at most 2^24, not {self.width}")
        for name, operand in self.named_operands().items():
            require(self.axis == len(self.shape) - 1, f"(C14) '{name}' needs the last axis")
            wanted = operand_type(name, self.shape)
            require(operand.type == wanted, f"(C14) '{name}' must be {wanted}, not {operand.type}")
        if (bits := self.settings().get("key_bits")) is not None:
            require(self.element == i32, f"(C15) key_bits goes with i32 keys, not {self.element}")
            require(1 <= int(bits) <= 31, f"(C15) key_bits must be in [1, 31], not {bits}")
        if self.settings().get("total_order"):
            require(self.element != i32, "(C31) total_order goes with floats, not i32")
            require(not self.named_operands(), "(C31) total_order takes no optional operand")
        return types


class OrderingOp(PlannedOp):
    """An op that only compares its keys, which may therefore be integers."""

    KEYS: ClassVar = (*FORMATS, i32)

    key_bits = opt_prop_def(Attribute)


@tensor_op
class TopKOp(OrderingOp):
    """The `k` largest elements along `dim`, or the smallest, and their i32 indices.

    They come best first, or in any order with `sorted = false`. With `stable` the lower index wins
    a tie; without it any tied index will do. Indices are distinct and point at their values.

    With `lengths`, one i32 a row, only a row's first `length` elements count; the rest may hold
    anything, even under `nnan`. A length is clamped to the range from 0 to the width. The places
    left over get index −1 and the worst value of the type, and come last if `sorted`. With `ids`,
    i32 shaped as the input, those are returned in place of positions. Ties still go by position.

    With `total_order`, floats rank by IEEE 754's totalOrder, as in JAX's `top_k`: −NaN is below
    −inf, −0 is below +0, and only equal bits tie.

    - (C5) `1 <= k <= width`.
    - (C31) `total_order` takes floats, and no optional operand.

    ```mlir
    %v, %i = sort.topk %x {k = 5} : tensor<8x99xbf16> -> tensor<8x5xbf16>, tensor<8x5xi32>
    %w, %j = sort.topk %y, lengths = %n {k = 5}
      : tensor<8x99xf32>, tensor<8xi32> -> tensor<8x5xf32>, tensor<8x5xi32>
    ```
    """

    name = "sort.topk"
    OPTIONAL: ClassVar = ("lengths", "ids")

    input = operand_def()  # It is declared again because xDSL puts inherited operands last.
    optional = var_operand_def()
    named = opt_prop_def(ArrayAttr[StringAttr])
    k = prop_def(Attribute)
    dim = setting_def(-1)
    largest = setting_def(True)
    sorted = setting_def(True)
    stable = setting_def(False)
    total_order = setting_def(False)
    values = result_def()
    indices = result_def()

    def infer(self) -> Sequence[Attribute]:
        return self.along_axis(self.element, self.kept), self.along_axis(i32, self.kept)


@tensor_op
class SortOp(OrderingOp):
    """All elements along `dim` in ascending order, or descending, and their i32 indices.

    With `stable`, tied elements keep their order in either direction. `total_order` is as on
    `sort.topk`.

    - (C31) `total_order` takes floats.

    ```mlir
    %v, %i = sort.sort %x {stable = true} : tensor<8x99xf32> -> tensor<8x99xf32>, tensor<8x99xi32>
    ```
    """

    name = "sort.sort"

    dim = setting_def(-1)
    descending = setting_def(False)
    stable = setting_def(False)
    total_order = setting_def(False)
    values = result_def()
    indices = result_def()

    def infer(self) -> Sequence[Attribute]:
        return self.along_axis(self.element, self.width), self.along_axis(i32, self.width)


class ArgExtremeOp(OrderingOp):
    dim = setting_def(-1)
    index = result_def()

    def infer(self) -> Sequence[Attribute]:
        return (self.along_axis(i32),)


@tensor_op
class ArgMaxOp(ArgExtremeOp):
    """The index of the first NaN along `dim` or, if there is none, of the first maximum.

    ```mlir
    %i = sort.argmax %x : tensor<8x99xf32> -> tensor<8xi32>
    ```
    """

    name = "sort.argmax"


@tensor_op
class ArgMinOp(ArgExtremeOp):
    """The index of the first NaN along `dim` or, if there is none, of the first minimum.

    ```mlir
    %i = sort.argmin %x {dim = 0} : tensor<8x99xf32> -> tensor<99xi32>
    ```
    """

    name = "sort.argmin"


@tensor_op
class RouteOp(PlannedOp):
    """The f32 weights and i32 indices of the stable top-`k` logits of the last axis.

    A weight is the logit's score, its softmax over the whole row or its sigmoid. `normalize`
    divides it by the sum of the `k` chosen scores, and `scale` then multiplies it. A logit of −inf
    scores 0. Under softmax, the logits of +inf share a row's weight evenly. Where scores would be
    0/0, in a row that is wholly masked, they are 0.

    With `bias`, one f32 an expert, experts are chosen by score plus bias, computed in f32. The
    experts fall into `groups` equal, contiguous groups, and only those of the `kept_groups` best
    can be chosen. A group is as good as the sum of its two best biased scores or, without `bias`,
    as its best logit. Lower indices win all ties. A bias of NaN counts as −inf.

    The weights of a row that holds NaN are unspecified. With `bias` or groups its experts are too,
    but they are distinct and in range.

    - (C5) `1 <= k <= width`.
    - (C6) `scoring` is `"softmax"` or `"sigmoid"`.
    - (C16) `groups` divides the width, `1 <= kept_groups <= groups`, and the kept groups hold at
      least `k` experts.
    - (C17) `scale` is finite in f32.

    ```mlir
    %w, %e = sort.route %x {k = 2} : tensor<99x8xbf16> -> tensor<99x2xf32>, tensor<99x2xi32>
    %u, %f = sort.route %y, bias = %b {k = 8, scoring = "sigmoid", groups = 8, kept_groups = 4}
      : tensor<9x256xf32>, tensor<256xf32> -> tensor<9x8xf32>, tensor<9x8xi32>
    ```
    """

    name = "sort.route"
    OPTIONAL: ClassVar = ("bias",)

    input = operand_def()  # It is declared again because xDSL puts inherited operands last.
    optional = var_operand_def()
    named = opt_prop_def(ArrayAttr[StringAttr])
    k = prop_def(Attribute)
    scoring = setting_def("softmax")
    normalize = setting_def(True)
    groups = setting_def(1)
    kept_groups = opt_prop_def(Attribute)
    scale = setting_def(1.0)
    weights = result_def()
    indices = result_def()

    @property
    def grouping(self) -> tuple[int, int]:
        """How many groups there are, and how many of them are kept."""
        groups = int(self.setting("groups"))
        return groups, int(self.settings().get("kept_groups", groups))

    def infer(self) -> Sequence[Attribute]:
        scoring, scale, k = self.setting("scoring"), float(self.setting("scale")), self.kept
        require(
            scoring in ("softmax", "sigmoid"),
            f'(C6) scoring must be "softmax" or "sigmoid", not "{scoring}"',
        )
        groups, kept = self.grouping
        require(
            groups >= 1 and self.width % groups == 0,
            f"(C16) groups must divide the {self.width} experts, and {groups} does not",
        )
        require(1 <= kept <= groups, f"(C16) kept_groups must be in [1, {groups}], not {kept}")
        eligible = kept * self.width // groups
        require(k <= eligible, f"(C16) the kept groups hold {eligible} experts, fewer than k = {k}")
        require(abs(scale) <= FORMATS[f32].largest, f"(C17) scale must be finite, not {scale}")
        return self.along_axis(f32, k), self.along_axis(i32, k)


@tensor_op
class ExpertWeightOp(PlannedOp):
    """The weight that `sort.route` gave to `expert` in each row, or 0 if it was not chosen.

    - (C7) The operands are f32 weights and i32 indices of one shape.
    - (C8) `0 <= expert < 2^24`.

    ```mlir
    %r = sort.expert_weight %w, %e {expert = 0} : tensor<9x2xf32>, tensor<9x2xi32> -> tensor<9xf32>
    ```
    """

    name = "sort.expert_weight"

    input = operand_def()  # It is declared again because xDSL puts inherited operands last.
    indices = operand_def()
    expert = prop_def(Attribute)
    weight = result_def()

    def infer(self) -> Sequence[Attribute]:
        require(
            self.element == f32 and self.indices.type == TensorType(i32, self.shape),
            f"(C7) takes f32 weights and i32 indices of one shape, "
            f"not {self.input.type} and {self.indices.type}",
        )
        expert = int(self.setting("expert"))
        require(0 <= expert < MAX_WIDTH, f"(C8) expert must be in [0, 2^24), not {expert}")
        return (self.along_axis(f32),)


@tensor_op
class SampleOp(PlannedOp):
    """One token from each row of logits, given one draw in [0, 1) for each row.

    Take the softmax of the stable top-`k` logits over `temperature`. Drop what is less likely than
    `min_p` times the likeliest, and renormalise. Keep the shortest prefix whose sum comes within
    2^-20 of `p`, and renormalise. The token is the first whose running sum exceeds the draw.
    Temperature 0 gives the first maximum. Without `k` the whole row takes part, and the running sum
    over the kept tokens goes in index order.

    A logit of −inf is never drawn, except that a wholly masked row gives token 0. Logits of +inf
    are equally likely. A row that holds NaN gives one of its top `k`.

    `ids`, i32 shaped as the input, are returned in place of positions. `row_k` (i32), `row_p`,
    `row_temperature` and `row_min_p` (f32) each replace their attribute, row by row. A value out
    of range has this meaning:

    | Operand | Too small | Too large | NaN |
    |---|---|---|---|
    | `row_k` | `k` | `k` | |
    | `row_p` | The first maximum | 1 | 1 |
    | `row_temperature` | 0 | Infinity is the largest f32 | 0 |
    | `row_min_p` | 0 | 1 | 0 |
    | the draw | 0 | Just under 1 | 0 |

    - (C5) `1 <= k <= width`, and `row_k` needs `k`.
    - (C9) `0 < p <= 1`, and `0 <= min_p <= 1`.
    - (C10) `temperature` is finite and not negative.
    - (C11) The draws are f32, with the input's shape less its last axis.

    ```mlir
    %t = sort.sample %x, %u {k = 50, p = 0.9} : tensor<8x999xf32>, tensor<8xf32> -> tensor<8xi32>
    %s = sort.sample %x, %u, row_k = %k {k = 64}
      : tensor<8x999xf32>, tensor<8xf32>, tensor<8xi32> -> tensor<8xi32>
    ```
    """

    name = "sort.sample"
    OPTIONAL: ClassVar = ("ids", "row_k", "row_p", "row_temperature", "row_min_p")

    input = operand_def()  # It is declared again because xDSL puts inherited operands last.
    draws = operand_def()
    optional = var_operand_def()
    named = opt_prop_def(ArrayAttr[StringAttr])
    k = opt_prop_def(Attribute)
    p = setting_def(1.0)
    temperature = setting_def(1.0)
    min_p = setting_def(0.0)
    token = result_def()

    def infer(self) -> Sequence[Attribute]:
        p, temperature, min_p = (float(self.setting(x)) for x in ("p", "temperature", "min_p"))
        _ = self.kept
        require(
            self.k is not None or "row_k" not in self.named_operands(),
            "(C5) row_k needs the attribute 'k', its greatest value",
        )
        require(0 < p <= 1, f"(C9) p must be in (0, 1], not {p}")
        require(0 <= min_p <= 1, f"(C9) min_p must be in [0, 1], not {min_p}")
        require(
            0 <= temperature < math.inf,
            f"(C10) temperature must be finite and not negative, not {temperature}",
        )
        draws = self.along_axis(f32)
        require(self.draws.type == draws, f"(C11) draws must be {draws}, not {self.draws.type}")
        return (self.along_axis(i32),)


@tensor_op
class DispatchOp(TensorOp):
    """Group tokens by expert: the stable argsort of the flattened ids, its inverse, and the counts.

    An id outside 0 … `experts` − 1, such as the −1 of a padded token, is counted for no expert and
    is placed after all the others.

    - (C18) The ids are i32, at most 2^24 of them, and `1 <= experts <= 2^16`. The number of ids
      times `experts` is at most 2^28.

    ```mlir
    %order, %inverse, %counts = sort.dispatch %e {experts = 8}
      : tensor<9x2xi32> -> tensor<18xi32>, tensor<18xi32>, tensor<8xi32>
    ```
    """

    name = "sort.dispatch"

    input = operand_def()
    experts = prop_def(Attribute)
    plan = opt_prop_def(DictionaryAttr)
    order = result_def()
    inverse = result_def()
    counts = result_def()

    traits = traits_def(Pure())

    def infer(self) -> Sequence[Attribute]:
        count, experts = math.prod(self.shape), int(self.setting("experts"))
        require(self.element == i32, f"(C18) takes i32 expert ids, not {self.element}")
        require(count <= MAX_WIDTH, f"(C18) takes at most 2^24 ids, not {count}")
        require(1 <= experts <= MAX_EXPERTS, f"(C18) experts must be in [1, 2^16], not {experts}")
        require(
            count * experts <= MAX_ELEMENTS,
            f"(C18) ids times experts must be at most 2^28, not {count} × {experts}",
        )
        return TensorType(i32, (count,)), TensorType(i32, (count,)), TensorType(i32, (experts,))


@tensor_op
class ReshapeOp(TensorOp):
    """The same elements, in row-major order, under another shape.

    - (C12) The element type and the number of elements stay as they are.

    ```mlir
    %r = sort.reshape %x : tensor<2x4x99xf32> -> tensor<8x99xf32>
    ```
    """

    name = "sort.reshape"

    input = operand_def()
    result = result_def()

    traits = traits_def(Pure())

    @classmethod
    def to(cls, value: SSAValue, shape: Shape) -> Self:
        return cls.create(operands=[value], result_types=[TensorType(element_of(value), shape)])

    def infer(self) -> Sequence[Attribute]:
        shape = shape_of(self.result)
        require(
            math.prod(shape) == math.prod(self.shape) and all(size > 0 for size in shape),
            f"(C12) cannot give {self.input.type} the shape of {self.result.type}",
        )
        return (TensorType(self.element, shape),)


@tensor_op
class TransposeOp(TensorOp):
    """Swap the last two axes.

    - (C13) The input has rank 3, and holds f32, bf16, f16, i32 or i1.

    ```mlir
    %t = sort.transpose %x : tensor<3x99x5xf32> -> tensor<3x5x99xf32>
    ```
    """

    name = "sort.transpose"

    input = operand_def()
    result = result_def()

    traits = traits_def(Pure())

    def infer(self) -> Sequence[Attribute]:
        require(
            len(self.shape) == 3 and self.element in (*FORMATS, i32, i1),
            f"(C13) takes rank 3 of f32, bf16, f16, i32 or i1, not {self.input.type}",
        )
        batch, rows, columns = self.shape
        return (TensorType(self.element, (batch, columns, rows)),)


Sort = Dialect(
    "sort",
    [
        TopKOp,
        SortOp,
        ArgMaxOp,
        ArgMinOp,
        RouteOp,
        ExpertWeightOp,
        SampleOp,
        DispatchOp,
        ReshapeOp,
        TransposeOp,
    ],
)
