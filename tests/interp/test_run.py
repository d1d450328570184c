import numpy as np
import pytest
from double_text import double

from sortir import api
from sortir.api import DeviceFault
from sortir.interp.events import Counter, Drain, Pipe, Queue, Wait, Work
from sortir.interp.memory import Fault, Memory, Region
from sortir.interp.run import execute
from sortir.interp.scheduler import Scheduler
from toy import Toy


def run(*threads, seed=0):
    execute(Toy(threads, rng=np.random.default_rng(seed)), [])


def order(seed):
    seen = []
    run(*([Work(apply=lambda n=n: seen.append(n))] * 20 for n in range(3)), seed=seed)
    return tuple(seen)


def test_the_seed_decides_the_schedule():
    assert order(1) == order(1)
    assert len({order(seed) for seed in range(8)}) > 4


def test_a_transfer_lands_no_earlier_than_its_barrier():
    seen, queue = [], Queue("reads")
    landing, look = (
        Work(apply=lambda: seen.append("land"), queue=queue),
        Work(apply=lambda: seen.append("look")),
    )
    run([landing, look, Drain(queue), look])
    assert seen == ["look", "land", "look"]


def test_pipes_catch_up_before_their_backlog_grows_with_the_rows(monkeypatch):
    monkeypatch.setattr("sortir.interp.run.MOST_BACKLOG", 20)
    longest, signal = [0], Scheduler._signal

    def spy(scheduler, thread, event):
        longest[0] = max([longest[0], *(len(x.backlog) for x in pipes)])
        signal(scheduler, thread, event)

    pipes, start = [], Pipe.__init__
    monkeypatch.setattr(Pipe, "__init__", lambda *given: pipes.append(given[0]) or start(*given))
    monkeypatch.setattr(Scheduler, "_signal", spy)
    kernel, x = api.compile(double(2, 100)), np.ones((200, 64), np.float32)
    assert all((kernel(x, seed=seed)[0] == 2).all() for seed in range(3))
    assert 5 < longest[0] < 80


def test_a_deadlock_names_what_is_waited_for():
    with pytest.raises(DeviceFault, match=r"(?s)deadlock: 2 threads.*s to reach 1; it stays at 0"):
        run([Wait(Counter("s"), 1)], [Wait(Counter("s"), 1)])


def test_memory_is_strict():
    memory = Memory("UB", 32)
    Region(memory, 0, 4, ((8, 2),)).write(np.array([1, 2], np.int32))
    assert Region(memory, 8, 4).read(np.int32).tolist() == [2]
    with pytest.raises(Fault, match="reads byte 4 of UB, which was never written"):
        memory.whole().read(np.int32)
    with pytest.raises(Fault, match=r"out of bounds: bytes \[0, 36\)"):
        Region(memory, 0, 4, ((8, 5),))
    memory.read_only = True
    with pytest.raises(DeviceFault, match="read-only"):
        run([Work(writes=[memory.whole()])])
