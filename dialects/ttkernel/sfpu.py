"""The elementwise calls of the SFPU, which work on tiles of DST. One table defines them all."""

from dataclasses import dataclass
from typing import ClassVar, TypeVar, cast

from xdsl.dialects.builtin import StringAttr, i32
from xdsl.irdl import irdl_op_definition, operand_def, prop_def

from .base import INDEX, CallOp, Thread
from .chips import DataFormat

_OpT = TypeVar("_OpT", bound=CallOp)


@dataclass(frozen=True)
class SfpuCall:
    """One row of the table.

    `operands` are tiles of DST, but for `param`, which is an `i32` that holds an integer or the
    bits of an f32. The result goes to `odst` if there is one, and else replaces the first operand.
    A call that has `formats` takes one of them as its `data_format`. One that has `pools` takes a
    `pool_type` as well, and its init takes both.
    """

    name: str
    init: str
    header: str
    operands: tuple[str, ...]
    meaning: str
    formats: tuple[DataFormat, ...] = ()
    pools: tuple[str, ...] = ()

    @property
    def choices(self) -> dict[str, tuple[str, ...]]:
        """The legal values of each template argument."""
        both = {"pool_type": self.pools, "data_format": self.formats}
        return {key: values for key, values in both.items() if values}


_UNARY = ("idst",)
_SCALAR = ("idst", "param")
_BINARY = ("idst0", "idst1", "odst")
_WORDS = (DataFormat.INT32, DataFormat.UINT32)
_INTEGERS = (*_WORDS, DataFormat.UINT16)
_COMPARISONS = {"eq": "=", "ne": "≠", "lt": "<", "le": "≤", "gt": ">", "ge": "≥"}
_ARITHMETIC = {"add": "+", "sub": "−", "mul": "×"}


def _call(
    name: str,
    header: str,
    operands: tuple[str, ...],
    meaning: str,
    formats: tuple[DataFormat, ...] = (),
    init: str | None = None,
) -> SfpuCall:
    init = init or f"{name}_init"
    return SfpuCall(name, init, f"api/compute/{header}.h", operands, meaning, formats)


def _table() -> list[SfpuCall]:
    fill, scalar = "fill_tile_init", "binop_with_scalar_tile_init"
    calls = [
        _call("fill_tile_bitcast", "eltwise_unary/fill", _SCALAR, "The f32 `param`", init=fill),
        _call("fill_tile_int", "eltwise_unary/fill", _SCALAR, "`param`", _INTEGERS, fill),
        _call("negative_tile", "eltwise_unary/negative", _UNARY, "−x"),
        _call("abs_tile", "compute_kernel_api", _UNARY, "|x|"),
        _call("exp_tile", "eltwise_unary/exp", _UNARY, "e^x"),
        _call("recip_tile", "eltwise_unary/recip", _UNARY, "1 / x"),
        _call("sigmoid_tile", "compute_kernel_api", _UNARY, "1 / (1 + e^−x)"),
        _call("isnan_tile", "eltwise_unary/isinf_isnan", _UNARY, "1.0 where x is NaN, else 0.0"),
        _call("unary_max_tile", "compute_kernel_api", _SCALAR, "The greater of x and `param`"),
        _call("unary_min_tile", "compute_kernel_api", _SCALAR, "The lesser of x and `param`"),
        _call("cumsum_tile", "cumsum", _UNARY, "The running sum down each column"),
        _call(
            "add_unary_tile_int32",
            "eltwise_unary/binop_with_scalar",
            _SCALAR,
            "The integer x + `param`",
            init=scalar,
        ),
        _call("rsub_unary_int32_tile", "eltwise_unary/rsub", _SCALAR, "The integer `param` − x"),
        SfpuCall(
            "sfpu_reduce",
            "sfpu_reduce_init",
            "api/compute/compute_kernel_api.h",
            _UNARY,
            "The sum, maximum or minimum of each column in row 0, above unspecified rows",
            (DataFormat.FLOAT16_B, DataFormat.FLOAT32),
            ("SUM", "MAX", "MIN"),
        ),
        _call("left_shift_tile", "eltwise_unary/shift", _SCALAR, "x << `param`", _WORDS),
        _call("right_shift_tile", "eltwise_unary/shift", _SCALAR, "x >> `param`", _WORDS),
        _call("add_int_tile", "add_int_sfpu", _BINARY, "The integer x + y", _INTEGERS),
        _call("sub_int_tile", "sub_int_sfpu", _BINARY, "The integer x − y", _INTEGERS),
        _call("div_binary_tile", "eltwise_binary_sfpu", _BINARY, "x / y"),
        _call("binary_max_tile", "binary_max_min", _BINARY, "The greater of x and y"),
        _call("binary_min_tile", "binary_max_min", _BINARY, "The lesser of x and y"),
        _call("copy_dest_values", "copy_dest_values", ("idst", "odst"), "x", (*DataFormat,)),
        _call(
            "where_tile",
            "eltwise_unary/where",
            ("idst0", "idst1", "idst2", "odst"),
            "y where x is not 0, else z",
            (DataFormat.FLOAT16_B, DataFormat.FLOAT32, *_WORDS),
        ),
    ]
    for verb, sign in _ARITHMETIC.items():
        header = "eltwise_unary/binop_with_scalar"
        calls += [
            _call(f"{verb}_unary_tile", header, _SCALAR, f"x {sign} `param`", init=scalar),
            _call(f"{verb}_binary_tile", "eltwise_binary_sfpu", _BINARY, f"x {sign} y"),
            _call(
                f"sfpu_{verb}_bcast_row",
                "sfpu_binary_bcast",
                ("idst", "idst1"),
                f"x {sign} row 0 of y",
                init="sfpu_bcast_row_init",
            ),
        ]
    for verb in ("and", "or", "xor"):
        name, init = f"bitwise_{verb}", "binary_bitwise_tile_init"
        calls += [
            _call(f"{name}_tile", "eltwise_unary/bitwise", _SCALAR, f"x {verb} `param`", _INTEGERS),
            _call(
                f"{name}_binary_tile",
                "binary_bitwise_sfpu",
                _BINARY,
                f"x {verb} y",
                _INTEGERS,
                init,
            ),
        ]
    for verb, sign in _COMPARISONS.items():
        name, header = f"unary_{verb}_tile", "eltwise_unary/comp"
        calls += [
            _call(f"{verb}z_tile", header, _UNARY, f"1.0 where x {sign} 0, else 0.0"),
            _call(
                f"{name}_int32",
                header,
                _SCALAR,
                f"1 where the integer x {sign} `param`, else 0",
                init=f"{name}_init",
            ),
            _call(
                f"{verb}_binary_tile",
                "eltwise_binary_sfpu",
                _BINARY,
                f"1.0 where x {sign} y, else 0.0",
            ),
        ]
    return calls


