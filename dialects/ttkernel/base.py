"""What the `ttkernel` ops share: their types, their call syntax and their checks."""

from collections.abc import Collection, Mapping, Sequence
from enum import Flag, auto
from typing import ClassVar, Self

from xdsl.dialects import arith
from xdsl.dialects.builtin import BoolAttr, IndexType, IntegerAttr, StringAttr, i1, i64
from xdsl.ir import Attribute, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import InferenceContext, IRDLOperation, irdl_attr_definition, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException


@irdl_attr_definition
class CBType(ParametrizedAttribute, TypeAttribute):
    """The identifier of a circular buffer."""

    name = "ttkernel.cb"


@irdl_attr_definition
class SemaphoreType(ParametrizedAttribute, TypeAttribute):
    """The identifier of a semaphore; `get_semaphore` gives its address."""

    name = "ttkernel.semaphore"


@irdl_attr_definition
class NocAddrType(ParametrizedAttribute, TypeAttribute):
    """An address on the NoC: in DRAM, in one core's L1, or in the L1 of a rectangle of cores."""

    name = "ttkernel.noc_addr"


INDEX = IndexType()
CB = CBType()
SEMAPHORE = SemaphoreType()
NOC_ADDR = NocAddrType()

Setting = bool | int | str
"""The value of a template argument, or of a field of a descriptor."""


class Thread(Flag):
    """The five threads of a core. One compute kernel runs on the last three."""

    READER = auto()
    WRITER = auto()
    UNPACK = auto()
    MATH = auto()
    PACK = auto()
    DATA_MOVEMENT = READER | WRITER
    COMPUTE = UNPACK | MATH | PACK
    ANY = DATA_MOVEMENT | COMPUTE


def flag_def() -> BoolAttr:
    """A boolean property that is false unless given."""
    return prop_def(BoolAttr, default_value=BoolAttr.from_bool(False))


def constant_of(value: SSAValue) -> int | None:
    """The integer that `value` is, if an `arith.constant` defines it."""
    match value.owner:
        case arith.ConstantOp(value=IntegerAttr() as attr):
            return attr.value.data
        case _:
            return None


def to_attributes(settings: Mapping[str, Setting]) -> dict[str, Attribute]:
    return {
        key: StringAttr(str(value))
        if isinstance(value, str)
        else IntegerAttr(int(value), i1 if isinstance(value, bool) else i64)
        for key, value in settings.items()
    }


def _describe(allowed: Collection[int] | Collection[str]) -> str:
    if isinstance(allowed, range):
        return f"from {allowed.start} to {allowed.stop - 1}"
    return "one of " + ", ".join(map(str, allowed))


class SettingsOp(IRDLOperation):
    """An op whose properties are plain settings, printed only where they are not the default."""

    LIMITS: ClassVar[Mapping[str, Collection[int] | Collection[str]]] = {}
    """The legal values of operands and properties, by name."""

    @property
    def settings(self) -> dict[str, Setting]:
        """Every property that has a value, in the order of the op's definition."""
        found: dict[str, Setting] = {}
        for key in self.get_irdl_definition().properties:
            match self.properties.get(key):
                case StringAttr(data=text):
                    found[key] = text
                case IntegerAttr() as number:
                    value = number.value.data
                    found[key] = bool(value) if number.get_type() == i1 else value
                case _:
                    pass
        return found

    def complaint(self, values: Mapping[str, Setting | None]) -> str | None:
        """Why one of the named values is outside `LIMITS`, if one is."""
        for key, allowed in self.LIMITS.items():
            value = values.get(key)
            if value is not None and value not in allowed:
                return f"{key} must be {_describe(allowed)}, not {value}"
        return None

    def verify_(self) -> None:
        for key in self.attributes:
            if "." not in key:
                raise VerifyException(f"unknown attribute '{key}'")
        names = (name for name, _ in self.get_irdl_definition().operands)
        constants = dict(zip(names, map(constant_of, self.operands), strict=False))
        if complaint := self.complaint({**constants, **self.settings}):
            raise VerifyException(complaint)

    def print_operands(self, printer: Printer) -> None:
        with printer.in_parens():
            printer.print_list(self.operands, printer.print_ssa_value)

    def print_settings(self, printer: Printer) -> None:
        definitions = self.get_irdl_definition().properties
        shown = {
            key: value
            for key, value in self.settings.items()
            if self.properties[key] != definitions[key].default_value
        }
        if not shown and not self.attributes:
            return

        def print_entry(key: str) -> None:
            printer.print_identifier_or_string_literal(key)
            printer.print_string(" = ")
            if isinstance(value := shown.get(key), int):
                printer.print_string(str(value).lower())
            else:
                printer.print_attribute(self.properties.get(key) or self.attributes[key])

        with printer.delimited(" {", "}"):
            printer.print_list([*shown, *self.attributes], print_entry)

    @classmethod
    def parse_operands(cls, parser: Parser) -> Sequence[SSAValue]:
        """An operand that is not defined yet has the type that the signature gives it, if any."""
        constraints = (definition.constr for _, definition in cls.get_irdl_definition().operands)

        def parse_operand() -> SSAValue:
            operand, constraint = parser.parse_unresolved_operand(), next(constraints, None)
            values = parser.ssa_values.get(operand.operand_name, ())
            if operand.index < len(values):
                return values[operand.index]
            if constraint is None or not constraint.can_infer(set(), length_known=True):
                parser.raise_error(f"%{operand.operand_name} is not defined here", operand.span)
            return parser.resolve_operand(operand, *constraint.infer(InferenceContext(), length=1))

        return parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_operand)

    @classmethod
    def parse_settings(cls, parser: Parser) -> tuple[dict[str, Attribute], dict[str, Attribute]]:
        """The properties and the other attributes of an optional dictionary."""
        attributes = parser.parse_optional_attr_dict()
        known = cls.get_irdl_definition().properties
        return {key: attributes.pop(key) for key in known if key in attributes}, attributes


class CallOp(SettingsOp):
    """One call of the vendor's kernel API.

    The operands are the call's arguments, in order, and the properties are its template
    arguments. The signature fixes every type but a tensor's, so none is printed:

        ttkernel.pack_tile(%dst, %cb, %slot) {out_of_order_output = true}
    """

    THREADS: ClassVar[Thread]
    """The threads on which the call does something."""
    HEADER: ClassVar[str]
    """The vendor's header that declares the call."""
    RESULT: ClassVar[tuple[Attribute, ...]] = ()

    def __init__(self, *arguments: SSAValue, **settings: Setting) -> None:
        properties = to_attributes(settings)
        super(IRDLOperation, self).__init__(
            operands=arguments, result_types=self.RESULT, properties=properties
        )

    def own_code(self) -> tuple[object, int] | None:
        """The routine of ours that the call runs, if any, and its size in bytes."""
        return None

    def print(self, printer: Printer) -> None:
        self.print_operands(printer)
        self.print_settings(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = cls.parse_operands(parser)
        properties, attributes = cls.parse_settings(parser)
        return cls.create(
            operands=operands, result_types=cls.RESULT, properties=properties, attributes=attributes
        )
