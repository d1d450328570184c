"""`sortir emit`."""

from __future__ import annotations

import argparse

from ...api.frontends import read_module
from ...api.judging import record_source
from ..job import Job
from ..text_file import display_name, read_text


def main(arguments: argparse.Namespace) -> int:
    job = Job.of(arguments)
    if source := arguments.against:
        record_source(job.module, read_module(read_text(source), display_name(source)))
    for path in job.kernel("emit").emit(arguments.output, arguments.name):
        print(path)
    return 0
