"""What printing C++ and Python have in common: names, expressions, and `func`, `scf` and `arith`.

A target subclasses `CppPrinter` or `PythonPrinter`, and prints its own ops in `device_op`.
Constants with no name of their own are printed where they are used. So is arithmetic with no name,
if it has one use and is not long, or is as short as `core + 1`. Values that nothing needs are left
out.
"""

from __future__ import annotations

import re
import struct
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from enum import IntEnum
from itertools import groupby, pairwise
from typing import ClassVar, NamedTuple

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import ModuleOp, f32
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import IRDLOperation

from ..dialects import host
from ..dialects.diagnostics import SortirError, op_error
from .package import Package, plain, strategies_in


class Binding(IntEnum):
    """How tightly an expression holds together."""

    LOOSE = 0
    SUM = 1
    PRODUCT = 2
    ATOM = 3


class Expression(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


_BINDINGS = {
    **dict.fromkeys(("+", "-"), Binding.SUM),
    **dict.fromkeys(("*", "/", "//", "%"), Binding.PRODUCT),
}
_LONGEST_INLINE = 60
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
OPERATORS: Mapping[type[Operation], str] = {
    **dict.fromkeys((arith.AddiOp, arith.AddfOp), "+"),
    **dict.fromkeys((arith.SubiOp, arith.SubfOp), "-"),
    **dict.fromkeys((arith.MuliOp, arith.MulfOp), "*"),
    arith.DivfOp: "/",
    arith.RemUIOp: "%",
    arith.AndIOp: "&",
    arith.OrIOp: "|",
    arith.XOrIOp: "^",
    arith.ShLIOp: "<<",
    arith.ShRUIOp: ">>",
}
"""The ops that both languages spell alike."""


def infix(left: Expression, operator: str, right: Expression) -> Expression:
    """Bit operators get brackets around every operand: C++ and Python rank them differently."""
    if binding := _BINDINGS.get(operator):
        return Expression(f"{left.within(binding)} {operator} {right.within(binding + 1)}", binding)
    least = Binding.SUM if operator in COMPARISONS.values() else Binding.ATOM
    return Expression(f"{left.within(least)} {operator} {right.within(least)}", Binding.LOOSE)


def applied(function: str, *arguments: Expression) -> Expression:
    return Expression(f"{function}({', '.join(each.text for each in arguments)})")


def number(text: str) -> Expression:
    return Expression(text, Binding.SUM if text.startswith("-") else Binding.ATOM)


def has_own_name(constant: SSAValue) -> bool:
    """Whether a constant's name says more than its value, as `keys_slot` does and `c4` does not."""
    return not re.fullmatch(r"(cm?\d+|cst|true|false)(_\w+)?|", constant.name_hint or "")


class SourcePrinter(ABC):
    """Builds one source file."""

    COMMENT: ClassVar[str]
    KEYWORDS: ClassVar[Collection[str]]
    RESERVED: ClassVar[Collection[str]] = ()
    """The names that a target's own text uses, and that no value may hide."""
    PURE: ClassVar[tuple[type[Operation], ...]] = ()
    """The device ops that do nothing but give their results."""
    WIDTH: ClassVar[int] = 100

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._depth = 0
        self._expressions: dict[SSAValue, Expression] = {}
        self._scopes: list[set[str]] = [set()]
        self._symbols: dict[str, str] = {}
        self._needed: dict[Operation, bool] = {}

    @property
    def text(self) -> str:
        return "\n".join(self._lines).rstrip() + "\n"

    def line(self, text: str = "") -> None:
        self._lines.append("    " * self._depth + text if text else "")

    def lines(self, text: str) -> None:
        for line in text.split("\n"):
            self.line(line)

    def code(self, text: str) -> None:
        """A line of code. If it is too long, the arguments of its last call go below it."""
        room = self.WIDTH - 4 * self._depth
        if len(text) <= room or not (parts := _around_arguments(text)):
            self.line(text)
            return
        head, arguments, tail = parts
        self.line(head)
        rows = [""]
        for argument in (*(f"{each}," for each in arguments[:-1]), arguments[-1] + tail):
            if rows[-1] and len(rows[-1]) + 1 + len(argument) > room - 4:
                rows.append("")
            rows[-1] = f"{rows[-1]} {argument}".lstrip()
        for row in rows:
            self.line(f"    {row}")

    def comment(self, text: str) -> None:
        """One line, whatever `text` holds: nothing in it can end or continue the comment."""
        self.line(f"{self.COMMENT} {plain(text)}".rstrip())

    def paragraph(self, text: str, hanging: bool = False) -> None:
        room, indent = max(96 - 4 * self._depth, 40), " " * 8 * hanging
        for row in textwrap.wrap(text, room, subsequent_indent=indent, break_on_hyphens=False):
            self.comment(row)

    def elements(self, texts: Iterable[str]) -> None:
        """The elements of a list, one level deeper, with as many on a line as fit."""
        with self.indented():
            joined, room = " ".join(f"{text}," for text in texts), self.WIDTH - 4 * self._depth
            self.lines("\n".join(textwrap.wrap(joined, room, break_on_hyphens=False)))

    def table(self, title: str, rows: Sequence[Sequence[str]]) -> None:
        """A titled comment in aligned columns, unless there are no rows."""
        if not rows:
            return
        self.comment("")
        self.comment(title)
        for row in aligned(rows):
            self.comment(f"  {row}")

    def header(self, package: Package, vendor: str, launch: Operation | None = None) -> None:
        """The comment that starts every file: the target, each op with its plan, and the method.

        The file of one `launch` leaves out what only other launches do.
        """
        self.comment(package.mark)
        self.comment(f"Target: {package.part}, with {vendor}")
        comments, plans = _headers(package.entry), host.plans_of(package.entry)
        if launch and comments:
            comments = [op for op in [_header_before(launch)] if op]
            plans = [plan for op in comments for plan in host.plans_of(op)]
        for plan in plans:
            self.paragraph(f"Op and plan: {plan}", hanging=True)
        for strategy in strategies_in(plans):
            if text := package.algorithms.get(strategy):
                self.comment("")
                self.paragraph(f"{strategy}: {text}")
        self.descriptions(comments)

    def descriptions(self, comments: Sequence[host.CommentOp]) -> None:
        """Those with the same first line share it."""
        lines = (text.split("\n") for text in dict.fromkeys(op.text.data for op in comments))
        for title, group in groupby(lines, key=lambda each: each[0]):
            self.comment("")
            self._comment_lines([title, *(line for each in group for line in each[1:])])

    @contextmanager
    def scope(self) -> Generator[None]:
        """Names taken inside are free again afterwards."""
        self._scopes.append(set())
        yield
        self._scopes.pop()

    @contextmanager
    def indented(self) -> Generator[None]:
        self._depth += 1
        with self.scope():
            yield
        self._depth -= 1

    @contextmanager
    def bracketed(self, opening: str, closing: str) -> Generator[None]:
        self.line(opening)
        with self.indented():
            yield
        self.line(closing)

    @contextmanager
    def preceded_by(self, definitions: Callable[[str], str]) -> Generator[None]:
        """Puts `definitions(text)` before the text that is printed inside, unless that is empty."""
        start = len(self._lines)
        yield
        if text := definitions("\n".join(self._lines[start:])):
            self._lines.insert(start, text)

    def fresh(self, hint: str, *, scope: int = -1) -> str:
        """A legal identifier, close to `hint`, that hides nothing."""
        base = re.sub(r"[^A-Za-z0-9]+", "_", hint).strip("_")[:64] or "v"
        if base[0].isdigit() or base.isupper():  # Names in capitals are the vendors' macros.
            base = f"v_{base}"
        name, count = base, 1
        while any(name in taken for taken in (self.KEYWORDS, self.RESERVED, *self._scopes)):
            count += 1
            name = f"{base}_{count}"
        self._scopes[scope].add(name)
        return name

    def symbol(self, name: str) -> str:
        """The identifier of the function `@name`."""
        if name not in self._symbols:
            self._symbols[name] = self.fresh(name, scope=0)
        return self._symbols[name]

    def claim(self, symbol: str, name: str) -> None:
        """Call the function `@symbol` exactly `name`, which the user chose."""
        if name in self.KEYWORDS or name in self.RESERVED:
            raise SortirError(f"the name '{name}' is taken: the emitted source uses it otherwise")
        self._scopes[0].add(name)
        self._symbols[symbol] = name

    def is_used(self, value: SSAValue) -> bool:
        """Whether anything that is printed reads `value`."""
        return any(self._is_needed(use.operation) for use in value.uses)

    def _is_needed(self, op: Operation) -> bool:
        if op not in self._needed:
            function = op
            while not isinstance(function, func.FuncOp) and (parent := function.parent_op()):
                function = parent
            for each in function.walk(reverse=True):  # Users come before what they use.
                pure = each.dialect_name() == "arith" or isinstance(each, self.PURE)
                self._needed[each] = not pure or any(map(self.is_used, each.results))
        return self._needed[op]

    def declare(self, value: SSAValue, hint: str = "v") -> str:
        """Give `value` a name, its own if it has one. The caller prints the declaration."""
        name = self.fresh(value.name_hint or hint)
        self.bind(value, name)
        return name

    def bind(self, value: SSAValue, expression: Expression | str) -> None:
        """Print `expression` wherever `value` is used. A string must need no brackets."""
        atom = isinstance(expression, str)
        self._expressions[value] = Expression(expression) if atom else expression

    def define(self, value: SSAValue, text: str, hint: str = "v") -> None:
        """Print `name = text`."""
        self.initialize(self.declare(value, hint), value.type, text, constant=True)

    def expression(self, value: SSAValue) -> Expression:
        return self._expressions[value]

    def of(self, value: SSAValue) -> str:
        """`value` as text that can stand as an argument."""
        return self._expressions[value].text

    def each(self, values: Iterable[SSAValue]) -> list[str]:
        return [self.of(value) for value in values]

    def call(self, function: str, *arguments: str, result: SSAValue | None = None) -> None:
        """Print a call, as a statement or as the definition of `result`."""
        text = f"{function}({', '.join(arguments)})"
        if result:
            self.define(result, text)
        else:
            self.statement(text)

    def block(self, block: Block) -> Sequence[SSAValue]:
        """Print the ops, and give the operands of the `scf.yield` or `func.return` at the end."""
        for op in block.ops:
            match op:
                case scf.YieldOp() | func.ReturnOp():
                    return op.operands
                case _ if not self._is_needed(op):
                    pass
                case host.PhaseOp():
                    self.phase(op)
                case host.CommentOp():
                    self.explain(op)
                case scf.ForOp():
                    self._loop(op)
                case scf.IfOp():
                    self._branch(op)
                case func.CallOp():
                    self.function_call(op)
                case _ if op.dialect_name() == "arith":
                    self._scalar(op)
                case _:
                    self.device_op(op)
        return ()

    def function_call(self, op: func.CallOp) -> None:
        if len(op.results) > 1:
            raise op_error(op, "has several results, which cannot be emitted")
        callee = self.symbol(op.callee.string_value())
        self.call(callee, *self.each(op.operands), result=next(iter(op.results), None))

    def phase(self, op: host.PhaseOp) -> None:
        self.gap()
        self.comment(f"--- {_capitalized(_label(op)).rstrip('.')} ---")

    def explain(self, op: host.CommentOp) -> None:
        if not op.header:
            self.gap()
            self._comment_lines(op.text.data.split("\n"))

    def _comment_lines(self, lines: Iterable[str]) -> None:
        for text in lines:
            self.paragraph(text, hanging=" = " in text or text.startswith(" "))

    def gap(self) -> None:
        """An empty line, unless this is the start of a block or of a phase."""
        if not re.fullmatch(r"|#if.*|.*([{:]|---)", self._lines[-1]):
            self.line()

    def steps(self, functions: Sequence[func.FuncOp]) -> None:
        """A comment that lists the phases of a kernel, and has what it says of itself."""
        ops = (op for function in functions for op in function.walk())
        labels = dict.fromkeys(_label(op) for op in ops if isinstance(op, host.PhaseOp))
        if len(labels) > 1:
            self.paragraph(f"Steps: {'; '.join(labels)}.")
        self.descriptions([op for function in functions for op in _headers(function)])

    def _scalar(self, op: Operation) -> None:
        result = op.results[0]
        operands = [self.expression(operand) for operand in op.operands]
        found = self.scalar(op, operands)
        if found is None:
            raise op_error(op, "cannot be emitted")
        short = len(operands) == 2 and all(re.fullmatch(r"\w+", each.text) for each in operands)
        is_slight = short or (result.has_one_use() and len(found.text) <= _LONGEST_INLINE)
        anonymous = result.name_hint is None and is_slight
        if isinstance(op, arith.ConstantOp):
            if has_own_name(result):
                self.named_constant(self.declare(result), result.type, found.text)
            else:
                self.bind(result, found)
        elif anonymous or found.text.isidentifier():
            self.bind(result, found)
        else:
            self.define(result, found.text, self.role(result))

    def role(self, value: SSAValue) -> str:
        """A name for a value that has none: the operand that it is, or what it is a part of."""
        users = [use.operation for use in value.uses]
        for op, use in zip(users, value.uses, strict=True):
            if isinstance(op, IRDLOperation) and op.dialect_name() not in ("arith", "scf", "func"):
                names = [name for name, _ in op.get_irdl_definition().operands]
                return names[min(use.index, len(names) - 1)]
        for op in users:
            if isinstance(op, scf.IfOp):
                return "condition"
            if isinstance(op, scf.ForOp):
                return f"{op.body.block.args[0].name_hint or 'i'}_bound"
        # Only a few steps are followed, since hand-written IR may chain thousands.
        for _ in range(8):
            wholes = [op.results[0] for op in users if op.dialect_name() == "arith"]
            if name := next((x.name_hint for x in wholes if x.name_hint), None):
                return f"{name}_part"
            users = [use.operation for x in wholes[:1] for use in x.uses]
        return "v"

    def named_constant(self, name: str, type: Attribute, text: str) -> None:
        self.initialize(name, type, text, constant=True)

    def _loop(self, op: scf.ForOp) -> None:
        index, *carried = op.body.block.args
        for inside, result, initial in zip(carried, op.results, op.iter_args, strict=True):
            name = self.declare(inside, result.name_hint or "carried")
            self.initialize(name, inside.type, self.of(initial), constant=False)
            self.bind(result, name)
        bounds = (self.expression(bound) for bound in (op.lb, op.ub, op.step))
        with (
            self.scope(),
            self.compound(self.loop_header(self.declare(index, "i"), index.type, *bounds)),
        ):
            self._assign(carried, self.block(op.body.block))

    def _branch(self, op: scf.IfOp) -> None:
        for result in op.results:
            self.initialize(self.declare(result), result.type, None, constant=False)
        with self.compound(self.branch_header(self.of(op.cond))):
            self._assign(op.results, self.block(op.true_region.block))
        if op.results or _has_ops(op.false_region):
            with self.compound("else"):
                self._assign(op.results, self.block(op.false_region.block))

    def _assign(self, variables: Sequence[SSAValue], values: Sequence[SSAValue]) -> None:
        """Assign all at once: a new value may read a variable that another one replaces."""
        pairs = zip(variables, self.each(values), strict=True)
        changes = {variable: text for variable, text in pairs if text != self.of(variable)}
        if len(changes) > 1:
            for variable, text in changes.items():
                changes[variable] = self.fresh(f"next_{self.of(variable)}")
                self.initialize(changes[variable], variable.type, text, constant=True)
        for variable, text in changes.items():
            self.statement(f"{self.of(variable)} = {text}")

    @abstractmethod
    def device_op(self, op: Operation) -> None:
        """Print an op of the target's dialect or of `host`, or raise `op_error`."""

    @abstractmethod
    def scalar(self, op: Operation, operands: Sequence[Expression]) -> Expression | None:
        """An `arith` op as an expression, if the language has one for it."""

    @abstractmethod
    def statement(self, text: str) -> None: ...

    @abstractmethod
    def initialize(self, name: str, type: Attribute, text: str | None, constant: bool) -> None:
        """Print the declaration of a variable."""

    @abstractmethod
    def compound(self, header: str) -> AbstractContextManager[None]:
        """A function, loop or branch, whose body is printed inside the `with`."""

    @abstractmethod
    def loop_header(
        self, name: str, type: Attribute, start: Expression, stop: Expression, step: Expression
    ) -> str: ...

    @abstractmethod
    def branch_header(self, condition: str) -> str: ...


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def needed(definitions: Mapping[str, str], text: str) -> list[str]:
    """The definitions whose names `text` uses. Each may use only those before it."""
    found: list[str] = []
    for name, definition in reversed([*definitions.items()]):
        if re.search(rf"\b{name}\b", "\n".join([text, *found])):
            found.insert(0, definition)
    return found


def _headers(function: func.FuncOp) -> list[host.CommentOp]:
    return [op for op in function.walk() if isinstance(op, host.CommentOp) and op.header]


def _header_before(launch: Operation) -> host.CommentOp | None:
    op = launch.prev_op
    while op and not (isinstance(op, host.CommentOp) and op.header):
        op = op.prev_op
    return op


def _label(phase: host.PhaseOp) -> str:
    """A label that is an identifier, such as `merge_runs`, is spelt as words."""
    label = phase.label.data
    return label.replace("_", " ") if label.isidentifier() else label


def _capitalized(text: str) -> str:
    """With a capital, unless the first word is a name such as `bf16` or `top_k`."""
    return text[0].upper() + text[1:] if re.match(r"[a-z]+(?![\w.])", text) else text


def _around_arguments(text: str) -> tuple[str, list[str], str] | None:
    """`f(a, g(b));` as `f(`, the arguments and `);`, for the last call of a line of code."""
    end, depth = text.rfind(")"), 0
    cuts, marks = [end], re.sub(r"(?<=\w)<[\w:, <>]*>(?=\()", lambda x: "_" * len(x[0]), text)
    for position in range(end, -1, -1):
        depth += (marks[position] in ")]}") - (marks[position] in "([{")
        if depth == 0 or (depth == 1 and marks[position] == ","):
            cuts.insert(0, position)
        if depth == 0:
            arguments = [text[start + 1 : stop].strip() for start, stop in pairwise(cuts)]
            return (text[: position + 1], arguments, text[end:]) if any(arguments) else None
    return None


def shortest(real: float, type: Attribute) -> str:
    """The fewest digits that give the same finite f32, such as `0.9` for `0.8999999761581421`."""
    if type == f32 and abs(real) < 3e38:  # Near the greatest f32, fewer digits lie beyond it.
        for digits in range(1, 10):
            rounded = float(f"{real:.{digits}g}")
            if abs(rounded) < 3.4e38 and struct.pack("f", rounded) == struct.pack("f", real):
                return repr(rounded)
    return repr(real)


def _has_ops(region: Region) -> bool:
    return any(not isinstance(op, scf.YieldOp) for block in region.blocks for op in block.ops)


def function_named(module: ModuleOp, name: str, user: Operation) -> func.FuncOp:
    for op in module.ops:
        if isinstance(op, func.FuncOp) and op.sym_name.data == name and op.body.blocks:
            return op
    raise op_error(user, f"needs a function @{name}, which the module does not define")


def callees(module: ModuleOp, function: func.FuncOp) -> list[func.FuncOp]:
    """The functions that `function` reaches, each before those that call it."""
    found: list[func.FuncOp] = []

    def visit(path: tuple[func.FuncOp, ...]) -> None:
        for op in path[-1].walk():
            if isinstance(op, func.CallOp):
                callee = function_named(module, op.callee.string_value(), op)
                if callee in path:
                    raise op_error(op, "is recursive, which no kernel may be")
                if callee not in found:
                    visit((*path, callee))
                    found.append(callee)

    visit((function,))
    return found
