"""A model as its framework wrote it: a list of steps, each of which stands for some nodes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from xdsl.utils.lexer import Location

from .dtypes import DType
from .nodes import Graph, Opaque, Origin, Refusal, Tensor, made_at, spelled
from .strides import Shape

MAX_STEPS = 200_000
Results = Tensor | Sequence[Tensor]
UNSUPPORTED = (
    "is not supported: sortir imports selections and the row-wise work around them,"
    " and `sortir extract` finds those in a whole model"
)
UNKNOWN = DType("?", "other")
"""The element type of a result that nothing describes. Its rank is unknown too."""


def unsupported() -> Results:
    raise Refusal(UNSUPPORTED)


def draws() -> Results:
    raise Refusal("draws random numbers, which a kernel cannot; pass the draws as an argument")


class Type(NamedTuple):
    """A negative size is not known until run time."""

    shape: Shape
    dtype: DType


@dataclass(frozen=True, eq=False)
class Step:
    origin: Origin
    operands: Sequence[Tensor]
    results: Sequence[Tensor]
    refusal: str | None
    is_selection: bool


@dataclass
class Model:
    location: Location | str | None
    inputs: list[Tensor] = field(default_factory=list[Tensor])
    outputs: list[Tensor] = field(default_factory=list[Tensor])
    steps: list[Step] = field(default_factory=list[Step])

    @property
    def graph(self) -> Graph:
        return Graph(self.inputs, self.outputs, self.location)

    def add(
        self,
        origin: Origin,
        operands: Sequence[Tensor],
        types: Sequence[Type | None],
        build: Callable[[], Results],
        is_selection: bool = False,
    ) -> list[Tensor]:
        """The results of one op, which `build` makes and `types` state where the file does.

        An op that is refused gives opaque results, which are an error only if they are needed.
        """
        if len(self.steps) == MAX_STEPS:
            raise origin.error(f"is past the limit of {MAX_STEPS} imported ops")
        with made_at(origin):
            try:
                results, refusal = _checked(operands, types, build), None
            except Refusal as cause:
                refusal = str(cause)
                known = (type or Type((-1,), UNKNOWN) for type in types)
                results = [Opaque(*type, operands, refusal) for type in known]
        self.steps.append(Step(origin, operands, results, refusal, is_selection))
        return [*results]


def _checked(
    operands: Sequence[Tensor], types: Sequence[Type | None], build: Callable[[], Results]
) -> Sequence[Tensor]:
    for x in operands:
        if min(x.shape, default=0) < 0:
            raise Refusal(f"takes {x.type}, but shapes must be static")
    try:
        built = build()
    except (LookupError, ValueError, TypeError, AttributeError, ArithmeticError) as error:
        # Nothing has verified the op, which comes straight from a file.
        raise Refusal(f"is malformed: {error}") from error
    except RecursionError:
        raise Refusal("ends a chain of ops that is too long to import") from None
    results = [built] if isinstance(built, Tensor) else built
    if len(results) != len(types):
        raise Refusal(f"is supported with {len(results)} results, not {len(types)}")
    for x, type in zip(results, types, strict=True):
        if type and not _fits(x, type):
            raise Refusal(f"gives {x.type} here, but {spelled(*type)} in the model")
    return results


def _fits(x: Tensor, type: Type) -> bool:
    sizes = zip(type.shape, x.shape, strict=False)
    return (x.dtype, x.rank) == (type.dtype, len(type.shape)) and all(
        a in (b, -1) for a, b in sizes
    )
