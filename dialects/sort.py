"""The `sort` dialect: selection, sorting, routing and sampling on tensors.

Order is NumPy's: NaN of either sign is greatest, and −0 equals +0. Every op with an input to rank
takes `nnan = true`, the promise that the input holds no NaN, and `plan`, a dictionary that says
how to build it. These constraints hold for all of them:

- (C1) The input is a tensor of f32, bf16 or f16, with a static shape and no empty axis.
- (C2) `-rank <= dim < rank`.
- (C3) At most 2^24 elements lie along `dim`, and at most 2^28 in the tensor.
- (C4) The result types are those that the op states.
"""

from __future__ import annotations

import difflib
import math
from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    BoolAttr,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    TensorType,
    f32,
    f64,
    i1,
    i32,
    i64,
)
from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from .elements import FORMATS

MAX_WIDTH = 1 << 24
MAX_ELEMENTS = 1 << 28

Setting = bool | int | float | str
Shape = tuple[int, ...]


def to_attribute(value: Setting) -> Attribute:
    match value:
        case bool():
            return BoolAttr.from_bool(value)
        case int():
            return IntegerAttr(value, i64)
        case float():
            return FloatAttr(value, f64)
        case str():
            return StringAttr(value)


def from_attribute(attribute: Attribute) -> Setting | None:
    """The Python value of a scalar attribute, or None for any other attribute."""
    if isa(attribute, IntegerAttr):
        value = attribute.value.data
        return bool(value) if attribute.type == i1 else value
    if isa(attribute, FloatAttr):
        return attribute.value.data
    return attribute.data if isinstance(attribute, StringAttr) else None


def tensor_type(value: SSAValue) -> TensorType[Attribute]:
    found = value.type
    if not isa(found, TensorType[Attribute]):
        raise VerifyException(f"(C1) takes and gives tensors, not {found}")
    return found


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise VerifyException(message)


_KINDS: dict[type, str] = {
    bool: "true or false",
    int: "an integer",
    float: "a number",
    str: "a string",
}


