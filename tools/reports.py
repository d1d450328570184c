"""What the reports of `run`, `audit` and `cost` share."""

from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from typing import Self

from ..analysis.cost import Cost
from ..api.kernel import Kernel


class Report:
    """One section for each target: printed as it comes, or as one JSON object at the end."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._sections: list[Mapping[str, object]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if self._as_json and error is None:
            print(json.dumps({"targets": self._sections}, indent=2))

    def add(
        self, kernel: Kernel, content: Mapping[str, object], text: str, is_error: bool = False
    ) -> None:
        self._sections.append({"target": kernel.target, "plans": kernel.plans, **content})
        if not self._as_json:
            print(text, file=sys.stderr if is_error else sys.stdout, flush=True)


def heading(kernel: Kernel) -> str:
    return f"{kernel.target}: {'; '.join(kernel.plans) or 'lowered IR'}"


def estimate(cost: Cost) -> str:
    cores = f"{cost.cores} core{'s' * (cost.cores != 1)}"
    return f"{cost.microseconds:,.1f} µs modelled: {cost.cycles:,.0f} cycles on {cores}"