class SfpuInitOp(CallOp):
    """Prepares the SFPU for a family of calls. It undoes every other SFPU init, top-k's too."""

    THREADS: ClassVar = Thread.MATH


class SfpuOp(CallOp):
    """An elementwise call, as its row of the table describes it."""

    THREADS: ClassVar = Thread.MATH
    CALL: ClassVar[SfpuCall]


def _define(
    base: type[_OpT],
    name: str,
    call: SfpuCall,
    summary: str,
    operands: tuple[str, ...],
    choices: dict[str, tuple[str, ...]],
) -> type[_OpT]:
    """The op of a call or of its init, as a class statement would define it."""
    example = f"ttkernel.{name}({', '.join(f'%{operand}' for operand in operands)})"
    if choices:
        settings = (f'{key} = "{values[0]}"' for key, values in choices.items())
        example += f" {{{', '.join(settings)}}}"
    rules = "".join(f" `{key}` is one of {', '.join(values)}." for key, values in choices.items())
    constants = {"HEADER": call.header, "CALL": call, "LIMITS": choices}
    members = {
        "__doc__": f"{summary}{rules}\n\n```mlir\n{example}\n```\n",
        "__module__": __name__,
        "__annotations__": dict.fromkeys(constants, ClassVar[object]),
        "name": f"ttkernel.{name}",
        **constants,
        **{operand: operand_def(i32 if operand == "param" else INDEX) for operand in operands},
        **{key: prop_def(StringAttr) for key in choices},
    }
    defined = type(name.title().replace("_", "") + "Op", (base,), members)
    return irdl_op_definition(cast(type[_OpT], defined))


def _define_call(call: SfpuCall) -> type[SfpuOp]:
    target = "odst" if "odst" in call.operands else "idst"
    summary = f"{call.meaning}, into tile `{target}`.\n\nThe last SFPU init was `{call.init}`."
    return _define(SfpuOp, call.name, call, summary, call.operands, call.choices)


def _define_init(call: SfpuCall) -> type[SfpuInitOp]:
    users = ", ".join(f"`{other.name}`" for other in SFPU_CALLS if other.init == call.init)
    choices = call.choices if call.pools else {}
    return _define(SfpuInitOp, call.init, call, f"Prepares the SFPU for {users}.", (), choices)


SFPU_CALLS = _table()
SFPU = {call.name: _define_call(call) for call in SFPU_CALLS}
"""The op of each elementwise call, by the call's name."""
SFPU_INITS = {init: _define_init(call) for init, call in {c.init: c for c in SFPU_CALLS}.items()}
"""The op of each of their inits, by the init's name."""
