"""The shared printers, judged by running what they print against the interpreter's executor."""

import random
import shutil
import subprocess

import pytest
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, i16, i32

from sortir.api import SortirError
from sortir.api.frontends import read_module
from sortir.emit.cpp import CppPrinter
from sortir.emit.printer import callees
from sortir.emit.python import PythonPrinter
from sortir.interp.events import Thread
from sortir.interp.executor import Executor, Semantics
from sortir.lowering.builder import INDEX, Builder, maximum, minimum, select


class Cpp(CppPrinter):
    def device_op(self, op):
        raise AssertionError(op)


class Python(PythonPrinter):
    def device_op(self, op):
        raise AssertionError(op)


STEPS = [
    lambda a, b: a + b,
    lambda a, b: a * (b % 5),
    lambda a, b: a // (b % 7 + 1),
    lambda a, b: a - a // (b % 3 + 1),
    lambda a, b: (a & b) + 1,
    lambda a, b: a ^ b | 9,
    lambda a, b: (1 << b % 4) + (a >> 1),
    lambda a, b: select((a < b) & (b > 40) | (a <= 3), a, b + 1),
    minimum,
    maximum,
]
WRAPPING = [lambda a, b: a - b, lambda a, b: a * b + -77777]


def random_function(seed, type):
    """A loop that carries two values through random arithmetic."""
    rng = random.Random(seed)
    steps = STEPS if type == INDEX else STEPS + WRAPPING * 2
    b = Builder(f"f{seed}", [("int", type), ("lambda", type)])

    def body(i, carried):
        pool = [*map(b.wrap, carried), b.cast(i, type)]
        for _ in range(5):
            pool.append(rng.choice(steps)(pool[-1], rng.choice(pool)))
        return carried[1], b.value(pool[-1] % 1000 if type == INDEX else pool[-1], type)

    first, second = map(b.wrap, b.fold(0, 6, b.arguments, body))
    return b.finish((first ^ second).value)


def interpret(function, *arguments):
    executor = Executor(ModuleOp([function.clone()]), Semantics(), True)
    with pytest.raises(StopIteration) as stop:
        next(executor.function(function.sym_name.data, "")(Thread("", ""), arguments))
    return stop.value.value[0]


def test_python_computes_what_the_ir_does():
    for seed in range(40):
        function, printer, scope = random_function(seed, INDEX), Python(), {}
        printer.function(function)
        exec(printer.text, scope)
        assert scope[f"f{seed}"](31, 700) == interpret(function, 31, 700), printer.text


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_cpp_computes_what_the_ir_does(tmp_path):
    functions = [random_function(seed, (INDEX, i32, i16)[seed % 3]) for seed in range(90)]
    printer = Cpp()
    for header in ("algorithm", "cstdint", "cstdio"):
        printer.line(f"#include <{header}>")
    for function in functions:
        printer.function(function)
    with printer.compound("int main()"):
        for seed in range(len(functions)):
            cast = "int16_t" if seed % 3 == 2 else "int32_t"
            printer.call("printf", '"%d "', f"{cast}(f{seed}(31, 700))")
    (tmp_path / "a.cpp").write_text(printer.text)
    subprocess.run(["g++", "-Wparentheses", "-Werror", "a.cpp"], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "a.out"]).split()
    assert list(map(int, printed)) == [interpret(function, 31, 700) for function in functions]


BRANCH = """
func.func @"class; 1"(%n: index, %c: i1) -> index {
  %r = scf.if %c -> (index) {
    %1 = arith.addi %n, %n : index
    scf.yield %1 : index
  } else {
    scf.yield %n : index
  }
  scf.if %c {
  }
  func.return %r : index
}"""


def test_branches_give_values_and_names_become_identifiers():
    printer, scope = Python(), {}
    printer.function(read_module(BRANCH, "t").body.block.first_op)
    exec(printer.text, scope)
    assert (scope["class_1"](4, True), scope["class_1"](4, False)) == (8, 4)


def test_a_comment_stays_one_line():
    printer = Cpp()
    printer.comment("a\nsystem();\r??/\\")
    assert printer.text == "// a_system();__?/_\n"


def test_an_unknown_scalar_op_is_refused():
    text = """func.func @f(%a: f32) -> f32 {
      %r = arith.maximumf %a, %a : f32
      func.return %r : f32
    }"""
    for printer in (Cpp(), Python()):
        with pytest.raises(SortirError, match=r"t:2:7: error: 'arith\.maximumf' cannot be emitted"):
            printer.function(read_module(text, "t").body.block.first_op)


def test_callees_come_first_and_recursion_is_refused():
    def module(last):
        calls = {"a": "func.call @b() : () -> ()", "b": "func.call @c() : () -> ()", "c": last}
        text = "".join(f"func.func @{f}() {{\n{op}\nfunc.return\n}}\n" for f, op in calls.items())
        found = read_module(text, "t")
        return found, next(op for op in found.ops if isinstance(op, func.FuncOp))

    assert [each.sym_name.data for each in callees(*module(""))] == ["c", "b"]
    with pytest.raises(SortirError, match="is recursive"):
        callees(*module("func.call @a() : () -> ()"))
