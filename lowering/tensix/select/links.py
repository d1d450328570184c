"""How one core hands tiles to another."""

from collections.abc import Callable, Generator
from contextlib import contextmanager

from ....dialects import ttkernel as tt
from ...builder import Scalar, equal, named
from ...chunks import ceil_log2
from ..builder.dry import DryMover
from ..builder.kernel import Buffer, KernelBuilder, Mover, Semaphore
from ..builder.tiles import write_shifted


class Link:
    """An outbox and an inbox on every core, each as large as one message.

    The receiver's reader says that its inbox is free, and only then does the sender's writer fill
    it. So one sender at a time can signal a receiver. But receivers may be ready in any order, so a
    sender that has several needs a `channel`, a semaphore of its own, for each.
    """

    def __init__(self, buffer: Callable[[str, int], Buffer], tiles: int, channels: int = 1) -> None:
        self.outbox, self.inbox = buffer("outbox", tiles), buffer("inbox", tiles)
        self._ready = [Semaphore("ready") for _ in range(channels)]
        self._arrived = Semaphore("arrived")

    def receive(self, b: Mover, sender: Scalar, channel: Scalar = 0) -> None:
        with b.producing(self.inbox, self.inbox.pages):
            for n, ready in enumerate(self._ready):
                with b.when(equal(channel, n)):
                    b.signal(sender, ready)
            b.await_signal(self._arrived)

    def send(self, b: Mover, receiver: Scalar, channel: Scalar = 0) -> None:
        with self._sending(b, receiver, channel) as (source, target):
            b.write(source, b.on_core(receiver, target), _size(self.outbox))

    def send_shifted(self, b: Mover, receiver: Scalar, shift: Scalar) -> None:
        with self._sending(b, receiver, 0) as (source, target):
            size = _size(self.outbox)
            write_shifted(b, source, size, shift, lambda at: b.on_core(receiver, target + at))

    def cycles(self, chip: tt.Chip) -> float:
        """From a full outbox to a full inbox. The last signal's reply is not waited for."""
        self.send(writer := DryMover(chip), 0)
        return writer.cycles - writer.fabric.core_latency / 2

    @contextmanager
    def _sending(
        self, b: Mover, receiver: Scalar, channel: Scalar
    ) -> Generator[tuple[Scalar, Scalar]]:
        for n, ready in enumerate(self._ready):
            with b.when(equal(channel, n)):
                b.await_signal(ready)
        with b.draining(self.outbox, self.outbox.pages) as source:
            yield source, named("inbox_start", b.ask(tt.GetWritePtrOp, self.inbox))
        b.signal(receiver, self._arrived)


@contextmanager
def each_child(b: KernelBuilder, node: Scalar, nodes: int) -> Generator[Scalar]:
    """Gives how far away the child is. In a binomial tree, that doubles at each level."""
    with b.loop(0, ceil_log2(nodes), name="level") as level:
        distance = named("distance", 1 << level)
        with b.when(equal(node % (2 * distance), 0) & (node + distance < nodes)):
            yield distance


def _size(buffer: Buffer) -> int:
    return buffer.pages * buffer.page_bytes
