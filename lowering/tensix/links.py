"""How one core hands tiles to another."""

from collections.abc import Generator
from contextlib import contextmanager

from ...dialects import ttkernel as tt
from ..builder import Scalar, equal, named
from .kernel import Buffer, Mover, Semaphore
from .records import Records
from .tiles import write_shifted


class Link:
    """An outbox and an inbox on every core, each as large as one message.

    The receiver's reader says that its inbox is free, and only then does the sender's writer fill
    it. So one sender at a time can signal a receiver. But receivers may be ready in any order, so a
    sender that has several needs a `channel`, a semaphore of its own, for each.
    """

    def __init__(self, records: Records, tiles: int, channels: int = 1) -> None:
        self.outbox, self.inbox = records.buffer("outbox", tiles), records.buffer("inbox", tiles)
        self._ready = [Semaphore("ready") for _ in range(channels)]
        self._arrived = Semaphore("arrived")

    def receive(self, k: Mover, sender: Scalar, channel: Scalar = 0) -> None:
        with k.producing(self.inbox, self.inbox.pages):
            for n, ready in enumerate(self._ready):
                with k.when(equal(channel, n)):
                    k.signal(sender, ready)
            k.await_signal(self._arrived)

    def send(self, k: Mover, receiver: Scalar, channel: Scalar = 0) -> None:
        with self._sending(k, receiver, channel) as (source, target):
            k.write(source, k.on_core(receiver, target), _size(self.outbox))

    def send_shifted(self, k: Mover, receiver: Scalar, shift: Scalar) -> None:
        with self._sending(k, receiver, 0) as (source, target):
            size = _size(self.outbox)
            write_shifted(k, source, size, shift, lambda at: k.on_core(receiver, target + at))

    @contextmanager
    def _sending(
        self, k: Mover, receiver: Scalar, channel: Scalar
    ) -> Generator[tuple[Scalar, Scalar]]:
        for n, ready in enumerate(self._ready):
            with k.when(equal(channel, n)):
                k.await_signal(ready)
        with k.draining(self.outbox, self.outbox.pages) as source:
            yield source, named("inbox_start", k.ask(tt.GetWritePtrOp, self.inbox))
        k.signal(receiver, self._arrived)


def _size(buffer: Buffer) -> int:
    return buffer.pages * buffer.page_bytes
