"""The assembly form, beyond what its lit tests pin."""

import random
import re
import subprocess
import sys
from io import StringIO
from pathlib import Path

import pytest

from sortir import api
from sortir.api.frontends import read_module
from sortir.api.registry import new_context
from sortir.dialects.pto.assembly_printer import AssemblyTarget
from sortir.dialects.source import MAX_SOURCE_BYTES
from support import program

PROGRAMS = Path(__file__).with_name("assembly.ptoasm").read_text().split("// -----")
TOKENS = [re.findall(r'"\w+"|->|[%!#.\w]+|\S', re.sub("//.*", "", text)) for text in PROGRAMS]
ODD = ["-1", "007", "9" * 5000, "%_1", "%a_1_2", "%0", "ui64", "i1", "\0", "٣", '"']


def printed(module):
    AssemblyTarget().emit(new_context(), module, output := StringIO())
    return output.getvalue()


def test_crlf_and_a_byte_order_mark_change_nothing():
    def windows(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    for name in ("x.ptoasm", "<input>"):
        plain, marked = (read_module(text, name) for text in (PROGRAMS[2], windows(PROGRAMS[2])))
        assert printed(plain) == printed(marked)
    with pytest.raises(api.SortirError, match=r"^x.ptoasm:3:8: error: expected a %value"):
        read_module(windows("// one\n\n  .arg 5"), "x.ptoasm")


def test_size_limit():
    with pytest.raises(api.SortirError, match="larger than the limit of 16 MiB"):
        read_module(" " * (MAX_SOURCE_BYTES + 1), "x.ptoasm")


def test_names_that_look_numbered():
    text = ".arg %_1 : i64 .arg %a_1_2 : i64 .arg %a : i64 .arg %a_7 : i64 .arg %0 : i64"
    module = read_module(f"{text} barrier #pto.pipe<PIPE_V>", "x.ptoasm")
    assert read_module(printed(module.clone()), "x.ptoasm").is_structurally_equivalent(module)


def test_a_module_with_a_host_has_no_assembly_form():
    module = read_module(api.compile(program("argmax", (1, 8)), "a5").ir, "x.mlir")
    with pytest.raises(api.SortirError, match=r"x.mlir:\d+:\d+: error: .* has no assembly form"):
        printed(module)


def test_damaged_assembly_is_refused_at_a_place_or_prints_back():
    rng = random.Random(0)
    for _ in range(150):
        tokens = list(rng.choice(TOKENS))
        at = rng.randrange(len(tokens))
        tokens[at : at + 1] = rng.choices(rng.choice([ODD, tokens]), k=rng.randrange(3))
        try:
            module = read_module(" ".join(tokens), "x.ptoasm")
        except api.SortirError as error:
            assert re.fullmatch(r"x.ptoasm:1:\d+", error.location)
        else:
            assert read_module(printed(module), "x.ptoasm").is_structurally_equivalent(module)


def test_lark_is_loaded_only_for_assembly():
    script = (
        "import sys; from sortir import api; import sortir.tools.opt;"
        "api.compile(sys.argv[1], 'a5'); sys.exit('lark' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, program("argmax", (1, 8))], check=True)
