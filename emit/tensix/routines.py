"""The C++ of `sfpu` routines: a function of `TTI_SFP…` macros for each."""

from collections.abc import Mapping, Sequence

from ...dialects import sfpu
from ...dialects.sfpu import instructions as ops
from ..cpp import CppPrinter

NAMESPACE = "routines"
INIT = "MATH((_llk_math_eltwise_unary_sfpu_init_<SfpuType::unused>()))"

_NO_INCREMENT = {"wormhole": "ADDR_MOD_3", "blackhole": "ADDR_MOD_7"}
"""The address modifier that the init sets to leave DST's counter alone. Wormhole's start adds 4."""
_REGISTERS = ", ".join(f"L{number}" for number in range(16))


def _mode_name(instruction: sfpu.Instruction) -> str:
    return f"{_macro(instruction).removeprefix('SFP').lstrip('_')}_{instruction.mode.upper()}"


def _macro(instruction: sfpu.Instruction) -> str:
    return instruction.op.name.removeprefix("sfpu.").upper()


def print_routines(
    printer: CppPrinter, routines: Sequence[sfpu.RoutineOp], chip: str
) -> Mapping[sfpu.RoutineOp, str]:
    """Prints the routines for the math thread, and gives the name of each."""
    plain = [op.routine for op in routines]
    modes = {_mode_name(x): x.form.value for each in plain for x in each.instructions if x.mode}
    printer.line("#ifdef TRISC_MATH")
    printer.line(f"namespace {NAMESPACE} {{")
    printer.line()
    printer.comment("L9 is 0, L10 is 1.0, L11 is -1.0, and L15 is twice the number of each lane.")
    printer.line(f"enum Register : uint32_t {{ {_REGISTERS} }};")
    for name, value in sorted(modes.items()):
        printer.statement(f"constexpr uint32_t {name} = {value}")
    names = {op: printer.symbol(op.sym_name.data) for op in routines}
    for op, routine in zip(routines, plain, strict=True):
        printer.line()
        printer.paragraph(routine.about)
        with printer.scope():
            tile = printer.fresh("first_tile")
            parameters = [printer.fresh(each) for each in routine.parameters]
            listed = ", ".join(f"uint32_t {each}" for each in (tile, *parameters))
            with printer.compound(f"[[gnu::noinline]] static void {names[op]}({listed})"):
                printer.statement(f"_llk_math_eltwise_sfpu_start_({tile})")
                for each in routine.body:
                    if isinstance(each, str):
                        printer.comment(f"{each[:1].upper()}{each[1:].rstrip('.')}.")
                    else:
                        printer.statement(_spell(each, parameters, chip))
                printer.statement("_llk_math_eltwise_sfpu_done_()")
    printer.line()
    printer.line(f"}}  // namespace {NAMESPACE}")
    printer.line("#endif")
    printer.line()
    return {op: f"{NAMESPACE}::{name}" for op, name in names.items()}


def _spell(instruction: sfpu.Instruction, parameters: Sequence[str], chip: str) -> str:
    def argument(field: str) -> str:
        if field == "mode":
            return _mode_name(instruction) if instruction.mode else "0"
        if field == "addr_mod":
            return _NO_INCREMENT[chip]
        if (value := getattr(instruction, field, None)) is None:
            return "0"
        if field != "imm":
            return f"L{value}"
        if instruction.parameter is not None:
            addend = f" {'-' if value < 0 else '+'} {abs(value)}" if value else ""
            return parameters[instruction.parameter] + addend
        is_bits = instruction.op not in (ops.LoadOp, ops.StoreOp) and value >= 1 << 11
        return f"{value} & 0xfff" if value < 0 else f"{value:#06x}" if is_bits else str(value)

    # A `TTI_` macro needs constants. A `TT_` one has the processor put the instruction together.
    macro = f"{'TTI' if instruction.parameter is None else 'TT'}_{_macro(instruction)}"
    fields = instruction.op.MACRO.split()
    return f"{macro}({', '.join(map(argument, fields))})" if fields else macro
