"""What our kernels are compared with: those that each vendor's users get.

A figure that was counted or timed elsewhere is quoted with its source. Where there is none, the
vendor's kernel is rebuilt as a strategy, and modelled as ours is.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from ...dialects.tensor_ops import Setting
from .workloads import SELECTIONS, SERVING, Workload


class Basis(StrEnum):
    """Where the vendor's figures come from. Ours are always modelled."""

    COUNTED = "counted"
    PUBLISHED = "published"
    REBUILT = "rebuilt"

    @property
    def unit(self) -> str:
        return "instructions" if self is Basis.COUNTED else "µs"

    @property
    def label(self) -> str:
        return {
            Basis.COUNTED: "instructions counted on ttsim",
            Basis.PUBLISHED: "published times on silicon",
            Basis.REBUILT: "modelled times of our rebuild",
        }[self]


@dataclass(frozen=True)
class Case:
    workload: Workload
    figures: Mapping[str, float] = field(default_factory=dict[str, float])
    """The quoted figure for each target."""
    source: str = ""


@dataclass(frozen=True)
class Baseline:
    name: str
    targets: Sequence[str]
    basis: Basis
    cases: Sequence[Case]
    note: str
    strategy: str = "vendor"
    """What builds the vendor's kernel, if that is rebuilt."""


def _ttsim(instructions: int, cores: int, op: str, shape: str, **settings: Setting) -> Case:
    workload = Workload.of(op, shape, "bf16", **settings)
    return Case(workload, {"wormhole": instructions}, f"on {cores} cores")


def _blackhole(shape: str, k: int, time: float, source: str) -> Case:
    return Case(Workload.of("topk", shape, k=k), {"blackhole": time}, source)


def _cann(
    number: int, a2a3: float, a5: float, op: str, shape: str, element: str, **settings: Setting
) -> Case:
    if op == "route":
        settings["normalize"] = False
    times = {"a2a3": a2a3, "a5": a5}
    return Case(Workload.of(op, shape, element, **settings), times, f"case {number}")


def _torch_npu(shape: str, k: int, time: float) -> Case:
    return Case(Workload.of("topk", shape, "f32", k=k), {"a2a3": time})


