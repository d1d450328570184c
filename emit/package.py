"""What every target's package has: a name, a header in each file, a check and a README."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from string import Template

from xdsl.dialects import func
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import SSAValue
from xdsl.utils.hints import isa

from ..dialects import host
from ..dialects.diagnostics import SortirError, op_error
from ..dialects.parts import Part

CPP_KEYWORDS = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char
char8_t char16_t char32_t class co_await co_return co_yield compl concept const const_cast consteval
constexpr constinit continue decltype default delete do double dynamic_cast else enum explicit
export extern false float for friend goto if inline int long mutable namespace new noexcept not
not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires return
short signed sizeof static static_assert static_cast struct switch template this thread_local throw
true try typedef typeid typename union unsigned using virtual void volatile wchar_t while xor
xor_eq""".split()  # noqa: SIM905

_ASCII = str.maketrans(
    {"×": "x", "−": "-", "–": "-", "≤": "<=", "≥": ">=", "≠": "!=", "…": "...", "→": "->"}
    | {"∞": "inf", "±": "+-", "∓": "-+", "µ": "u", "·": "*"}
)


def plain(text: str) -> str:
    """`text` as one line of ASCII, in which nothing can end or continue a comment."""
    return re.sub(r"[^ -~]|\\|\?(?=\?)", "_", text.translate(_ASCII))


def template(anchor: str | None, name: str, /, **values: object) -> str:
    """The file `name`.in of the Python package `anchor`, with each `$key` filled in."""
    assert anchor
    return Template((files(anchor) / f"{name}.in").read_text("utf-8")).substitute(values)


def strategies_in(plans: Iterable[str]) -> list[str]:
    """The words of some plans that may name a strategy: the first, and those of later levels."""
    words = (x for plan in plans for x in re.findall(r"(?<=[ =,+])[a-z][\w-]+(?![\w=-])", plan))
    return list(dict.fromkeys(words))


def storage(value: SSAValue) -> SSAValue:
    """The buffer that `value` is a view of, or `value` itself."""
    while isinstance(view := value.owner, host.ViewOp):
        value = view.source
    return value


def spell(value: SSAValue) -> str:
    """For example `8 x 50 bf16`."""
    if not isa(type := value.type, MemRefType):
        return str(type)
    return f"{' x '.join(map(str, type.get_shape())) or 'scalar'} {type.element_type}"


@dataclass(frozen=True)
class Package:
    """A lowered module, and what its package needs from the layers that emitters cannot import."""

    module: ModuleOp
    name: str | None = None
    """The user's name for the function, the files and the symbols."""
    algorithms: Mapping[str, str] = field(default_factory=dict[str, str])
    """What each strategy of the target does, by name."""
    keeps_subnormals: bool = True
    microseconds: float | None = None
    """The modelled time."""
    judge: Mapping[str, str] = field(default_factory=dict[str, str])
    """The text of each module of the judge by name, after those that it imports."""
    check_file: str = "check.py"
    readme_file: str = "README.md"

    def __post_init__(self) -> None:
        if self.name is not None:
            check_name(self.name)

    @property
    def entry(self) -> func.FuncOp:
        return host.entry_function(self.module)

    @property
    def results(self) -> Sequence[SSAValue]:
        end = self.entry.body.block.last_op
        if not isinstance(end, func.ReturnOp):
            raise op_error(self.entry, "does not end in func.return")
        return end.operands

    @property
    def part(self) -> str:
        """The target, and the flag that describes a smaller part: `wormhole --grid 8x7`."""
        part = Part.of(self.module, host.target_of(self.module) or "")
        grid = f" --grid {part.grid[0]}x{part.grid[1]}" if part.grid else ""
        return part.target + grid + (f" --cores {part.cores}" if part.cores else "")

    @property
    def program(self) -> object:
        """What the module was compiled from, as the judge takes it, or None."""
        return host.source_of(self.module)

    @property
    def constants(self) -> list[host.RampOp | host.ConstantOp]:
        """The read-only buffers, which the host fills once."""
        return [op for op in self.entry.walk() if isinstance(op, host.RampOp | host.ConstantOp)]

    @property
    def label(self) -> str:
        """The name, or else the function's, as part of a file name."""
        own = re.sub(r"[^A-Za-z0-9]+", "_", self.entry.sym_name.data).strip("_")[:64]
        return self.name or own or "main"

    @property
    def mark(self) -> str:
        """The first line of every file. It tells this package's files from those of others."""
        return f"Generated by sortir as part of `{self.label}`. It has not run on silicon."

    def interface(self) -> list[tuple[str, str, str]]:
        """The role, name and type of each argument and result."""
        sides = ("input", self.entry.args), ("result", self.results)
        return [
            (f"{role} {number}", value.name_hint or "", spell(value))
            for role, values in sides
            for number, value in enumerate(values)
        ]


def check_name(name: object) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name):
        raise SortirError(
            f"the name {name!r} is no identifier: use up to 64 ASCII letters, digits and "
            "underscores, and do not start with a digit"
        )
    if keyword.iskeyword(name) or name in CPP_KEYWORDS:
        raise SortirError(f"the name '{name}' is no identifier: it is a keyword of Python or C++")
    if name.lower() == "check":
        raise SortirError(f"the name '{name}' is taken: the package's check uses it")
