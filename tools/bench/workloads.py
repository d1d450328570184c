"""Problems of one op, and those that servers commonly run."""

from __future__ import annotations

from typing import NamedTuple

from ...api.programs import OPS
from ...dialects.tensor_ops import Setting


class Workload(NamedTuple):
    op: str
    shape: tuple[int, ...]
    element: str
    settings: tuple[tuple[str, Setting], ...]

    @staticmethod
    def of(op: str, shape: str, element: str = "bf16", **settings: Setting) -> Workload:
        sizes = tuple(map(int, shape.split("x")))
        return Workload(op, sizes, element, ()).having(**settings)

    def having(self, **settings: Setting) -> Workload:
        return self._replace(settings=tuple((dict(self.settings) | settings).items()))

    @property
    def relaxed(self) -> Workload:
        """With the promise that the input holds no NaN."""
        return self.having(nnan=True)

    @property
    def stable(self) -> Workload:
        """With ties broken by position, if the op leaves that open."""
        return self.having(stable=True) if "stable" in OPS[self.op].SETTINGS else self

    def __str__(self) -> str:
        settings = (f"{name}={str(value).lower()}" for name, value in self.settings)
        return " ".join([self.op, "×".join(map(str, self.shape)), self.element, *settings])


SELECTIONS = {
    "decode-batch-1": Workload.of("topk", "1x50257", k=50),
    "llama-vocabulary": Workload.of("topk", "32x128256", k=32),
    "gpt-oss-vocabulary": Workload.of("topk", "8x201088", k=256),
    "vocabulary-shard": Workload.of("topk", "32x16384", k=32),
    "router-128": Workload.of("topk", "2048x128", k=8),
    "router-256": Workload.of("topk", "2048x256", k=8),
    "attention-indexer": Workload.of("topk", "32x32768", k=2048),
    "detection": Workload.of("topk", "32x8400", k=300),
    "sort-long": Workload.of("sort", "32x2048", descending=True),
    "sort-many": Workload.of("sort", "2048x512", descending=True),
}
SERVING = {
    **SELECTIONS,
    "greedy-llama": Workload.of("argmax", "32x128256"),
    "route-128": Workload.of("route", "2048x128", k=8),
    "route-grouped": Workload.of("route", "2048x256", k=8, groups=8, kept_groups=4),
    "sample-gpt2": Workload.of("sample", "8x50257", k=50, p=0.9, temperature=0.7),
}
