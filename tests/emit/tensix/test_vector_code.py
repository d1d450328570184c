"""However a routine is spelt, its C++ issues the routine's instructions, one for one."""

import re
import shutil
import subprocess

import pytest

from sortir import api
from sortir.api.frontends import read_module
from sortir.dialects import sfpu
from sortir.dialects.sfpu import instructions as ops
from sortir.emit.tensix.repeats import Course, stretches
from support import program

STAND_INS = """#include <cstdint>
#include <cstdio>
#define TRISC_MATH
#define ADDR_MOD_3 3
#define _llk_math_eltwise_sfpu_start_(tile)
#define _llk_math_eltwise_sfpu_done_()
template <typename... T> void issue(const char* name, T... x) {
    std::printf("%s", name), (std::printf(" %d", int(x)), ...), std::puts("");
}
"""


def issued(instruction, parameters):
    fields = instruction._asdict() | {"mode": instruction.form.value, "addr_mod": 3}
    if instruction.parameter is not None:
        fields["imm"] += parameters[instruction.parameter]
    elif (fields["imm"] or 0) < 0:
        fields["imm"] &= 0xFFF
    numbers = (str(fields.get(name) or 0) for name in instruction.op.MACRO.split())
    return " ".join([instruction.op.name[5:].upper(), *numbers])


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_the_cpp_issues_the_instructions_of_the_ir(tmp_path):
    kernel = api.compile(program("route", (32, 64), "bf16", k=4), "wormhole")
    module = read_module(kernel.ir, "<test>")
    routines = {x.sym_name.data: x.routine for x in module.ops if isinstance(x, sfpu.RoutineOp)}
    source, calls, expected = [STAND_INS], [], []
    for name in {x.op.name[5:].upper() for each in routines.values() for x in each.instructions}:
        call = f' issue("{name}")' if name == "SFPNOP" else f'(...) issue("{name}", __VA_ARGS__)'
        source += [f"#define TTI_{name}{call}", f"#define TT_{name}{call}"]
    for n, path in enumerate(x for x in kernel.emit(tmp_path) if x.name.endswith("compute.cpp")):
        code = path.read_text().split("#ifdef TRISC_MATH")[-1].removesuffix("#endif\n")
        source.append(code.replace("namespace routines {", f"namespace file{n} {{"))
        for name in re.findall(r"^static void (\w+)", code, re.MULTILINE):
            parameters = [100 * (n + 1) for n in range(len(routines[name].parameters))]
            calls.append(f"file{n}::{name}({', '.join(map(str, [0, *parameters]))});")
            expected += (issued(each, parameters) for each in routines[name].instructions)
    text = "\n".join([*source, "int main() {", *calls, "}"])
    (tmp_path / "main.cpp").write_text(text)
    subprocess.run(["g++", "-std=c++17", "main.cpp", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "main", text=True).splitlines() == expected
    assert any(x.op is ops.SwapOp for each in routines.values() for x in each.instructions)
    assert "#pragma GCC unroll" in text and re.search(r"SET_FLOAT\(L\d, 1\.442695f\)", text)


def test_a_repeat_becomes_a_loop_with_steps_or_a_table():
    numbers = [7, *(x for pair in zip([6, 4, 2, 0], [9, 1, 2, 5], strict=True) for x in pair), 3]
    first, loop, last = stretches("xababababa", numbers)
    assert (first.turns, loop.start, loop.turns, last.start) == (1, 1, 4, 9)
    assert loop.courses == [Course(6, -2), Course(1, table=(8, 0, 1, 4))]
