"""The rules of circular buffers, the NoC and compute kernels, with their verdicts and fixes."""

from ..events import Rule

PUSH_BEFORE_DATA = Rule(
    "cb-data-before-push", "DATA-RACE", "put noc_async_read_barrier before the push"
)
POP_BEFORE_READ = Rule(
    "cb-read-before-pop",
    "DATA-RACE",
    "put noc_async_writes_flushed or noc_async_write_barrier before the pop",
)
OVERDRAWN = Rule(
    "cb-credit-balance",
    "DATA-RACE",
    "push only what was reserved, and pop only what was waited for",
)
LEFT_OVER = Rule("cb-left-over", "LATENT", "pop every page that is pushed before the kernels end")
UNUSED_RESERVE = Rule(
    "cb-unused-reserve", "LATENT", "reserve only the pages that are pushed", is_error=False
)
STARVED = Rule(
    "cb-starved", "DEADLOCK", "make the producer and the consumer pass the same number of pages"
)
UNRESERVED = Rule("cb-reserve-before-write", "DATA-RACE", "reserve the page with cb_reserve_back")
UNAWAITED = Rule("cb-wait-before-read", "DATA-RACE", "wait for the page with cb_wait_front")
UNWRITTEN = Rule("cb-unwritten-page", "DATA-RACE", "write the page before it is pushed")
UNKNOWN_INDEX = Rule(
    "cb-unknown-index", "NOT PROVED", "keep the index within the pages held", is_error=False
)
CAPACITY = Rule("cb-capacity", "DEADLOCK", "ask for fewer pages, or enlarge the buffer")
TWO_OWNERS = Rule("cb-single-owner", "DATA-RACE", "give each producer and consumer its own buffer")
WRAP = Rule("cb-wrap", "DATA-RACE", "make the capacity a multiple of the pages passed at a time")
PACK_RACE = Rule(
    "cb-pack-unpack-order", "DATA-RACE", "pass a page from pack to unpack by a push and a wait"
)
CACHED_COUNTER = Rule(
    "cb-cached-counter", "DEADLOCK", "use reg_read, or invalidate_l1_cache before each load"
)
_WRAP_FIX = "subtract the two counters, and keep the low 16 bits of the difference"
COUNTER_WRAP = Rule("cb-counter-wrap", "DATA-RACE", _WRAP_FIX)
LATENT_COUNTER_WRAP = Rule("cb-counter-wrap", "LATENT", _WRAP_FIX, is_error=False)
REMOTE_DATA = Rule(
    "cb-remote-data-before-credit",
    "DATA-RACE",
    "write, then noc_async_write_barrier (a flush is not enough), then signal the reader",
)
REMOTE_OVERWRITE = Rule(
    "cb-remote-overwrite", "DATA-RACE", "send only after the receiver has signalled free pages"
)
REMOTE_COUNT = Rule(
    "cb-remote-page-count", "DATA-RACE", "make the receiver push as many pages as are sent to it"
)

UNFINISHED = Rule("noc-unfinished", "LATENT", "put this transfer's barrier before the kernel ends")
MULTICAST_SOURCE = Rule(
    "noc-multicast-source", "DATA-RACE", "flush the multicast before changing its source"
)
MULTICAST_COUNT = Rule("noc-multicast-count", "DEADLOCK", "pass the number of receiving cores")

DST_ACCESS = Rule(
    "dst-access", "DATA-RACE", "compute between acquire and commit; pack between wait and release"
)
DST_PROTOCOL = Rule(
    "dst-protocol", "DEADLOCK", "give each use of DST one acquire, commit, wait and release"
)
DST_UNWRITTEN = Rule("dst-unwritten", "CORRUPTION", "load the tile after tile_regs_acquire")
MISSING_INIT = Rule("compute-init", "CORRUPTION", "put the named call before this one")
REPLAY_PHASE = Rule(
    "topk-replay-start-phase",
    "CORRUPTION",
    "sort from phase 0, or do so first with no rebuild since",
)
REPLAY_REBUILD = Rule(
    "topk-replay-rebuild", "CORRUPTION", "put topk_tile_init between rebuilds of different k"
)
REPLAY_OVERWRITTEN = Rule(
    "topk-replay-overwritten",
    "CORRUPTION",
    "init again when switching between a 32-bit transpose, top-k and other SFPU calls",
)
