"""Runs each lit file as one test."""

import subprocess
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parent
FILES = sorted(
    str(path.relative_to(ROOT))
    for pattern in ("*.mlir", "*.ptoasm")
    for path in ROOT.rglob(pattern)
    if not {"inputs", "Output"} & set(path.relative_to(ROOT).parts)
)


@pytest.mark.parametrize("file", FILES)
def test_lit(file, tmp_path):
    lit = Path(sysconfig.get_path("scripts"), "lit")
    command = [lit, "-v", f"-Doutput={tmp_path}", ROOT / file]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
