"""The commands, Python and IR in the docs work."""

import contextlib
import inspect
import io
import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from sortir.api import registry
from sortir.api.families import load
from sortir.api.frontends import read_module
from sortir.dialects.source import LocatingParser
from sortir.tools import cli, opt
from support import data

ROOT = Path(__file__).parent.parent
ALL_PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [str(page.relative_to(ROOT)) for page in ALL_PAGES if page.parent.name != "reference"]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.fixture
def in_a_copy(tmp_path, monkeypatch):
    """Commands write into an empty folder, from which the examples and tests are visible."""
    for folder in ("examples", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)


def output_of(command):
    program, *arguments = shlex.split(command, comments=True)
    if program == "cat":
        return Path(*arguments).read_text()
    with (
        contextlib.redirect_stdout(printed := io.StringIO()),
        contextlib.redirect_stderr(printed),
    ):
        status = {"sortir": cli.main, "sortir-opt": opt.main}[program](arguments)
    return printed.getvalue() + (f"(exit status {status})" if status else "")


@pytest.mark.parametrize("page", PAGES)
def test_page(page, in_a_copy):
    """Each line shown under a command is printed by it, in order. `…` stands for anything."""
    text = (ROOT / page).read_text()
    for block in blocks(text, "mlir"):
        read_module(block, page)
    for block in blocks(text, "console"):
        for step in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            command, *shown = step.splitlines()
            printed, position = output_of(command), 0
            for part in filter(None, (x.strip() for line in shown for x in line.split("…"))):
                assert part in printed[position:], f"{command}\nlacks: {part}\n{printed[:3000]}"
                position = printed.index(part, position) + len(part)
            assert "(exit status" not in printed[position:], f"{command}\n{printed[-3000:]}"
    scope = {}
    for block in blocks(text, "python"):
        exec(block, scope)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    for page in ALL_PAGES:
        prose = re.sub(r"(`+).*?\1", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"


@pytest.mark.parametrize("dialect", registry.DIALECTS)
def test_every_op_has_an_example_that_parses(dialect):
    """Examples may use the type aliases that their dialect's docstring defines."""
    place = registry.DIALECTS[dialect]
    aliases = re.findall(r"^(!\w+) = (.*)", load(f"{place.split(':')[0]}:__doc__"), re.MULTILINE)
    for op in load(place).operations:
        specification = inspect.getdoc(op)
        for alias, type in aliases:
            specification = re.sub(rf"{alias}\b(?!\.)", type, specification)
        examples = blocks(specification, "mlir")
        assert any(op.name in example for example in examples), f"{op.name} has no example"
        for example in examples:
            parser = LocatingParser(registry.new_context(), example, op.name)
            while parser.parse_optional_operation():
                pass
            assert parser.pos == len(example), example


def test_the_sampling_example(tmp_path, monkeypatch, capsys):
    logits = data((2, 300))
    logits[0, 17] = logits[1, 280] = 30
    np.save(tmp_path / "logits.npy", logits)
    monkeypatch.setattr(sys, "argv", ["sample_tokens.py", str(tmp_path / "logits.npy"), "a5"])
    runpy.run_path(str(ROOT / "examples/sample_tokens.py"))
    assert re.match(r"a5 +17 \(-?0.000\) 280 \(-?0.000\)", capsys.readouterr().out)
