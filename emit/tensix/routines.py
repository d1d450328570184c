"""The C++ of `sfpu` routines: a function of `TTI_SFP…` macros for each.

The most frequent instructions get short macros, constants are spelt whole, and what repeats is a
loop that the compiler unrolls. The machine code is the routine's, instruction for instruction.
"""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...dialects import sfpu
from ...dialects.sfpu import base
from ...dialects.sfpu import instructions as ops
from ..cpp import CppPrinter, float_literal
from ..printer import needed
from .repeats import Course, Stretch, stretches

NAMESPACE = "routines"
INIT = "MATH((_llk_math_eltwise_unary_sfpu_init_<SfpuType::unused>()))"
_NAMED = {base.ZERO: "ZERO", base.ONE: "ONE", base.MINUS_ONE: "MINUS_ONE"}
_NAMED[base.LANE_TIMES_TWO] = "TWICE_LANE"
_REGISTERS = [_NAMED.get(number, f"L{number}") for number in range(16)]
RESERVED = (NAMESPACE, "Register", "vec", *_REGISTERS)

_NO_INCREMENT = {"wormhole": "ADDR_MOD_3", "blackhole": "ADDR_MOD_7"}
"""The address modifier that the init sets to leave DST's counter alone. Wormhole's start adds 4."""
_SHORTHANDS = {
    "vec": """\
// The address in DST of one of a tile's 32 vectors. Tiles count from the routine's first.
constexpr uint32_t vec(uint32_t tile, uint32_t vector) {{ return 64 * tile + 2 * vector; }}""",
    "LOAD": "#define LOAD(reg, address) TTI_SFPLOAD(reg, LOAD_INT32, {mod}, address)",
    "STORE": "#define STORE(reg, address) TTI_SFPSTORE(reg, STORE_INT32, {mod}, address)",
    "ORDER": "#define ORDER(greater, lesser) TTI_SFPSWAP(0, greater, lesser, SWAP_VEC_MIN_MAX)",
    "EXCHANGE": "#define EXCHANGE(a, b) TTI_SFPSWAP(0, a, b, SWAP_SWAP)",
    "TRANSPOSE_ROWS": """\
// Among L0 to L3, and among L4 to L7, row i of register j changes places with row j of register i.
#define TRANSPOSE_ROWS() TTI_SFPTRANSP(0, 0, 0, 0)""",
    "BIT_AND": "#define BIT_AND(reg, other) TTI_SFPAND(0, other, reg, 0)",
    "BIT_OR": "#define BIT_OR(reg, other) TTI_SFPOR(0, other, reg, 0)",
    "BIT_XOR": "#define BIT_XOR(reg, other) TTI_SFPXOR(0, other, reg, 0)",
    "SHIFT": "#define SHIFT(reg, left) TTI_SFPSHFT(((left) & 0xfff), 0, reg, SHFT_IMM)",
    "ADD_INT": "#define ADD_INT(sum, a, n) TTI_SFPIADD(((n) & 0xfff), a, sum, IADD_IMM)",
    "MOVE": "#define MOVE(to, from) TTI_SFPMOV(0, from, to, 0)",
    "ADD": "#define ADD(sum, a, b) TTI_SFPADD(ONE, a, b, sum, 0)",
    "MUL": "#define MUL(product, a, b) TTI_SFPMUL(a, b, ZERO, product, 0)",
    "MAD": "#define MAD(sum, a, b, c) TTI_SFPMAD(a, b, c, sum, 0)  // a * b + c",
    "SET_WORD": """\
// A constant takes one instruction for its high half, and one for a low half other than 0.
#define SET_WORD(reg, word)                                                     \\
    do {{                                                                        \\
        TTI_SFPLOADI(reg, LOADI_FLOATB, ((word) >> 16));                        \\
        if ((word) & 0xffff) TTI_SFPLOADI(reg, LOADI_LOWER, ((word) & 0xffff)); \\
    }} while (0)""",
    "SET_FLOAT": "#define SET_FLOAT(reg, x) SET_WORD(reg, __builtin_bit_cast(uint32_t, x))",
}
_SHORT: Mapping[tuple[type, str], str] = {
    (ops.LoadOp, "int32"): "LOAD({vd}, #)",
    (ops.StoreOp, "int32"): "STORE({vd}, #)",
    (ops.SwapOp, "vec_min_max"): "ORDER({vc}, {vd})",
    (ops.SwapOp, "swap"): "EXCHANGE({vc}, {vd})",
    (ops.TransposeOp, ""): "TRANSPOSE_ROWS()",
    (ops.AndOp, ""): "BIT_AND({vd}, {vc})",
    (ops.OrOp, ""): "BIT_OR({vd}, {vc})",
    (ops.XorOp, ""): "BIT_XOR({vd}, {vc})",
    (ops.ShiftOp, "imm"): "SHIFT({vd}, #)",
    (ops.IntegerAddOp, "imm"): "ADD_INT({vd}, {vc}, #)",
    (ops.MoveOp, ""): "MOVE({vd}, {vc})",
    (ops.AddOp, ""): "ADD({vd}, {vb}, {vc})",
    (ops.MultiplyOp, ""): "MUL({vd}, {va}, {vb})",
    (ops.MultiplyAddOp, ""): "MAD({vd}, {va}, {vb}, {vc})",
}
_ON_INTEGERS = (ops.AndOp, ops.OrOp, ops.XorOp, ops.NotOp, ops.IntegerAddOp, ops.ShiftOp)
_MOST_ON_A_LINE = 4