class TensorOp(IRDLOperation):
    """An op of this dialect: `operands {settings} : operand types -> result types`."""

    SETTINGS: ClassVar[Mapping[str, Setting | type[int]]] = {}
    """Each setting's default, or its type if it must be given."""

    traits = traits_def(Pure())

    @classmethod
    def of(cls, *operands: SSAValue, **settings: Setting) -> Self:
        """The op on `operands`, with its result types inferred and its defaults left out."""
        properties = {
            name: to_attribute(value)
            for name, value in settings.items()
            if value != cls.SETTINGS.get(name)
        }
        probe = cls.create(operands=operands, properties=properties)
        try:
            types = probe.checked_result_types()
        finally:
            probe.drop_all_references()
        return cls.create(operands=operands, properties=properties, result_types=types)

    def setting(self, name: str) -> Setting:
        default = self.SETTINGS[name]
        kind = default if isinstance(default, type) else type(default)
        if (attribute := self.properties.get(name)) is None:
            if isinstance(default, type):
                raise VerifyException(f"needs the attribute '{name}'")
            return default
        value = from_attribute(attribute)
        if kind is float and type(value) is int:
            return float(value)
        if value is None or type(value) is not kind:
            raise VerifyException(f"'{name}' must be {_KINDS[kind]}, not {attribute}")
        return value

    def settings(self) -> dict[str, Setting]:
        return {name: self.setting(name) for name in self.SETTINGS}

    @property
    def shape(self) -> Shape:
        """The shape of the first operand."""
        return tensor_type(self.operands[0]).get_shape()

    @property
    def element(self) -> Attribute:
        """The element type of the first operand."""
        return tensor_type(self.operands[0]).element_type

    def infer(self) -> Sequence[Attribute]:
        """Check the op's own constraints, and give the types that its results must have."""
        raise NotImplementedError

    def checked_result_types(self) -> Sequence[Attribute]:
        known = self.get_irdl_definition().properties
        for name in (*self.properties, *self.attributes):
            if name not in known and "." not in name:
                close = difflib.get_close_matches(name, known, 1)
                hint = f"did you mean '{close[0]}'?" if close else f"it has {sorted(known)}"
                raise VerifyException(f"has no attribute '{name}'; {hint}")
        for operand in self.operands:
            found = tensor_type(operand)
            shape = found.get_shape()
            _require(DYNAMIC_INDEX not in shape, f"(C1) dynamic shapes are not supported: {found}")
            _require(0 not in shape, f"(C1) takes no empty axis: {found}")
            size = math.prod(shape)
            _require(size <= MAX_ELEMENTS, f"(C3) takes at most 2^28 elements, not {size}")
        self.settings()
        return self.infer()

    def verify_(self) -> None:
        expected = tuple(self.checked_result_types())
        if expected != tuple(self.result_types):
            wanted, got = (", ".join(map(str, types)) for types in (expected, self.result_types))
            raise VerifyException(f"(C4) gives {wanted}, not {got}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start, none = parser.pos, Parser.Delimiter.NONE
        names = parser.parse_comma_separated_list(none, parser.parse_unresolved_operand)
        entries = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(none, parser.parse_type)
        parser.parse_punctuation("->")
        results = parser.parse_comma_separated_list(none, parser.parse_type)
        known = cls.get_irdl_definition().properties
        return cls.create(
            operands=parser.resolve_operands(names, types, start),
            result_types=results,
            properties={name: value for name, value in entries.items() if name in known},
            attributes={name: value for name, value in entries.items() if name not in known},
        )

    def print(self, printer: Printer) -> None:
        def entry(item: tuple[str, Attribute]) -> None:
            printer.print_identifier_or_string_literal(item[0])
            printer.print_string(" = ")
            value(item[1])

        def value(attribute: Attribute) -> None:
            if isa(attribute, IntegerAttr) and attribute.type == i64:
                printer.print_string(str(attribute.value.data))
            elif isinstance(attribute, DictionaryAttr):
                with printer.in_braces():
                    printer.print_list(attribute.data.items(), entry)
            else:
                printer.print_attribute(attribute)

        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_ssa_value)
        if entries := self.properties | self.attributes:
            printer.print_string(" ")
            value(DictionaryAttr(entries))
        printer.print_string(" : ")
        printer.print_list(self.operand_types, printer.print_attribute)
        printer.print_string(" -> ")
        printer.print_list(self.result_types, printer.print_attribute)


class PlannedOp(TensorOp):
    """An op that a target builds by one of its strategies."""

    input = operand_def()
    nnan = opt_prop_def(Attribute)
    plan = opt_prop_def(DictionaryAttr)

    @property
    def axis(self) -> int:
        """The axis that the op works along, counted from the front."""
        rank = len(self.shape)
        _require(rank > 0, "(C2) needs an input of rank 1 or more")
        dim = int(self.setting("dim")) if "dim" in self.SETTINGS else -1
        _require(-rank <= dim < rank, f"(C2) dim must be in [{-rank}, {rank - 1}], not {dim}")
        return dim % rank

    @property
    def width(self) -> int:
        return self.shape[self.axis]

    @property
    def kept(self) -> int:
        """How many elements of a row the op selects."""
        if "k" not in self.SETTINGS:
            return self.width
        k = int(self.setting("k"))
        _require(1 <= k <= self.width, f"(C5) k must be in [1, {self.width}], the width, not {k}")
        return k

    def along_axis(self, element: Attribute, *extent: int) -> TensorType[Attribute]:
        """The input's type with the axis resized to `extent`, or dropped."""
        axis = self.axis
        return TensorType(element, (*self.shape[:axis], *extent, *self.shape[axis + 1 :]))

    def checked_result_types(self) -> Sequence[Attribute]:
        _require(
            self.element in FORMATS,
            f"(C1) takes f32, bf16 or f16, not {self.element}; integer keys are not supported",
        )
        types = super().checked_result_types()
        _require(self.width <= MAX_WIDTH, f"(C3) takes a width of at most 2^24, not {self.width}")
        return types


