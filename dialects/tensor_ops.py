"""What the ops of `sort` and `rows` share: settings, limits, type inference and one syntax."""

from __future__ import annotations

import difflib
import math
from collections.abc import Mapping, Sequence
from typing import ClassVar, Self, TypeVar

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    BoolAttr,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    TensorType,
    f64,
    i1,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import IRDLOperation, OptionalDef, irdl_op_definition, prop_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

MAX_WIDTH = 1 << 24
MAX_ELEMENTS = 1 << 28

Setting = bool | int | float | str
Shape = tuple[int, ...]

_KINDS: dict[type, str] = {
    bool: "true or false",
    int: "an integer",
    float: "a number",
    str: "a string",
}
_NOT_SETTINGS = ("plan", "named", "bits")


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


def to_dictionary(entries: Mapping[str, Setting]) -> DictionaryAttr:
    return DictionaryAttr({key: to_attribute(value) for key, value in entries.items()})


def spell(entries: Mapping[str, Setting]) -> list[str]:
    return [key if x is True else f"{key}={str(x).lower()}" for key, x in entries.items()]


def setting_def(default: Setting) -> Attribute:
    """A property with a default. A setting without one is an integer."""
    return prop_def(Attribute, default_value=to_attribute(default))


def tensor_type(value: SSAValue) -> TensorType[Attribute]:
    found = value.type
    if not isa(found, TensorType):
        raise VerifyException(f"(C1) takes and gives tensors, not {found}")
    return found


def shape_of(value: SSAValue) -> Shape:
    return tensor_type(value).get_shape()


def element_of(value: SSAValue) -> Attribute:
    return tensor_type(value).element_type


def require(holds: bool, message: str) -> None:
    if not holds:
        raise VerifyException(message)


def check_limits(type: TensorType[Attribute]) -> None:
    shape = type.get_shape()
    if DYNAMIC_INDEX in shape:
        raise VerifyException(f"(C1) dynamic shapes are not supported: {type}")
    if 0 in shape:
        raise VerifyException(f"(C1) takes no empty axis: {type}")
    size = math.prod(shape)
    require(size <= MAX_ELEMENTS, f"(C3) takes at most 2^28 elements, not {size}")