class _Statement(NamedTuple):
    text: str
    """A `#` stands for the number. A comment starts with its slashes."""
    number: int = 0
    is_address: bool = False
    depth: int = 0
    """How many conditions on the lanes it lies within."""
    writes: frozenset[int] = frozenset()


def declare_routines(
    printer: CppPrinter, routines: Sequence[sfpu.RoutineOp]
) -> Mapping[sfpu.RoutineOp, str]:
    """Prints what each routine does, and gives its name. The code goes to the end of the file."""
    printer.comment("The math thread's vector code, which is at the end of this file.")
    printer.line(f"#ifdef TRISC_MATH\nnamespace {NAMESPACE} {{")
    names = {op: printer.symbol(op.sym_name.data) for op in routines}
    for op in routines:
        printer.paragraph(op.about.data)
        with printer.scope():
            # GCC would copy a routine for each constant argument, and overflow the core's code.
            printer.statement(f"[[gnu::noinline, gnu::noclone]] {_signature(printer, op)[0]}")
    printer.line(f"}}  // namespace {NAMESPACE}\n#endif\n")
    return {op: f"{NAMESPACE}::{name}" for op, name in names.items()}


def define_routines(printer: CppPrinter, routines: Sequence[sfpu.RoutineOp], chip: str) -> None:
    printer.line(f"\n#ifdef TRISC_MATH\nnamespace {NAMESPACE} {{\n")
    printer.comment("The vector registers. Those in words are constants.")
    with printer.bracketed("enum Register : uint32_t {", "};"):
        printer.line(", ".join(_REGISTERS))
    instructions = [x for op in routines for x in op.routine.instructions]
    modes = {_mode_name(x): x.form.value for x in instructions if x.mode}
    if "LOADI_FLOATB" in modes:
        modes["LOADI_LOWER"] = ops.LoadImmediateOp.MODES["lower"].value
    for name, value in sorted(modes.items()):
        printer.statement(f"constexpr uint32_t {name} = {value}")
    with printer.preceded_by(lambda text: _shorthands(text, chip)):
        for op in routines:
            printer.line()
            printer.paragraph(op.about.data)
            _define(printer, op, chip)
    printer.line(f"\n}}  // namespace {NAMESPACE}\n#endif")


def _shorthands(text: str, chip: str) -> str:
    found = needed(_SHORTHANDS, text)
    return "".join(f"\n{each.format(mod=_NO_INCREMENT[chip])}" for each in found)


