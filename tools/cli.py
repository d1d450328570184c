"""`sortir`: reads the command line, and loads the one command that it names."""

from __future__ import annotations

import importlib
from collections.abc import Sequence

from .exits import exit_status
from .options import parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    name = f".commands.{arguments.command}"
    return exit_status(lambda: importlib.import_module(name, __package__).main(arguments))
