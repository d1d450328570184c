"""Reads PTO's assembly form, `vmrgsort4 %dest, … : …`, as a module with one function.

`.arg` and `.const` are the directives of pto-isa's `docs/grammar/PTO-AS.md`; `.target` is sortir's.
A value that nothing defines is an argument, with the type that its first use gives it.
"""

from __future__ import annotations

from collections.abc import Sequence, Sized
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, cast

from lark import Lark, Token, Transformer, Tree, UnexpectedCharacters, UnexpectedToken
from xdsl.dialects import arith, func
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, ModuleOp, StringAttr, f64, i1
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import ForwardDeclaredValue
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa
from xdsl.utils.lexer import Location

from ..diagnostics import SortirError, location_attr
from ..host import TARGET
from ..scalars import bit_width
from ..source import check_size
from .manual import ELEMENTS, PROFILES
from .pointers import POINTER_OPS, AddPtrOp
from .sync import BarrierOp, Pipe, SetFlagOp, WaitFlagOp
from .types import PtrType

_INDEX = IndexType()
_INSTRUCTIONS = {op.name.removeprefix("pto."): op for op in POINTER_OPS}
_SCALARS: dict[str, Attribute] = {str(type): type for type in (*ELEMENTS, f64, i1, _INDEX)}
_PLACEHOLDER = "T"
"""The manual's name for whatever the element type is."""
_EXPECTED = {
    "$END": "the end of the file",
    "WORD": "a name",
    "VALUE": "a %value",
    "INTEGER": "an integer",
    "STRING": "a string",
}
_LONGEST_INTEGER = 80
_pointer = cache(PtrType.of)


class _Type(NamedTuple):
    """A scalar type or, with a space, a pointer to it."""

    name: Token
    space: str | None = None


class _Signature(NamedTuple):
    operands: Sequence[_Type]
    results: Sequence[_Type] = ()


class _Statement(NamedTuple):
    rule: str
    parts: Sequence[Any]


class _Syntax(Transformer[Token, Any]):
    """Turns each rule of the grammar into plain data as soon as it is parsed."""

    def __default__(self, data: str, children: list[Any], meta: Any) -> Any:
        if data.startswith("_"):  # Lark inlines these itself.
            return Tree(data, children)
        if data in ("start", "results", "values", "types"):
            return children
        return _Statement(str(data), children)

    def scalar(self, parts: list[Token]) -> _Type:
        return _Type(parts[0])

    def pointer(self, parts: list[Any]) -> _Type:
        return _Type(parts[0], parts[1] or "gm")

    def signature(self, parts: list[Any]) -> _Signature:
        return _Signature(*parts)


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_suffix(".lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", transformer=_Syntax())


def parse_assembly(text: str, name: str, first_line: int = 1) -> ModuleOp:
    """Parse `text` without verifying it."""
    check_size(text, name)
    assembler = _Assembler(name, first_line)
    try:
        statements: Any = _parser().parse(text)  # pyright: ignore[reportUnknownMemberType]
    except UnexpectedCharacters as error:
        char = text[error.pos_in_stream or 0]
        raise SortirError(f"unexpected {char!r}", assembler.locate(error)) from None
    except UnexpectedToken as error:
        token: Token = cast(Any, error).token
        found = _EXPECTED["$END"] if token.type == "$END" else _quote(token)
        message = f"expected {_alternatives(error.accepts or error.expected)}, not {found}"
        raise SortirError(message, assembler.locate(error)) from None
    for rule, parts in statements:
        getattr(assembler, rule)(*parts)
    return assembler.finish()


def _quote(text: str) -> str:
    return f"'{text[:40]}{'…' * (len(text) > 40)}'"


def _hint(name: str) -> str | None:
    """xDSL numbers values of one name with a suffix like `_2`, so a hint may not end in one."""
    parts = name[1:].split("_")
    while len(parts) > 1 and parts[-1].isdecimal():
        parts.pop()
    hint = "_".join(parts)
    return hint if hint and not hint.isdecimal() else None


