"""How the audit covers loops whose trip count comes from data, and branches that rare data takes.

It first walks the kernel with every such count at its greatest. Iterations that this walk skipped
repeat others, and so stopping after one of them is like stopping after that other. For each count
that remains it walks the kernel three more times: with all such loops that short, and with every
second one that short, either way round.
"""

from __future__ import annotations

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator

from ..interp.events import Choice, Rule, Site, Thread, Violation

NOT_PROVED = Rule(
    "not-proved", "NOT PROVED", "make synchronisation and addresses independent of the data"
)
CORES_AGREE = Rule(
    "cores-assumed-to-agree",
    "ASSUMED",
    "check that every core of the launch computes this condition from the same data",
    is_error=False,
)
MAX_COUNTS = 64

Scenario = tuple[int | None, ...]
"""The counts that a core's successive choices take, over and over. None is the greatest."""
LONGEST: Scenario = (None,)


class Choices:
    """Makes the choices of one walk."""

    def __init__(self, scenario: Scenario, report: Callable[[Violation], None]) -> None:
        self._scenario, self._report = scenario, report
        self._counts = set[int]()
        """The counts that need a walk of their own."""
        self._several = False
        self._reset()

    def _reset(self) -> None:
        self._made: dict[Hashable, int] = {}
        self._asked: Tally[Hashable] = Tally()
        self._inside: defaultdict[Thread, list[tuple[Choice, Site]]] = defaultdict(list)
        self._origins: defaultdict[Thread, dict[Hashable, Site]] = defaultdict(dict)

    def choose(self, thread: Thread, choice: Choice, is_idle: bool) -> int:
        """A thread that `is_idle` took no step in the loop that is over, so any count will do."""
        if choice.over:
            _, site = self._inside[thread].pop()
            if not is_idle:
                self._note_counts(choice, site)
            return 0
        self._inside[thread].append((choice, thread.site))
        self._origins[thread].setdefault(choice.origin, thread.site)
        if (key := (thread.core, choice.origin)) not in self._made:
            series = thread.core, choice.unlikely and thread.op
            wanted = self._scenario[self._asked[series] % len(self._scenario)]
            self._asked[series] += 1
            self._several |= self._asked[series] > 1 or (len(self._origins[thread]) > 1)
            least, most = choice.counts[0], choice.counts[-1]
            shortest = least if choice.unlikely else min(max(wanted or 0, least), most)
            self._made[key] = most if wanted is None else shortest
        return self._made[key]

    def _note_counts(self, choice: Choice, site: Site) -> None:
        if self._scenario != LONGEST:
            return
        count, skipped = choice.counts[0], choice.loop.skipped if choice.loop else ()
        while count < choice.counts[-1] and len(self._counts) <= MAX_COUNTS:
            self._counts.add(count)
            count = next((x.stop + 1 for x in skipped if count in x), count + 1)
        if len(self._counts) > MAX_COUNTS:
            message = f"has over {MAX_COUNTS} trip counts that depend on data and do not repeat"
            self._report(Violation(NOT_PROVED, message, site=site))

    def meets_other_cores(self, thread: Thread) -> None:
        for choice, site in self._inside.get(thread, ()):
            if choice.unlikely:
                message = "meets other cores, which are taken to branch the same way"
                self._report(Violation(CORES_AGREE, message, other=thread.site, site=site))
            else:
                message = "has a trip count that depends on data, and meets other cores inside"
                self._report(Violation(NOT_PROVED, message, other=thread.site, site=site))

    def end_launch(self) -> None:
        """The threads of a core that make choices must make the same ones."""
        first: dict[str, Thread] = {}
        for thread, origins in self._origins.items():
            others = self._origins[first.setdefault(thread.core, thread)]
            for own, theirs in ((origins, others), (others, origins)):
                for site in (site for origin, site in own.items() if origin not in theirs):
                    message = "depends on data in a way that another thread of its core does not"
                    other = next(iter(theirs.values()))
                    self._report(Violation(NOT_PROVED, message, other=other, site=site))
        self._reset()

    def other_scenarios(self) -> Iterator[Scenario]:
        """After the walk of `LONGEST`, those that remain."""
        for count in sorted(self._counts):
            yield (count,)
            if self._several:
                yield from ((count, None), (None, count))
