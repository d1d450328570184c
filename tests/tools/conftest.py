from typing import NamedTuple

import pytest

from sortir.tools import cli


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def sortir(capsys, tmp_path, monkeypatch):
    """Runs a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        status = cli.main([*line.split(), *more])
        return Done(status, *capsys.readouterr())

    return run


@pytest.fixture
def refusal(sortir):
    """The one line that a command line is refused with."""

    def run(line):
        done = sortir(line)
        assert (done.status, done.out, done.err.count("\n")) == (2, "", 1), done
        return done.err

    return run
