"""The example of a sharded vocabulary gives the unsharded tokens, ties and all."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from support import data

EXAMPLE = Path(__file__).parents[2] / "examples/sharded_vocabulary/sample.py"


@pytest.mark.parametrize("target", ["a5"])
def test_sharded_tokens_are_the_unsharded_ones(tmp_path, monkeypatch, capsys, target):
    np.save(tmp_path / "logits.npy", np.minimum(data((3, 401), kind="ties"), 2))
    arguments = tmp_path / "logits.npy", "--chips", "3", "--target", target, "-o", tmp_path
    monkeypatch.setattr(sys, "argv", ["sample.py", *map(str, arguments)])
    assert runpy.run_path(str(EXAMPLE))["main"]() == 0
    sharded, unsharded = (line.split("[")[1] for line in capsys.readouterr().out.splitlines()[:2])
    assert sharded == unsharded
    assert {"candidates", "merge"} < {path.stem for path in tmp_path.iterdir()}
