import pytest

from sortir.analysis.audit import audit
from sortir.interp.events import Counter, Drain, Issue, Pipe, Queue, Signal, Wait, Work
from sortir.interp.memory import Memory, Region
from toy import Toy

MEMORY = Memory("L1", 64)
FILL = [[Work(writes=[MEMORY.whole()])]]
READ, WRITE = Work(reads=[Region(MEMORY, 0, 8)]), Work(writes=[Region(MEMORY, 4, 8)])


def rules(*threads):
    return sorted(finding.rule for finding in audit(lambda: Toy(FILL, threads)))


def test_unordered_accesses_race_unless_both_read_or_they_are_apart():
    assert rules([WRITE], [READ]) == rules([READ], [WRITE]) == rules([WRITE], [WRITE]) == ["race"]
    assert rules([READ], [READ]) == []
    even, odd = (Work(writes=[Region(MEMORY, start, 4, ((8, 8),))]) for start in (0, 4))
    assert rules([even], [odd]) == []


def test_a_signal_orders_only_what_came_before_it():
    ready = Counter("ready")
    assert rules([WRITE, Signal(ready)], [Wait(ready, 1), READ]) == []
    ready = Counter("ready")
    assert rules([Signal(ready), WRITE], [Wait(ready, 1), READ]) == ["race"]


@pytest.mark.parametrize(("drains", "expected"), [(True, []), (False, ["race"])])
def test_a_transfer_is_unordered_until_it_is_drained(drains, expected):
    queue, ready = Queue("writes"), Counter("ready")
    sender = [Work(writes=WRITE.writes, queue=queue), *[Drain(queue)] * drains, Signal(ready)]
    assert rules(sender, [Wait(ready, 1), READ]) == expected


def test_a_pipe_follows_its_thread_but_not_the_other_way():
    pipe = Pipe("a", "vector")
    assert rules([WRITE, Issue(pipe, READ)], pipe) == []
    pipe = Pipe("a", "vector")
    assert rules([Issue(pipe, WRITE), READ], pipe) == ["race"]


def test_a_launch_boundary_orders_everything():
    assert audit(lambda: Toy(FILL, [[WRITE]], [[], [READ]])) == []


@pytest.mark.parametrize("waiter_first", [False, True])
@pytest.mark.parametrize(
    ("rule", "threads"),
    [
        ("semaphore-overshoot", lambda c: [[Signal(c), Signal(c)], [Wait(c, 1, exact=True)]]),
        ("semaphore-reset-race", lambda c: [[Signal(c)], [Signal(c, 0, assign=True), Wait(c, 1)]]),
        ("semaphore-ambiguous-wait", lambda c: [[Signal(c)], [Signal(c)], [Wait(c, 1)]]),
        (
            "semaphore-lost-release",
            lambda c: [[Signal(c, 1, True), Signal(c, 0, True)], [Wait(c, 1, exact=True)]],
        ),
        ("deadlock", lambda c: [[Signal(c)], [Wait(c, 2)]]),
    ],
)
def test_handshakes_are_judged_for_every_schedule(rule, threads, waiter_first):
    assert rule in rules(*threads(Counter("s"))[:: -1 if waiter_first else 1])


def test_waiting_for_every_sender_is_safe():
    done = Counter("done")
    assert rules([WRITE, Signal(done)], [Signal(done)], [Wait(done, 2, exact=True), READ]) == []


def test_flags_alternate():
    flag = Counter("flag", binary=True)
    assert "flag-set-twice" in rules([Signal(flag), Signal(flag)], [Wait(flag, 1), Wait(flag, 2)])
    assert rules([Signal(Counter("flag", binary=True))]) == ["flag-unpaired"]