@irdl_op_definition
class TopKOp(PlannedOp):
    """The `k` largest elements along `dim`, or the smallest, and their i32 indices.

    They come best first, or in any order with `sorted = false`. With `stable` the lower index wins
    a tie; without it any tied index will do. Indices are distinct and point at their values.

    - (C5) `1 <= k <= width`.

    ```mlir
    %v, %i = sort.topk %x {k = 5} : tensor<8x99xbf16> -> tensor<8x5xbf16>, tensor<8x5xi32>
    ```
    """

    name = "sort.topk"
    SETTINGS: ClassVar = {
        "k": int,
        "dim": -1,
        "largest": True,
        "sorted": True,
        "stable": False,
        "nnan": False,
    }

    k = opt_prop_def(Attribute)
    dim = opt_prop_def(Attribute)
    largest = opt_prop_def(Attribute)
    sorted = opt_prop_def(Attribute)
    stable = opt_prop_def(Attribute)
    values = result_def()
    indices = result_def()

    def infer(self) -> Sequence[Attribute]:
        return self.along_axis(self.element, self.kept), self.along_axis(i32, self.kept)


@irdl_op_definition
class SortOp(PlannedOp):
    """All elements along `dim` in ascending order, or descending, and their i32 indices.

    With `stable`, tied elements keep their order in either direction.

    ```mlir
    %v, %i = sort.sort %x {stable = true} : tensor<8x99xf32> -> tensor<8x99xf32>, tensor<8x99xi32>
    ```
    """

    name = "sort.sort"
    SETTINGS: ClassVar = {"dim": -1, "descending": False, "stable": False, "nnan": False}

    dim = opt_prop_def(Attribute)
    descending = opt_prop_def(Attribute)
    stable = opt_prop_def(Attribute)
    values = result_def()
    indices = result_def()

    def infer(self) -> Sequence[Attribute]:
        return self.along_axis(self.element, self.width), self.along_axis(i32, self.width)


class ArgExtremeOp(PlannedOp):
    SETTINGS: ClassVar = {"dim": -1, "nnan": False}

    dim = opt_prop_def(Attribute)
    index = result_def()

    def infer(self) -> Sequence[Attribute]:
        return (self.along_axis(i32),)


@irdl_op_definition
class ArgMaxOp(ArgExtremeOp):
    """The index of the first NaN along `dim` or, if there is none, of the first maximum.

    ```mlir
    %i = sort.argmax %x : tensor<8x99xf32> -> tensor<8xi32>
    ```
    """

    name = "sort.argmax"


@irdl_op_definition
class ArgMinOp(ArgExtremeOp):
    """The index of the first NaN along `dim` or, if there is none, of the first minimum.

    ```mlir
    %i = sort.argmin %x {dim = 0} : tensor<8x99xf32> -> tensor<99xi32>
    ```
    """

    name = "sort.argmin"


@irdl_op_definition
class RouteOp(PlannedOp):
    """The f32 weights and i32 indices of the stable top-`k` logits of the last axis.

    A weight is the logit's score, its softmax over the whole row or its sigmoid. `normalize`
    divides it by the sum of the `k` chosen scores. A logit of −inf scores 0. Under softmax, the
    logits of +inf share a row's weight evenly. Where scores would be 0/0, in a row that is wholly
    masked, they are 0. The weights of a row that holds NaN are unspecified; its indices are not.

    - (C5) `1 <= k <= width`.
    - (C6) `scoring` is `"softmax"` or `"sigmoid"`.

    ```mlir
    %w, %e = sort.route %x {k = 2} : tensor<99x8xbf16> -> tensor<99x2xf32>, tensor<99x2xi32>
    ```
    """

    name = "sort.route"
    SETTINGS: ClassVar = {"k": int, "scoring": "softmax", "normalize": True, "nnan": False}

    k = opt_prop_def(Attribute)
    scoring = opt_prop_def(Attribute)
    normalize = opt_prop_def(Attribute)
    weights = result_def()
    indices = result_def()

    def infer(self) -> Sequence[Attribute]:
        scoring = self.setting("scoring")
        _require(
            scoring in ("softmax", "sigmoid"),
            f'(C6) scoring must be "softmax" or "sigmoid", not "{scoring}"',
        )
        return self.along_axis(f32, self.kept), self.along_axis(i32, self.kept)


