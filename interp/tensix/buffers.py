"""A circular buffer on one core, and each thread's view of it.

The two counters never wrap here. A buffer has fewer than 2^16 pages, so the 16-bit differences that
the device takes are the true ones.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

from ...dialects.ttkernel import CircularBufferOp, DataFormat
from ...dialects.ttkernel.chips import COUNTER_RANGE
from ..events import Counter, Rule, Site, Thread, Violation
from ..memory import Fault, Memory, Region
from . import rules


@dataclass(frozen=True)
class BufferLayout:
    """What every core's copy of a buffer has in common."""

    name: str
    address: int
    pages: int
    page_bytes: int
    format: DataFormat
    direct: bool
    """Whether tiles are unpacked straight to DST."""

    @staticmethod
    def of(op: CircularBufferOp, name: str, address: int) -> BufferLayout:
        pages = op.pages.value.data
        return BufferLayout(name, address, pages, op.page_bytes, op.format, op.bypasses_src)


class _Page(Enum):
    BLANK = auto()
    WRITTEN = auto()
    SENT = auto()
    """Written over the NoC, and not popped since."""
    SPENT = auto()
    """Sent, and then popped."""
    SKIPPED = auto()
    """Pushed by the pack thread, which had not packed it."""


class CircularBuffer(Memory):
    def __init__(self, layout: BufferLayout) -> None:
        super().__init__(layout.name, layout.pages * layout.page_bytes)
        self.layout, self.pages = layout, layout.pages
        self.received = Counter(f"the count of pages pushed to {self.name}", ring=self.pages)
        self.acked = Counter(f"the count of pages popped from {self.name}", ring=self.pages)
        self.producer: Site | None = None
        self.consumer: Site | None = None
        """The first push and the first pop."""
        self.has_credits = False
        """Whether any thread treats it as a queue. If none ever does, it is plain scratch."""
        self.unwrapped_read: Site | None = None
        """A read of a counter whose value is used as if it never wrapped."""
        self.has_unknown_index = False
        """Whether an audit had to assume that an access stays in bounds."""
        self._stray: Violation | None = None
        self._last_send: Site | None = None
        self._contents: dict[int, _Page] = {}

    def broken(self, rule: Rule, message: str, other: Site | None = None) -> Violation:
        return Violation(rule, message, self.name, other)

    def pages_of(self, region: Region) -> range:
        size = self.layout.page_bytes
        return range(region.offset // size, (region.offset + region.size - 1) // size + 1)

    def stray(self, violation: Violation, site: Site) -> Violation | None:
        """An access without a credit, which is wrong once the buffer is seen to be a queue."""
        if self.has_credits:
            return violation
        violation.site = site
        self._stray = self._stray or violation
        return None

    def first_credit(self) -> Violation | None:
        self.has_credits = True
        return self._stray

    def wrote(self, page: int) -> None:
        self._contents[page] = _Page.WRITTEN

    def skipped(self, page: int) -> None:
        self._contents[page] = _Page.SKIPPED

    def freed(self, first: int, count: int) -> None:
        if self._last_send:
            for page in range(first, first + count):
                if self._contents.get(page) is _Page.SENT:
                    self._contents[page] = _Page.SPENT

    def sent(self, region: Region, site: Site) -> Violation | None:
        """Records a write that arrives over the NoC, where no thread's credits apply."""
        self._last_send, pages = site, self.pages_of(region)
        self._contents.update(dict.fromkeys(pages, _Page.SENT))
        full = self.received.value - self.acked.value
        for page in pages:
            if (page - self.acked.value) % self.pages < full:
                message = f"overwrites page {page} of {self.name}, which is pushed and not popped"
                return self.broken(rules.REMOTE_OVERWRITE, message, self.producer)
        return None

    def is_stale(self, page: int) -> bool:
        return self._contents.get(page) is _Page.SPENT

    def unfilled(self, page: int) -> Violation | None:
        """Why looking at `page` shows nothing that was meant for its reader, if so."""
        match self._contents.get(page, _Page.BLANK):
            case _Page.BLANK if not self._last_send:
                message = f"reads page {page} of {self.name}, which was never written"
                return self.broken(rules.UNWRITTEN, message, self.producer)
            case _Page.SKIPPED:
                message = f"reads page {page} of {self.name}, which was pushed unwritten"
                return self.broken(rules.UNWRITTEN, message, self.producer)
            case _Page.BLANK | _Page.SPENT:
                message = f"reads page {page} of {self.name}, to which nothing new was sent"
                return self.broken(rules.REMOTE_COUNT, message, self._last_send)
            case _:
                return None

    def description(self) -> str:
        capacity = f"circular buffer of {self.pages} pages"
        if not (self.producer and self.consumer):
            return f"{capacity}, used as scratch; its accesses are ordered"
        sender = f", sent at {self._last_send.location}" if self._last_send else ""
        return (
            f"{capacity}; up to {self.received.total} a core{sender}, "
            f"pushed by {self.producer.thread.role} at {self.producer.location}, "
            f"popped by {self.consumer.thread.role} at {self.consumer.location}"
        )

    def closing(self) -> Iterator[Violation]:
        """What is wrong with the buffer once every kernel has ended."""
        name, pushed, popped = self.name, self.received.total, self.acked.total
        if pushed > popped:
            message = f"pushes {pushed} pages to {name} in all, of which {popped} are popped"
            yield Violation(rules.LEFT_OVER, message, name, self.consumer, self.producer)
        elif pushed and _Page.SENT in self._contents.values():
            message = f"sends pages to {name} that the receiver never pushes"
            yield Violation(rules.REMOTE_COUNT, message, name, self.producer, self._last_send)
        if self.unwrapped_read:
            rule = rules.COUNTER_WRAP if pushed >= COUNTER_RANGE else rules.LATENT_COUNTER_WRAP
            message = (
                f"reads a counter of {name} and ignores that it wraps at {COUNTER_RANGE}; "
                f"it counts {pushed} pages here"
            )
            yield Violation(rule, message, name, self.producer, self.unwrapped_read)


class Port:
    """One thread's pointers into a buffer. As on the device, no other thread moves them.

    Pages are counted from the start of the launch.
    """

    def __init__(self, buffer: CircularBuffer, thread: Thread) -> None:
        self.buffer, self.layout, self.thread = buffer, buffer.layout, thread
        self.pushed = self.popped = 0
        self.reserved = self.awaited = 0
        """The ends of the pages that a reserve has proved free, and a wait full."""
        self.claimed = 0
        """The sum of the reserves since the last push. What it adds to `reserved` is unproved."""
        self.packed = 0
        """The pages that `pack_tile` has filled in order since the last push."""
        self._fresh = set[int]()
        """The pages that it has packed and not pushed."""
        self.last_reserve: Site | None = None
        self.last_wait: Site | None = None

    @property
    def write_page(self) -> int:
        return self.pushed % self.layout.pages

    @property
    def read_page(self) -> int:
        return self.popped % self.layout.pages

    def may_fill(self, count: int) -> bool:
        """Whether the `count` pages from the write pointer on are this thread's to write."""
        if self.pushed + count <= self.reserved:
            return True
        free = self.layout.pages - (self.pushed - self.buffer.acked.value)
        return count <= min(self.claimed, free)

    def has_awaited(self, page: int) -> bool:
        return (page - self.popped) % self.layout.pages < self.awaited - self.popped

    def holds(self, page: int) -> bool:
        return self.has_awaited(page) or self.may_fill((page - self.pushed) % self.layout.pages + 1)

    def unheld(self, page: int, writes: bool) -> Violation:
        name = self.buffer.name
        if writes:
            message = f"writes page {page} of {name}, which is not reserved"
            return self.buffer.broken(rules.UNRESERVED, message, self.last_reserve)
        message = f"reads page {page} of {name}, which was not waited for"
        return self.buffer.broken(rules.UNAWAITED, message, self.last_wait)

    def access(self, region: Region, writes: bool) -> Violation | None:
        """Checks an access by address, and records a write."""
        pages = self.buffer.pages_of(region)
        if writes:
            for page in pages:
                self.buffer.wrote(page)
        for page in pages:
            if not self.holds(page):
                return self.buffer.stray(self.unheld(page, writes), self.thread.site)
            if self.buffer.is_stale(page):
                return self.buffer.unfilled(page)
        return None

    def straddles(self, first: int, count: int) -> Violation | None:
        if first + count <= self.layout.pages:
            return None
        message = (
            f"reaches from page {first} to page {first + count - 1} of {self.buffer.name}, "
            f"which wraps after page {self.layout.pages - 1}"
        )
        return self.buffer.broken(rules.WRAP, message)

    def tile_to_read(self, index: int) -> tuple[Region, Violation | None]:
        """The tile `index` pages after the read pointer, and why it may not be read, if so."""
        page, region = self._tile(self.read_page, index)
        if self.popped + index >= self.awaited:
            return region, self.unheld(page, writes=False)
        return region, self.straddles(self.read_page, index + 1) or self.buffer.unfilled(page)

    def tile_to_write(self, index: int) -> tuple[Region, Violation | None]:
        """As `tile_to_read`. A kernel that has waited for a page may also update it in place."""
        page, region = self._tile(self.write_page, index)
        self.buffer.wrote(page)
        self._fresh.add(page)
        if not (self.may_fill(index + 1) or self.has_awaited(page)):
            return region, self.unheld(page, writes=True)
        return region, self.straddles(self.write_page, index + 1)

    def push_packed(self, count: int) -> None:
        """Notes what a push by the pack thread skips. One of the whole buffer recycles it."""
        pages = {
            (self.pushed + n) % self.layout.pages for n in range(min(count, self.layout.pages))
        }
        if count < self.layout.pages:
            for page in pages - self._fresh:
                self.buffer.skipped(page)
        self._fresh -= pages

    def _tile(self, pointer: int, index: int) -> tuple[int, Region]:
        layout = self.layout
        if index < 0:
            raise Fault(f"is out of bounds: tile {index} of {layout.name}")
        if layout.page_bytes < (size := layout.format.tile_bytes):
            raise Fault(f"needs pages of {size} bytes, and {layout.name} has {layout.page_bytes}")
        page = (pointer + index) % layout.pages
        return page, Region(self.buffer, page * layout.page_bytes, size)

    def closing(self) -> Iterator[Violation]:
        """What is wrong with these pointers when the thread ends."""
        name = self.buffer.name
        if self.last_wait and self.awaited > self.popped:
            message = (
                f"waits for {self.awaited - self.popped} pages of {name} that are never popped"
            )
            yield Violation(rules.LEFT_OVER, message, name, self.buffer.producer, self.last_wait)
        if self.reserved > self.pushed > 0:
            message = (
                f"reserves {self.reserved - self.pushed} pages of {name} that are never pushed"
            )
            yield Violation(rules.UNUSED_RESERVE, message, name, site=self.last_reserve)
