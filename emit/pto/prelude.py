"""The C++ that precedes the kernels: a few abbreviations, and the launch on a card or a CPU."""

from ..printer import needed

_OPENING = """
#include <cstddef>
#include <cstdint>
{threads}
#include <pto/pto-inst.hpp>

// The compiler reads this file twice, and pto-isa declares its tiles only in the device's pass.
#if defined(__CCE_AICORE__) || defined(__CPU_SIM)
#define SORTIR_DEVICE_PASS
#endif

namespace sortir {{
namespace {namespace} {{

#ifdef __CPU_SIM
{simulated_launch}
#else
#define SORTIR_LAUNCH(kernel, blocks, ...) kernel<<<(blocks), nullptr, stream>>>(__VA_ARGS__)
#endif

#ifdef SORTIR_DEVICE_PASS
using namespace pto;

{definitions}
#endif
"""
_THREADS = """#ifdef __CPU_SIM
#include <barrier>
#include <thread>
#include <vector>
#endif
"""
_IN_TURN = r"""// The CPU simulator runs the cores in turn, which is one of the legal schedules.
#define SORTIR_LAUNCH(kernel, blocks, ...)                   \
    for (uint32_t block_ = 0; block_ < (blocks); ++block_) { \
        cpu_sim::ScopedExecutionContext context_(block_, 0); \
        kernel(__VA_ARGS__);                                 \
    }"""
_TOGETHER = r"""// On the CPU simulator SYNCALL does nothing, so the cores are threads that meet.
inline thread_local std::barrier<>* meeting;
#define SORTIR_LAUNCH(kernel, blocks, ...)                           \
    {                                                                \
        std::barrier<> meeting_(blocks);                             \
        std::vector<std::jthread> cores_;                            \
        for (uint32_t block_ = 0; block_ < (blocks); ++block_)       \
            cores_.emplace_back([&, block_] {                        \
                cpu_sim::ScopedExecutionContext context_(block_, 0); \
                meeting = &meeting_;                                 \
                kernel(__VA_ARGS__);                                 \
            });                                                      \
    }"""

DEFINITIONS = {
    "Vec": """\
// A tile in UB, of which the first ValidRows x ValidCols elements count.
template <typename T, int Rows, int Cols, int ValidRows = Rows, int ValidCols = Cols,
          PadValue Pad = PadValue::Null>
using Vec = Tile<TileType::Vec, T, Rows, Cols, BLayout::RowMajor, ValidRows, ValidCols,
                 SLayout::NoneBox, 512, Pad>;""",
    "Column": """\
// A tile with one value for each row.
template <typename T, int Rows, int ValidRows = Rows>
using Column = Tile<TileType::Vec, T, Rows, 1, BLayout::ColMajor, ValidRows, 1>;""",
    "view": """\
// A tile at an address of UB, which lasts until the end of the statement.
template <typename T>
AICORE inline T& view(int64_t address, T&& tile = T()) {
    TASSIGN(tile, address);
    return static_cast<T&>(tile);
}""",
    "Window": """\
// A rectangle of global memory: its rows and columns, and the elements from one row to the next.
using Extent = pto::Shape<1, 1, 1, DYNAMIC, DYNAMIC>;
using Pitch = pto::Stride<1, 1, 1, DYNAMIC, 1>;
template <typename T>
using Window = GlobalTensor<T, Extent, Pitch>;""",
    "lesser": """\
// std::min is a host function.
template <typename T>
AICORE inline T lesser(T a, T b) { return b < a ? b : a; }""",
    "greater": """\
// std::max is a host function.
template <typename T>
AICORE inline T greater(T a, T b) { return a < b ? b : a; }""",
    "merge_runs": """\
// Merges two to four sorted runs by way of `tmp`, and keeps as many records as `dst` holds.
template <typename Dst, typename Tmp, typename... Runs>
AICORE inline void merge_runs(Dst& dst, Tmp& tmp, Runs&... runs) {
    MrgSortExecutedNumList taken;
#ifdef __CPU_SIM
    // The simulator would merge straight into `dst`, which may lie over the runs.
    TMRGSORT<Tmp, Tmp, Runs..., /*exhausted=*/false>(tmp, taken, tmp, runs...);
    for (int i = 0; i < int(dst.GetValidCol()); ++i) dst.data()[i] = tmp.data()[i];
#else
    TMRGSORT<Dst, Tmp, Runs..., /*exhausted=*/false>(dst, taken, tmp, runs...);
#endif
}""",
    "sync_all": """\
// Every block must have a core of its own, and two launches must not share a workspace at once.
AICORE inline void sync_all(__gm__ int32_t* arrivals) {
    GlobalTensor<int32_t, pto::Shape<>, pto::Stride<>> counter(arrivals);
    SYNCALL<SyncAllMode::Soft, SyncCoreType::AIVOnly>(counter);
#ifdef __CPU_SIM
    meeting->arrive_and_wait();
#endif
}""",
}

_BF16_ON_THE_SIMULATOR = """\
#ifdef __CPU_SIM
// A5 has these ops for bf16, and the simulator does not. There they go through floats.
template <typename T>
concept OfBf16 = std::is_same_v<typename T::DType, bfloat16_t>;
template <typename T>
struct Floats {
    Tile<TileType::Vec, float, T::Rows, T::Cols, T::BFractal, T::ValidRow, T::ValidCol> tile;
    std::vector<float> numbers;
    explicit Floats(T& of) : numbers(of.data(), of.data() + T::Numel) {
        tile.data() = numbers.data();
    }
    auto& operator*() { return tile; }
};
template <typename Mask, OfBf16 T>
void TCMP(Mask& mask, T& a, T& b, CmpMode mode) { TCMP(mask, *Floats(a), *Floats(b), mode); }
#define SORTIR_THROUGH_FLOATS(OP)                             \\
    template <OfBf16 T, typename Values, typename Tmp>        \\
    void OP(T& dst, T& src, Values& values, Tmp& tmp) {       \\
        Floats result(dst);                                   \\
        OP(*result, *Floats(src), *Floats(values), tmp);      \\
        for (int i = 0; i < T::Numel; ++i)                    \\
            dst.data()[i] = bfloat16_t(result.numbers[i]);    \\
    }
SORTIR_THROUGH_FLOATS(TROWEXPANDMAX)
SORTIR_THROUGH_FLOATS(TROWEXPANDMIN)
#endif"""


def prelude(namespace: str, compares_bf16: bool, kernels: str) -> str:
    """It opens `namespace`, and defines only what the text of the kernels uses."""
    definitions = needed(DEFINITIONS, kernels)
    meets = DEFINITIONS["sync_all"] in definitions
    if compares_bf16:
        definitions.append(_BF16_ON_THE_SIMULATOR)
    return _OPENING.format(
        threads=_THREADS if meets else "",
        namespace=namespace,
        simulated_launch=_TOGETHER if meets else _IN_TURN,
        definitions="\n\n".join(definitions),
    )