@irdl_op_definition
class ExpertWeightOp(PlannedOp):
    """The weight that `sort.route` gave to `expert` in each row, or 0 if it was not chosen.

    - (C7) The operands are f32 weights and i32 indices of one shape.
    - (C8) `0 <= expert < 2^24`.

    ```mlir
    %r = sort.expert_weight %w, %e {expert = 0} : tensor<9x2xf32>, tensor<9x2xi32> -> tensor<9xf32>
    ```
    """

    name = "sort.expert_weight"
    SETTINGS: ClassVar = {"expert": int, "nnan": False}

    input = operand_def()  # again, because xDSL puts inherited operands last
    indices = operand_def()
    expert = opt_prop_def(Attribute)
    weight = result_def()

    def infer(self) -> Sequence[Attribute]:
        _require(
            self.element == f32 and self.indices.type == TensorType(i32, self.shape),
            f"(C7) takes f32 weights and i32 indices of one shape, "
            f"not {self.input.type} and {self.indices.type}",
        )
        expert = int(self.setting("expert"))
        _require(0 <= expert < MAX_WIDTH, f"(C8) expert must be in [0, 2^24), not {expert}")
        return (self.along_axis(f32),)


@irdl_op_definition
class SampleOp(PlannedOp):
    """One token from each row of logits, given one draw in [0, 1) for each row.

    Take the softmax of the stable top-`k` logits over `temperature`, keep the shortest prefix whose
    sum reaches `p`, and renormalise it. The token is the first whose running sum exceeds the draw.
    A logit of −inf is never drawn, except that a wholly masked row gives token 0. Logits of +inf
    are equally likely. A row that holds NaN gives one of its top `k`.

    - (C5) `1 <= k <= width`.
    - (C9) `0 < p <= 1`.
    - (C10) `temperature` is positive and finite.
    - (C11) The draws are f32, with the input's shape less its last axis.

    ```mlir
    %t = sort.sample %x, %u {k = 50, p = 0.9} : tensor<8x999xf32>, tensor<8xf32> -> tensor<8xi32>
    ```
    """

    name = "sort.sample"
    SETTINGS: ClassVar = {"k": int, "p": 1.0, "temperature": 1.0, "nnan": False}

    input = operand_def()  # again, because xDSL puts inherited operands last
    draws = operand_def()
    k = opt_prop_def(Attribute)
    p = opt_prop_def(Attribute)
    temperature = opt_prop_def(Attribute)
    token = result_def()

    def infer(self) -> Sequence[Attribute]:
        p, temperature = float(self.setting("p")), float(self.setting("temperature"))
        _ = self.kept
        _require(0 < p <= 1, f"(C9) p must be in (0, 1], not {p}")
        _require(
            0 < temperature < math.inf,
            f"(C10) temperature must be positive and finite, not {temperature}",
        )
        draws = self.along_axis(f32)
        _require(self.draws.type == draws, f"(C11) draws must be {draws}, not {self.draws.type}")
        return (self.along_axis(i32),)


@irdl_op_definition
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

    @classmethod
    def to(cls, value: SSAValue, shape: Shape) -> Self:
        result = TensorType(tensor_type(value).element_type, shape)
        return cls.create(operands=[value], result_types=[result])

    def infer(self) -> Sequence[Attribute]:
        shape = tensor_type(self.result).get_shape()
        _require(
            math.prod(shape) == math.prod(self.shape) and all(size > 0 for size in shape),
            f"(C12) cannot give {self.input.type} the shape of {self.result.type}",
        )
        return (TensorType(self.element, shape),)


@irdl_op_definition
class TransposeOp(TensorOp):
    """Swap the last two axes.

    - (C13) The input has rank 3, and holds f32, bf16, f16 or i32.

    ```mlir
    %t = sort.transpose %x : tensor<3x99x5xf32> -> tensor<3x5x99xf32>
    ```
    """

    name = "sort.transpose"

    input = operand_def()
    result = result_def()

    def infer(self) -> Sequence[Attribute]:
        _require(
            len(self.shape) == 3 and (self.element in FORMATS or self.element == i32),
            f"(C13) takes rank 3 of f32, bf16, f16 or i32, not {self.input.type}",
        )
        batch, rows, columns = self.shape
        return (TensorType(self.element, (batch, columns, rows)),)


Sort = Dialect(
    "sort",
    [TopKOp, SortOp, ArgMaxOp, ArgMinOp, RouteOp, ExpertWeightOp, SampleOp, ReshapeOp, TransposeOp],
)
