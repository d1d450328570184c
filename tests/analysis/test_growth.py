"""At a server's sizes, the work of `cost` hardly grows with the rows."""

import pytest

from sortir import api
from sortir.analysis.folding import Folder
from support import program


@pytest.mark.parametrize(
    ("target", "op", "rows", "width", "k"),
    [
        ("wormhole", "route", 32768, 384, 8),
        ("trn2", "route", 32768, 384, 8),
        ("a5", "route", 32768, 384, 8),
        ("trn2", "topk", 25, 151936, 50),
        ("a5", "topk", 170, 151936, 50),
    ],
)
def test_ten_times_the_rows_take_at_most_twice_the_steps(monkeypatch, target, op, rows, width, k):
    steps, log_step = [], Folder.log_step
    monkeypatch.setattr(Folder, "log_step", lambda *x: steps.append(1) or log_step(*x))

    def walked(rows):
        steps.clear()
        api.compile(program(op, (rows, width), "bf16", k=k), target).cost()
        return len(steps)

    assert 0 < walked(10 * rows) <= 2 * walked(rows)
