"""A NeuronCore as a thread, and what the cores of one launch share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from weakref import WeakSet

from xdsl.ir import Operation

from ...dialects.nisa.chip import Chip, Time
from ...dialects.nisa.costs import time_of
from ...dialects.nisa.tensors import SHARED_HBM
from ..events import Counter, Engine, Events, Site, Thread, Violation, Work
from ..machine import Machine
from ..memory import Fault, Memory
from . import hazards
from .sharing import Accesses
from .views import View

_ENGINES = ("dma", "vector", "scalar", "gpsimd", "tensor")


@dataclass
class Grid:
    """One launch."""

    machine: Machine
    chip: Chip
    live_bytes: dict[Operation, int]
    cores: list["Core"] = field(default_factory=list["Core"])
    shared: dict[Operation, View] = field(default_factory=dict[Operation, View])
    accesses: dict[Memory, Accesses] = field(default_factory=dict[Memory, Accesses])

    def __post_init__(self) -> None:
        self.sbuf_bytes = max(self.live_bytes.values(), default=0)


class Core(Thread):
    """Ops take effect in program order, and are timed by their data dependences."""

    def __init__(self, grid: Grid, number: int) -> None:
        name = f"core {number}"
        super().__init__(name, "kernel", dataflow=True)
        self.grid, self.number, self.chip = grid, number, grid.chip
        self.rng = grid.machine.rng
        self.engines = {each: Engine(each, name) for each in _ENGINES}
        self.arrivals = Counter(f"the barriers of {name}")
        self.branches = Counter(f"the register loads of {name}")
        self.barriers: list[tuple[Memory, Site]] = []
        self.tiles: dict[Operation, list[View]] = {}
        """The copies of each `nisa.ndarray`, of which the first is the next to be reused."""
        self.unstaged: WeakSet[Memory] = WeakSet()
        """The tiles that `nisa.topk` has written."""

    def work(
        self,
        time: Time,
        writes: Sequence[View],
        reads: Sequence[View],
        apply: Callable[[], object],
        peeks: bool = False,
    ) -> Work:
        uses = [(self.engines[time.engine], time.busy / time.pieces)] * time.pieces
        if time.transfer:
            uses.append((self.engines["dma"], time.transfer))
        read, written = ([view.footprint for view in views] for views in (reads, writes))
        return Work(read, written, apply, uses=uses, latency=time.latency, peeks=peeks)

    def compute(
        self,
        instruction: Operation,
        writes: Sequence[View],
        reads: Sequence[View],
        apply: Callable[[], None],
        peeks: bool = False,
        **properties: object,
    ) -> Events:
        """An instruction of a compute engine. Its cost may depend on the `properties`."""
        for view in (*writes, *reads):
            view.check_partitions()
        for view in reads:
            if view.memory in self.unstaged:
                yield hazards.of_unstaged_read(view)
        time = time_of(self.chip, type(instruction), [writes[0], *reads], **properties)
        yield self.work(time, writes, reads, apply, peeks)

    def share(self, view: View, writes: bool) -> Iterator[Violation]:
        """Notes an access that the other core may conflict with."""
        memory, accesses = view.memory, self.grid.accesses
        if len(self.grid.cores) > 1 and view.type.space == SHARED_HBM and not memory.read_only:
            if memory not in accesses:
                accesses[memory] = Accesses(memory)
            yield from accesses[memory].record(self.number, writes, view, self.site)


def core_of(thread: Thread) -> Core:
    if not isinstance(thread, Core):
        raise Fault("runs in a kernel, not on the host")
    return thread