_TTNN_COUNTED = Baseline(
    "ttnn 0.81.1",
    ["wormhole"],
    Basis.COUNTED,
    [
        _ttsim(13_018, 64, "topk", "2048x128", k=8),
        _ttsim(29_682, 64, "topk", "2048x256", k=8),
        _ttsim(19_535, 17, "topk", "32x4096", k=32),
        _ttsim(78_474, 17, "topk", "32x16384", k=32),
        _ttsim(102_180, 17, "topk", "32x16384", k=64),
        _ttsim(153_704, 64, "sort", "2048x512", descending=True),
        _ttsim(225_504, 71, "sort", "32x16384", descending=True),
    ],
    "Tensix instructions of the busiest core, on shapes that ttnn spreads over several cores. "
    "Stalls and RISC-V instructions do not count, so a ratio is not a speed-up.",
)
_TTNN_REBUILT = Baseline(
    "ttnn's programs",
    ["wormhole"],
    Basis.REBUILT,
    [Case(case.workload) for case in _TTNN_COUNTED.cases[:-1]],
    "The same shapes in time, but for the long sort, which ttnn would do another way on our grid. "
    "The rebuild widens its indices to i32, which ttnn does not.",
)
_TTNN_PUBLISHED = Baseline(
    "ttnn.topk",
    ["blackhole"],
    Basis.PUBLISHED,
    [
        _blackhole("32x512", 16, 8.3, "pull 53464; rows and k assumed"),
        _blackhole("32x8192", 50, 155.7, "pull 53795"),
        _blackhole("32x16384", 32, 132.8, "pull 57006"),
        _blackhole("32x128256", 64, 616.9, "issue 56695"),
        _blackhole("1x131072", 512, 556.0, "issue 55763; indices only"),
        _blackhole("8x65536", 2048, 276.5, "issue 55765; indices only"),
        _blackhole("110x65536", 2048, 279.9, "issue 55765; indices only"),
        _blackhole("160x51200", 2048, 432.4, "pull 53989; indices only"),
    ],
    "From tenstorrent/tt-metal, on a p100a or p150a. The times for indices only are those of "
    "topk_large_indices, to which ttnn.topk sends such calls; ours include the values.",
)
_NKI_BEST = Baseline(
    "nki-library's fastest",
    ["trn2", "trn3"],
    Basis.REBUILT,
    [Case(each) for each in (*SELECTIONS.values(), SERVING["greedy-llama"])],
    "For each shape, the fastest of the library's kernels that take it, the experimental ones too.",
)
_NKI_DEFAULT = Baseline(
    "nki-library's default",
    ["trn2", "trn3"],
    Basis.REBUILT,
    [Case(each) for each in SELECTIONS.values() if each.op == "topk"],
    "The rotational top-k, which NxD Inference and vLLM call, on the shapes that it takes.",
    "rotational_topk",
)
_CANN = Baseline(
    "CANN's operators",
    ["a2a3", "a5"],
    Basis.PUBLISHED,
    [
        _cann(1, 57.5, 20.2, "topk", "1048576", "f16", k=10),
        _cann(7, 54.9, 40.0, "topk", "1023x1023", "f16", k=10),
        _cann(8, 123.2, 39.9, "topk", "1009x1021", "f32", k=50, dim=0, largest=False),
        _cann(11, 62.1, 50.1, "topk", "2049x513", "f16", k=256),
        _cann(12, 62.1, 76.2, "topk", "3x7x13x4001", "f32", k=2000),
        _cann(14, 59.4, 83.3, "topk", "1000003", "f32", k=100),
        _cann(15, 3571.8, 2714.8, "topk", "11x13x17x67x67", "f16", k=17, dim=2),
        _cann(18, 179.6, 140.1, "topk", "255x8193", "bf16", k=128, dim=0, largest=False),
        _cann(20, 167.2, 80.5, "topk", "2x511x2049", "f16", k=100, dim=1),
        _cann(2, 38.1, 16.6, "argmax", "2048x2048", "f32"),
        _cann(3, 81.7, 31.2, "argmax", "4096x4096", "bf16"),
        _cann(8, 390.6, 12.3, "argmax", "1009x1021", "f32", dim=0),
        _cann(9, 24.4, 5.5, "argmax", "1537x769", "bf16"),
        _cann(12, 13.9, 6.8, "argmax", "3x7x13x4001", "f32"),
        _cann(13, 19.8, 5.2, "argmax", "2x7x256x251", "bf16", dim=1),
        _cann(15, 81.6, 19.9, "argmax", "11x13x17x67x67", "f16", dim=2),
        _cann(17, 16.4, 6.4, "argmax", "512x2049", "f32"),
        _cann(19, 133.6, 9.6, "argmax", "4097x511", "i32"),
        _cann(20, 408.8, 9.1, "argmax", "2x511x2049", "f16", dim=1),
        _cann(2, 36.0, 15.2, "route", "16384x32", "f32", k=4),
        _cann(3, 230.2, 350.5, "route", "131072x64", "bf16", k=8),
        _cann(5, 98.2, 65.1, "route", "8192x256", "f32", k=32),
        _cann(9, 101.3, 55.7, "route", "4096x512", "f16", k=64),
        _cann(11, 13.7, 4.8, "route", "1009x32", "f16", k=4),
        _cann(12, 63.9, 29.7, "route", "2048x511", "f32", k=8),
        _cann(14, 7.9, 4.4, "route", "64x8", "f16", k=2),
        _cann(15, 21.3, 4.8, "route", "1024x4", "f32", k=2),
        _cann(17, 31.9, 19.4, "route", "2048x256", "f16", k=8),
        _cann(18, 47.7, 18.9, "route", "4096x128", "f32", k=16),
        _cann(20, 12.0, 5.7, "route", "512x64", "bf16", k=8),
    ],
    "The cases of top_k, arg_max and moe_gating_top_k_softmax in hicann/cann-bench: on a 910B2 at "
    "commit bc7fa5c, and on a 950PR at 8083e03.",
)
_TORCH_NPU = Baseline(
    "torch_npu",
    ["a2a3"],
    Basis.PUBLISHED,
    [
        _torch_npu("1x8192", 2048, 11.8),
        _torch_npu("1x65536", 4096, 38.0),
        _torch_npu("2x8192", 64, 8.7),
        _torch_npu("2x262144", 32, 29.9),
        _torch_npu("4x8192", 512, 9.6),
        _torch_npu("4x131072", 4096, 44.7),
        _torch_npu("8x65536", 4096, 41.5),
        _torch_npu("16x8192", 64, 14.6),
        _torch_npu("16x16384", 256, 20.1),
        _torch_npu("16x65536", 256, 46.0),
        _torch_npu("16x65536", 4096, 56.5),
    ],
    "From flagos-ai/FlagGems, pull 6354, which states neither chip nor type. We assume both.",
)

BASELINES = (
    *(_TTNN_COUNTED, _TTNN_REBUILT, _TTNN_PUBLISHED),
    *(_NKI_BEST, _NKI_DEFAULT),
    *(_CANN, _TORCH_NPU),
)
"""The first of each target gives its mean in the JSON report."""