class TensorOp(IRDLOperation):
    """`operands, name = operand {settings} : operand types -> result types`."""

    SETTINGS: ClassVar[Mapping[str, Setting | None]]
    """Each setting's default, if it has one. `tensor_op` derives this from the properties."""
    OPTIONAL: ClassVar[Sequence[str]] = ()
    """The operands that may follow the others by name. The property `named` lists those given."""

    @classmethod
    def of(cls, *operands: SSAValue, **given: Setting | SSAValue | None) -> Self:
        """The op with its result types inferred. Keywords are settings and optional operands."""
        named = {name: x for name, x in given.items() if isinstance(x, SSAValue)}
        properties = {name: to_attribute(x) for name, x in given.items() if isinstance(x, Setting)}
        if order := sorted(named, key=[*cls.OPTIONAL, *named].index):
            properties["named"] = ArrayAttr(map(StringAttr, order))
            operands = (*operands, *(named[name] for name in order))
        probe = cls.create(operands=operands, properties=properties)
        try:
            probe.check_settings()
            types = probe.checked_result_types()
        finally:
            probe.drop_all_references()
        return cls.create(operands=operands, properties=properties, result_types=types)

    def setting(self, name: str) -> Setting:
        attribute, default = self.properties[name], self.SETTINGS[name]
        value, kind = from_attribute(attribute), int if default is None else type(default)
        if kind is float and type(value) is int:
            return float(value)
        if value is None or type(value) is not kind:
            raise VerifyException(f"'{name}' must be {_KINDS[kind]}, not {attribute}")
        return value

    def settings(self) -> dict[str, Setting]:
        """Every setting but the optional ones that are absent."""
        return {name: self.setting(name) for name in self.SETTINGS if name in self.properties}

    def changed_settings(self) -> dict[str, Setting]:
        return {name: x for name, x in self.settings().items() if x != self.SETTINGS[name]}

    def describe(self) -> str:
        """For example `topk 8x999xf32 k=5 stable lengths`."""
        operand = "x".join(map(str, (*self.shape, self.element)))
        words = [*spell(self.changed_settings()), *self.named_operands()]
        return " ".join([self.name.partition(".")[2], operand, *words])

    def named_operands(self) -> dict[str, SSAValue]:
        """The optional operands that are given."""
        listed = self.properties.get("named")
        names = [x.data for x in listed if isa(x, StringAttr)] if isa(listed, ArrayAttr) else []
        return dict(zip(names, self.operands[len(self.operands) - len(names) :], strict=False))

    def required_operands(self) -> Sequence[SSAValue]:
        return self.operands[: len(self.operands) - len(self.named_operands())]

    @property
    def shape(self) -> Shape:
        """The shape of the first operand."""
        return shape_of(self.operands[0])

    @property
    def element(self) -> Attribute:
        """The element type of the first operand."""
        return element_of(self.operands[0])

    def infer(self) -> Sequence[Attribute]:
        """Check the op's own constraints, and give the types that its results must have."""
        raise NotImplementedError

    def check_settings(self) -> None:
        definition = self.get_irdl_definition()
        known = definition.properties
        for name in (*self.properties, *self.attributes):
            if name not in known and "." not in name:
                close = difflib.get_close_matches(name, known, 1)
                hint = f"did you mean '{close[0]}'?" if close else f"it has {sorted(known)}"
                raise VerifyException(f"has no attribute '{name}'; {hint}")
        for name in self.SETTINGS.keys() - self.properties.keys():
            require(isinstance(known[name], OptionalDef), f"needs the attribute '{name}'")
        self.settings()
        given = list(self.named_operands())
        require(
            given == [name for name in self.OPTIONAL if name in given],
            f"takes the named operands {list(self.OPTIONAL)}, in that order, not {given}",
        )
        if self.OPTIONAL:
            needed, found = len(definition.operands) - 1, len(self.required_operands())
            count = f"{needed} operand{'s' * (needed > 1)}"
            require(found == needed, f"takes {count} without a name, not {found}")

    def checked_result_types(self) -> Sequence[Attribute]:
        for operand in self.operands:
            check_limits(tensor_type(operand))
        return self.infer()

    def verify(self, verify_nested_ops: bool = True) -> None:
        self.check_settings()  # This comes first, since its messages are plainer than xDSL's.
        super().verify(verify_nested_ops)

    def verify_(self) -> None:
        expected = tuple(self.checked_result_types())
        if expected != tuple(self.result_types):
            wanted, got = (", ".join(map(str, types)) for types in (expected, self.result_types))
            raise VerifyException(f"(C4) gives {wanted}, not {got}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names: list[StringAttr] = []

        def operand() -> UnresolvedOperand:
            if name := parser.parse_optional_identifier():
                parser.parse_punctuation("=")
                names.append(StringAttr(name))
            elif names:
                parser.raise_error("an operand without a name cannot follow one with a name")
            return parser.parse_unresolved_operand()

        operands = parser.parse_comma_separated_list(Parser.Delimiter.NONE, operand)
        op = cls.parse_signature(parser, operands)
        if names:
            op.properties["named"] = ArrayAttr(names)
        return op

    @classmethod
    def parse_signature(cls, parser: Parser, operands: Sequence[UnresolvedOperand]) -> Self:
        """Parse what follows the operands: the settings and the types."""
        start, none = parser.pos, Parser.Delimiter.NONE
        entries = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types: list[Attribute] = []
        results: list[Attribute] = []
        definition = cls.get_irdl_definition()
        if operands:
            types = parser.parse_comma_separated_list(none, parser.parse_type)
        if definition.results:
            if operands:
                parser.parse_punctuation("->")
            results = parser.parse_comma_separated_list(none, parser.parse_type)
        known = definition.properties
        return cls.create(
            operands=parser.resolve_operands(operands, types, start),
            result_types=results,
            properties={name: value for name, value in entries.items() if name in known},
            attributes={name: value for name, value in entries.items() if name not in known},
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" " if self.operands else "")
        printer.print_list(self.required_operands(), printer.print_ssa_value)
        for name, operand in self.named_operands().items():
            printer.print_string(f", {name} = ")
            printer.print_ssa_value(operand)
        self.print_signature(printer)

    def print_signature(self, printer: Printer) -> None:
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

        defined = self.get_irdl_definition().properties
        entries = {
            name: attribute
            for name, attribute in self.properties.items()
            if name not in ("named", "bits")
            and (name not in defined or attribute != defined[name].default_value)
        }
        if entries := entries | self.attributes:
            printer.print_string(" ")
            value(DictionaryAttr(entries))
        printer.print_string(" : ")
        printer.print_list(self.operand_types, printer.print_attribute)
        printer.print_string(" -> " if self.operands and self.results else "")
        printer.print_list(self.result_types, printer.print_attribute)


OpT = TypeVar("OpT", bound=TensorOp)


def tensor_op(cls: type[OpT]) -> type[OpT]:
    """`irdl_op_definition`, which also lists the op's settings."""
    op = irdl_op_definition(cls)
    op.SETTINGS = {
        name: None if each.default_value is None else from_attribute(each.default_value)
        for name, each in op.get_irdl_definition().properties.items()
        if name not in _NOT_SETTINGS
    }
    return op
