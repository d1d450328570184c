"""`sortir audit`."""

from __future__ import annotations

import argparse
from dataclasses import asdict

from ..job import Job
from ..progress import sharing
from ..reports import Report, heading


def main(arguments: argparse.Namespace) -> int:
    job, errors = Job.of(arguments), 0
    with Report(arguments.json) as report:
        for kernel in job.kernels():
            with sharing(f"{kernel.target}: auditing") as progress:
                audit = kernel.audit(full_walk=arguments.full_walk, progress=progress)
            errors += audit.errors
            content = {
                "findings": [asdict(finding) for finding in audit],
                "safe": [{"subject": name, "description": what} for name, what in audit.safe],
                "totals": audit.totals,
            }
            report.add(kernel, content, f"{heading(kernel)}\n{audit}")
    return job.status(errors > 0)
