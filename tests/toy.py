"""A machine whose threads are Python generators, to test the schedulers without a target."""

from xdsl.dialects.builtin import ModuleOp

from sortir.interp.events import Launch, Pipe, Thread
from sortir.interp.executor import Semantics
from sortir.interp.machine import Machine


class Toy(Machine):
    """Each launch is a list of threads, and each thread a list of events or a pipe."""

    semantics = Semantics()
    clock_mhz = 1000.0
    bytes_per_cycle = 1.0

    def __init__(self, *launches, rng=None):
        super().__init__(ModuleOp([]), "toy", rng)
        self.launches = launches

    def host_thread(self, inputs):
        return thread("", [Launch(list(map(thread, "abcdefgh", each))) for each in self.launches])


def thread(core, events):
    if isinstance(events, Pipe):
        return events
    made = Thread(core, "thread")
    made.events = (event for event in events)
    return made
