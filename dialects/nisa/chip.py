"""Facts about Trainium2 and Trainium3, and the one table of cost constants.

Paths are in `aws-neuron/aws-neuron-sdk` (Neuron 2.32), unless they start with `nki-library`.
"""

from dataclasses import dataclass
from typing import NamedTuple

CORES = 2
"""NeuronCores that share HBM under LNC2."""
PARTITIONS = 128
GROUP = 16
"""Adjacent partitions that one GpSimd core serves, and that hold one `nisa.topk` problem."""
GROUPS = PARTITIONS // GROUP

LANES = 8
"""Values that `max8` and its companions handle in one call, and the least that they read."""
MAX_SCAN = 16_384

PSUM_BANK = 512
"""The f32 elements of each partition in one bank of PSUM, and so in the result of one matmul."""
GATHER_GROUP = 512
"""The indices that one hardware instruction of `nc_n_gather` takes."""

LOG_RANGE = 2.0**64
"""The Scalar engine takes the logarithm of this much, down to its reciprocal."""

MIN_TOPK_N = 8
MAX_TOPK_N = 65_535
MAX_TOPK_K = 16_384
MAX_SORTED_K = 8_192

CLOCK_GHZ = 1.2
"""The clock of the GpSimd and Scalar engines. All costs are counted in its cycles."""

DOCUMENTED_TOPK_CYCLES = 4.0
"""Cycles per element that the page of `nki.isa.topk` gives."""


class Time(NamedTuple):
    """An instruction holds its engine for `busy` cycles; its result is ready `latency` later."""

    engine: str
    busy: float
    latency: float
    transfer: float = 0
    """How long it also holds the DMA engines."""

    @property
    def pieces(self) -> int:
        """A transfer moves in packets, so it need not wait for one gap as long as itself."""
        return 3 if self.engine == "dma" else 1

    @property
    def total(self) -> float:
        return self.busy + self.latency


@dataclass(frozen=True)
class Chip:
    name: str
    partition_bytes: int
    """Usable SBUF in each partition (third-party figures)."""
    vector_ghz: float
    """nki/guides/architecture/trainium{2,3}_arch.rst"""
    dma_bytes_per_ns: float
    """Of each DMA engine: nki/deep-dives/nki-dma-bandwidth-guide.rst"""

    dma_engines: int = 16
    """Each serves 8 partitions: nki/get-started/about/nki-dma-overview.rst"""
    dma_latency_ns: float = 1300
    """nki/deep-dives/nki-dma-bandwidth-guide.rst"""
    dma_issue_ns: float = 300
    """600 ns an instruction (trainium2_arch.rst), on either of two sequencers."""
    dma_packet_ns: float = 25
    """The least for one contiguous run: 1,968 more took 50 us (nki-library, chunked_topk.py)."""
    indirect_issue_ns: float = 600
    """A guess: GpSimd makes the descriptors of an indirect DMA as fast as one sequencer does."""
    tensor_ghz: float = 2.4
    """nki/guides/architecture/trainium2_arch.rst"""
    tensor_fill_cycles: int = 256
    """A guess: a lone matmul loads 128 rows of the systolic array, and then crosses 128 columns."""
    least_cycles: int = 64
    """The shortest instruction: nki/api/nki.api.shared.rst"""
    dependent_cycles: int = 100
    """Before a dependent instruction starts: trainium_inferentia2_arch.rst"""
    gpsimd_start_cycles: int = 150
    """Documented for `iota`; a guess for the other GpSimd instructions."""
    topk_cycles_per_element: float = 0.5
    """Fitted to the difference of the two unsorted timings in nki-library's chunked_topk.py."""
    topk_cycles_per_sorted: float = 1
    """A guess: the page of `nki.isa.topk` says only that sorting costs slightly more."""
    barrier_ns: float = 1300
    """A guess: one more semaphore round trip, like a DMA's."""
    most_copies: int = 3
    """A guess: how many loop iterations NKI's allocator lets overlap, if SBUF has room."""

    def copies(self, sbuf_bytes: int) -> int:
        """How often each tile exists, in a kernel that needs this much of each partition."""
        return max(1, min(self.most_copies, self.partition_bytes // max(1, sbuf_bytes)))

    def vector(self, cycles: float) -> Time:
        """A Vector instruction of this many of its own cycles."""
        scale = CLOCK_GHZ / self.vector_ghz
        return Time("vector", max(self.least_cycles, cycles) * scale, self.dependent_cycles * scale)

    def scalar(self, cycles: float) -> Time:
        return Time("scalar", max(self.least_cycles, cycles), self.dependent_cycles)

    def gpsimd(self, cycles: float) -> Time:
        return Time("gpsimd", self.gpsimd_start_cycles + cycles, self.dependent_cycles)

    def tensor(self, cycles: float) -> Time:
        """A Tensor instruction of this many of its own cycles."""
        scale = CLOCK_GHZ / self.tensor_ghz
        return Time(
            "tensor", cycles * scale, self.tensor_fill_cycles * scale + self.dependent_cycles
        )

    def topk(self, n: int, k: int, ordered: bool) -> Time:
        sorting = self.topk_cycles_per_sorted * k if ordered else 0
        return self.gpsimd(self.topk_cycles_per_element * n + k + sorting)

    def dma(self, partitions: int | None, runs: int, run_bytes: int) -> Time:
        """`runs` contiguous pieces, to or from SBUF `partitions` (None: from HBM to HBM)."""
        per_engine = PARTITIONS // self.dma_engines
        lanes = min(runs, self.dma_engines) if partitions is None else partitions
        share = 1 if partitions is None else min(partitions, per_engine)
        ns = runs * share / lanes * max(self.dma_packet_ns, run_bytes / self.dma_bytes_per_ns)
        return Time("dma", max(self.dma_issue_ns, ns) * CLOCK_GHZ, self.dma_latency_ns * CLOCK_GHZ)

    def indirect_dma(self, partitions: int, run_bytes: int) -> Time:
        """One run for each partition, from an address that the partition holds."""
        plain = self.dma(partitions, partitions, run_bytes)
        issue = max(self.indirect_issue_ns * CLOCK_GHZ, plain.busy)
        return Time("gpsimd", issue, plain.latency, transfer=plain.busy)

    @property
    def barrier_cycles(self) -> float:
        return self.barrier_ns * CLOCK_GHZ


CHIPS = {
    chip.name: chip
    for chip in (
        Chip("trn2", partition_bytes=212_984, vector_ghz=0.96, dma_bytes_per_ns=23),
        Chip("trn3", partition_bytes=245_752, vector_ghz=1.2, dma_bytes_per_ns=33),
    )
}