def _signature(printer: CppPrinter, op: sfpu.RoutineOp) -> tuple[str, list[str]]:
    hints = (each.name_hint or "offset" for each in op.body.block.args)
    names = [printer.fresh(hint) for hint in ("first_tile", *hints)]
    listed = ", ".join(f"uint32_t {name}" for name in names)
    return f"static void {printer.symbol(op.sym_name.data)}({listed})", names


def _define(printer: CppPrinter, op: sfpu.RoutineOp, chip: str) -> None:
    with printer.scope():
        signature, (tile, *parameters) = _signature(printer, op)
        body = list(_statements(op.routine.body, parameters, chip))
        shapes = [each._replace(number=0) for each in body]
        with printer.compound(signature):
            printer.statement(f"_llk_math_eltwise_sfpu_start_({tile})")
            straight: list[_Statement] = []
            for stretch in stretches(shapes, [each.number for each in body]):
                if stretch.turns == 1:
                    straight.append(_filled(body[stretch.start], stretch.courses[0], "", {}))
                    continue
                _print(printer, straight)
                straight = []
                _loop(printer, stretch, body)
            _print(printer, straight)
            printer.statement("_llk_math_eltwise_sfpu_done_()")


def _loop(printer: CppPrinter, loop: Stretch, body: Sequence[_Statement]) -> None:
    """A `TTI_` macro needs constants, so the loop must be unrolled."""
    printer.line(f"#pragma GCC unroll {loop.turns}")
    with printer.scope():
        i = printer.fresh("i")
        with printer.compound(f"for (int {i} = 0; {i} < {loop.turns}; ++{i})"):
            tables = {table: printer.fresh("step") for table in loop.tables}
            for table, name in tables.items():
                printer.statement(f"constexpr int {name}[] = {{{', '.join(map(str, table))}}}")
            pairs = zip(body[loop.start :], loop.courses, strict=False)
            _print(printer, [_filled(each, course, i, tables) for each, course in pairs])


def _filled(
    statement: _Statement, course: Course, i: str, tables: Mapping[tuple[int, ...], str]
) -> _Statement:
    """The statement with its number, which in a loop may depend on `i`."""
    if statement.text.startswith("//"):
        return statement
    tile, first = (
        divmod(course.first, base.TILE_VECTORS) if statement.is_address else (0, course.first)
    )
    varying = f"{tables[course.table]}[{i}]" if course.table else ""
    if course.step:
        varying = i if abs(course.step) == 1 else f"{abs(course.step)} * {i}"
    terms = [str(first)] * (first != 0 or course.step < 0 or not varying) + [varying] * bool(
        varying
    )
    text = (" - " if course.step < 0 else " + ").join(terms)
    text = f"vec({tile}, {text})" if statement.is_address else f"({text})" if " " in text else text
    return statement._replace(text=statement.text.replace("#", text))


def _print(printer: CppPrinter, statements: Sequence[_Statement]) -> None:
    """Short statements of one kind share a line, if they write different registers."""
    lines: list[list[_Statement]] = []
    for each in statements:
        line = lines[-1] if lines else []
        joins = 0 < len(line) < _MOST_ON_A_LINE and all(_are_parallel(each, x) for x in line)
        if joins and len("; ".join(x.text for x in (*line, each))) < 100:
            line.append(each)
        else:
            lines.append([each])
    for line in lines:
        if (text := line[0].text).startswith("//"):
            printer.gap()
            printer.paragraph(text[2:], hanging=True)
        else:
            printer.line("    " * line[0].depth + " ".join(f"{each.text};" for each in line))


def _are_parallel(a: _Statement, b: _Statement) -> bool:
    kind = a.text.split("(")[0]
    is_alike = kind in _SHORTHANDS and b.text.startswith(f"{kind}(") and "SET" not in kind
    return is_alike and a.depth == b.depth and a.writes.isdisjoint(b.writes)