def _alternatives(terminals: set[str]) -> str:
    """The terminals that may come next, with all that start a statement as one."""
    if "CONST" in terminals:
        rest = terminals - {*_EXPECTED, "TARGET", "ARG", "CONST", "FLAG", "BARRIER", "SEMICOLON"}
        return " or ".join([_alternatives(rest)] * bool(rest) + ["a statement"])
    literal = _parser().get_terminal
    spelt = (_EXPECTED.get(each) or _quote(literal(each).pattern.value) for each in terminals)
    return " or ".join(sorted(spelt))


class _Assembler:
    """Builds the function. Each public method takes the parts of the grammar's rule of its name."""

    def __init__(self, name: str, first_line: int) -> None:
        self._name, self._first_line = name, first_line
        self._arguments: list[SSAValue] = []
        """Stand-ins: adding arguments to a block one by one takes quadratic time."""
        self._ops: list[Operation] = []
        self._values: dict[str, tuple[SSAValue, Token]] = {}
        self._implicit: set[str] = set()
        self._attributes: dict[str, Attribute] = {}

    def locate(self, at: Token | UnexpectedCharacters | UnexpectedToken) -> Location:
        return Location(self._name, (at.line or 1) + self._first_line - 1, at.column or 1)

    def finish(self) -> ModuleOp:
        start = Location(self._name, self._first_line, 1)
        if all(isinstance(op, arith.ConstantOp) for op in self._ops):
            raise SortirError("this assembly has no instruction", start)
        types = [each.type for each in self._arguments]
        block = Block([*self._ops, func.ReturnOp()], arg_types=types)
        for stand_in, argument in zip(self._arguments, block.args, strict=True):
            argument.name_hint = stand_in.name_hint
            stand_in.replace_all_uses_with(argument)
        function = func.FuncOp("main", (types, ()), Region(block))
        module = ModuleOp([function], self._attributes)
        module.location = function.location = location_attr(start)
        return module

    def target(self, directive: Token, name: Token) -> None:
        if name not in PROFILES:
            raise self._error(name, f"the target is {', '.join(PROFILES)}, not {_quote(name)}")
        if self._attributes:
            raise self._error(directive, "the target is already named")
        self._attributes[TARGET] = StringAttr(str(name))

    def argument(self, _: Token, name: Token, type: _Type) -> None:
        self._define(name, self._new_argument(self._type(type)))

    def constant(self, _: Token, name: Token, literal: Token, spelt: _Type) -> None:
        self.ssa_constant(name, literal, spelt)

    def ssa_constant(self, name: Token, literal: Token, spelt: _Type) -> None:
        type = self._type(spelt)
        if not isa(type, IntegerType | IndexType):
            raise self._error(spelt.name, f"a constant is an integer or an index, not {type}")
        bits, digits = bit_width(type), literal.lstrip("-")
        base = 10 if digits.isdecimal() else 0
        number = int(literal, base) if len(literal) <= _LONGEST_INTEGER else 1 << bits
        low, high = type.value_range() if isa(type, IntegerType) else (-(1 << 63), 1 << 63)
        if not low <= number < high:
            raise self._error(literal, f"{_quote(literal)} does not fit {type}")
        self._add(name, arith.ConstantOp(IntegerAttr(number, type)), [name])

    def instruction(
        self, results: list[Token] | None, mnemonic: Token, *rest: list[Token] | _Signature | None
    ) -> None:
        if (kind := _INSTRUCTIONS.get(mnemonic.removeprefix("pto."))) is None:
            known = ", ".join([*_INSTRUCTIONS, "set_flag", "wait_flag", "barrier"])
            raise self._error(mnemonic, f"{_quote(mnemonic)} is no instruction; there are {known}")
        names = next((part for part in rest if isinstance(part, list)), list[Token]())
        signature = next((part for part in rest if isinstance(part, _Signature)), None)
        definition, results = kind.get_irdl_definition(), results or []
        self._count(mnemonic, "operand", definition.operands, names)
        self._count(mnemonic, "result", definition.results, results)
        if signature and not names:
            signature = _Signature((), [*signature.operands, *signature.results])
        operand_types, result_types = self._signature(names, signature)
        if kind is AddPtrOp and len(operand_types) < 2:
            operand_types = [*(operand_types or [None]), _INDEX]
        if operand_types:
            self._count(mnemonic, "operand type", names, operand_types)
        operands = list(map(self._use, names, operand_types or [None] * len(names)))
        if kind is AddPtrOp and not result_types:
            result_types = [operands[0].type]
        self._count(mnemonic, "result type", results, result_types)
        op = kind.create(operands=operands, result_types=result_types)
        self._add(results[0] if results else mnemonic, op, results)

    def flag(self, mnemonic: Token, source: Token, sink: Token, event: Token) -> None:
        kind = SetFlagOp if mnemonic.endswith("set_flag") else WaitFlagOp
        strings = {"src_pipe": source, "dst_pipe": sink, "event_id": event}
        operands = [self._use(strings.pop("event_id"), _INDEX)] if event.type == "VALUE" else []
        properties = {key: StringAttr(token[1:-1]) for key, token in strings.items()}
        self._add(mnemonic, kind.create(operands=operands, properties=properties))

    def barrier(self, mnemonic: Token, pipe: Token) -> None:
        if pipe not in list(Pipe):
            raise self._error(pipe, f"a pipe is one of {', '.join(Pipe)}, not {_quote(pipe)}")
        self._add(mnemonic, BarrierOp(Pipe(str(pipe))))

    def _error(self, at: Token, message: str) -> SortirError:
        return SortirError(message, self.locate(at))

    def _count(self, mnemonic: Token, what: str, wanted: Sized, given: Sized) -> None:
        if len(wanted) != len(given):
            plural = "s" * (len(wanted) != 1)
            message = f"'{mnemonic}' takes {len(wanted)} {what}{plural}, not {len(given)}"
            raise self._error(mnemonic, message)

    def _signature(
        self, names: Sequence[Token], signature: _Signature | None
    ) -> tuple[list[Attribute | None], list[Attribute]]:
        """`T` is the element type of the first operand that is already known to be a pointer."""
        operands, results = signature or _Signature(())
        known = (self._values[name][0].type for name in names if name in self._values)
        element = next((type.element_type for type in known if isinstance(type, PtrType)), None)
        return (
            [self._type(each, element) for each in operands],
            [self._type(each, element) for each in results],
        )

    def _type(self, spelt: _Type, placeholder: Attribute | None = None) -> Attribute:
        name, space = spelt
        if (type := placeholder if name == _PLACEHOLDER else _SCALARS.get(name)) is None:
            if name == _PLACEHOLDER:
                raise self._error(name, "T is open: declare a pointer with .arg, or write the type")
            raise self._error(name, f"{_quote(name)} is no type; there are {', '.join(_SCALARS)}")
        try:
            return type if space is None else _pointer(type, str(space))
        except VerifyException as error:
            raise self._error(name, str(error)) from None

    def _use(self, name: Token, type: Attribute | None) -> SSAValue:
        if name not in self._values:
            if type is None:
                cure = "declare it with .arg or .const, or give the instruction its types"
                raise self._error(name, f"{_quote(name)} has no type; {cure}")
            self._define(name, self._new_argument(type))
            self._implicit.add(name)
        value, first = self._values[name]
        if type not in (None, value.type):
            message = f"{_quote(name)} is {value.type} at {self.locate(first)}, and {type} here"
            raise self._error(name, message)
        return value

    def _new_argument(self, type: Attribute) -> SSAValue:
        self._arguments.append(stand_in := ForwardDeclaredValue(type))
        return stand_in

    def _define(self, name: Token, value: SSAValue) -> None:
        if name in self._values:
            how = "used before this, at" if name in self._implicit else "already defined at"
            first = self.locate(self._values[name][1])
            raise self._error(name, f"{_quote(name)} is {how} {first}")
        value.name_hint = _hint(name)
        self._values[name] = value, name

    def _add(self, start: Token, op: Operation, results: Sequence[Token] = ()) -> None:
        op.location = location_attr(self.locate(start))
        self._ops.append(op)
        for name, result in zip(results, op.results, strict=True):
            self._define(name, result)
