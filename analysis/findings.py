"""What an audit reports."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ..interp.events import Violation


@dataclass(frozen=True)
class Finding:
    rule: str
    verdict: str
    is_error: bool
    location: str
    message: str
    fix: str
    other_location: str | None = None
    """The second op concerned, if there is one."""
    core: str = ""
    iteration: tuple[int, ...] = ()
    """With `core`, where it first occurs: the indices of the loops around the op."""
    subject: str = ""

    @staticmethod
    def of(violation: Violation) -> Finding:
        rule, site, other = violation.rule, violation.site, violation.other
        assert site
        return Finding(
            rule.name,
            rule.verdict,
            rule.is_error,
            site.location,
            f"'{site.name}' {violation.message}",
            rule.fix,
            other.location if other else None,
            str(site.thread),
            site.iteration,
            violation.subject,
        )

    def __str__(self) -> str:
        severity = "error" if self.is_error else "note"
        loops = f", iteration {list(self.iteration)}" if self.iteration else ""
        details = {"first on": self.core + loops, "other op": self.other_location, "fix": self.fix}
        lines = [f"{self.location}: {severity}: {self.verdict} [{self.rule}]: {self.message}"]
        return "\n".join([*lines, *(f"    {name}: {x}" for name, x in details.items() if x)])


class Audit(list[Finding]):
    """The findings, and in `safe` each buffer or handshake proved right, with a description."""

    def __init__(
        self, findings: Iterable[Finding] = (), safe: Iterable[tuple[str, str]] = ()
    ) -> None:
        super().__init__(findings)
        self.safe = list(safe)

    @property
    def errors(self) -> int:
        return sum(finding.is_error for finding in self)

    @property
    def totals(self) -> dict[str, int]:
        return {"errors": self.errors, "notes": len(self) - self.errors, "safe": len(self.safe)}

    def __str__(self) -> str:
        safe = (f"SAFE {name}: {description}" for name, description in self.safe)
        totals = ", ".join(f"{name}: {count}" for name, count in self.totals.items())
        return "\n".join([*map(str, self), *safe, totals])
