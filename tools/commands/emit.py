"""`sortir emit`."""

from __future__ import annotations

import argparse

from ..job import Job


def main(arguments: argparse.Namespace) -> int:
    for path in Job.of(arguments).kernel("emit").emit(arguments.output, arguments.name):
        print(path)
    return 0
