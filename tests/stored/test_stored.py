"""IR that a release wrote still opens and gives the right results. Never regenerate these files."""

from pathlib import Path

import pytest

from sortir import api
from sortir.api.frontends import read_module
from sortir.api.judging import judge_run
from support import data

INPUTS = Path(__file__).parent / "inputs"
FILES = [str(x.relative_to(INPUTS)) for x in sorted(INPUTS.glob("*/*.mlir")) if x.stem != "source"]


@pytest.mark.parametrize("file", FILES)
def test_stored_ir_computes_its_source(file):
    source = read_module((INPUTS / file).with_stem("source").read_text(), "source.mlir")
    kernel, x = api.compile((INPUTS / file).read_text()), data((3, 100), "bf16", "ties")
    x[1, 0] = 9
    verdict = judge_run(source, kernel.target, [x], kernel(x))
    assert verdict.mismatch is None and not verdict.unjudged
    assert not any(finding.is_error for finding in kernel.audit())