def _statements(
    body: Sequence[sfpu.Instruction | str], parameters: Sequence[str], chip: str
) -> Iterator[_Statement]:
    depth, outer, skip = 0, list[int](), False
    for position, each in enumerate(body):
        if isinstance(each, str):
            text = each if " = " in each else f"{each[:1].upper()}{each[1:].rstrip('.')}."
            yield _Statement(f"//{text}")
        elif skip:
            skip = False
        elif (each.op, each.mode) == (ops.LoadImmediateOp, "floatb") and each.parameter is None:
            text, skip = _constant(each, body[position + 1 :])
            yield _Statement(text, depth=depth)
        else:
            if each.op in (ops.EnableLanesOp, ops.PopFlagsOp):
                depth = outer.pop() if each.op is ops.PopFlagsOp else 0
            yield _instruction(each, parameters, chip)._replace(depth=depth)
            if each.op is ops.PushFlagsOp:
                outer.append(depth)
            elif each.form.sets_flags and each.op not in (ops.EnableLanesOp, ops.PopFlagsOp):
                depth = len(outer) + 1


def _constant(high: sfpu.Instruction, rest: Sequence[sfpu.Instruction | str]) -> tuple[str, bool]:
    """A constant's statement, and whether that takes in the next instruction too."""
    low = rest[0] if rest and not isinstance(rest[0], str) else high
    is_pair = low._replace(imm=0) == high._replace(mode="lower", imm=0) and bool(low.imm)
    word, register = (high.imm or 0) << 16 | (low.imm or 0) * is_pair, high.vd
    later = [x for x in rest[is_pair:] if not isinstance(x, str)]
    if later and later[0].op is ops.ConfigureOp and register == 0:
        register = later[0].vd
    reader = next((x.op for x in later if register in x.reads), None)
    (real,) = struct.unpack("f", struct.pack("I", word))
    name = _REGISTERS[high.vd or 0]
    if abs(real) >= 2.0**-126 and reader not in _ON_INTEGERS:  # NaN fails the comparison.
        return f"SET_FLOAT({name}, {float_literal(real).text})", is_pair
    return f"SET_WORD({name}, {word:#010x}u)", is_pair


def _instruction(instruction: sfpu.Instruction, parameters: Sequence[str], chip: str) -> _Statement:
    named = {x: getattr(instruction, x) for x in ("vd", "vc", "vb", "va")}
    fields: dict[str, str] = {
        x: _REGISTERS[number] for x, number in named.items() if number is not None
    }
    if instruction.op is ops.ConfigureOp and instruction.vd == base.LANE_CONFIG:
        fields["vd"] = f"/*lane_config=*/{base.LANE_CONFIG}"
    fields |= {"addr_mod": _NO_INCREMENT[chip]}
    fields |= {"mode": _mode_name(instruction)} if instruction.mode else {}
    number, is_address = instruction.imm or 0, instruction.op in (ops.LoadOp, ops.StoreOp)
    is_address &= number >= 0 and number % 2 == 0
    if instruction.parameter is not None:
        name = parameters[instruction.parameter]
        fields["imm"] = f"{name} + #" if number or is_address else name
    elif instruction.imm is not None:
        is_bits = not is_address and number >= 1 << 11
        fields["imm"] = f"{number:#06x}" if is_bits else "# & 0xfff" if number < 0 else "#"
    # A `TTI_` macro needs constants. A `TT_` one has the processor put the instruction together.
    text = f"{'TTI' if instruction.parameter is None else 'TT'}_{_macro(instruction)}"
    is_plain = instruction.parameter is None
    is_plain &= instruction.op is not ops.AddOp or instruction.va == base.ONE
    is_plain &= instruction.op is not ops.MultiplyOp or instruction.vc == base.ZERO
    if is_plain and (short := _SHORT.get((instruction.op, instruction.mode))):
        text = short.format(**fields)
    elif arguments := instruction.op.MACRO.split():
        text += f"({', '.join(fields.get(each, '0') for each in arguments)})"
    number = 0 if "#" not in text else number // 2 if is_address else number

    return _Statement(text, number, is_address, 0, frozenset(instruction.writes))


def _mode_name(instruction: sfpu.Instruction) -> str:
    return f"{_macro(instruction).removeprefix('SFP').lstrip('_')}_{instruction.mode.upper()}"


def _macro(instruction: sfpu.Instruction) -> str:
    return instruction.op.name.removeprefix("sfpu.").upper()
