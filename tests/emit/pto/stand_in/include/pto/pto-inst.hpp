// A stand-in for pto-isa, with just what inputs/row_max.mlir calls. As in the real header, the
// host's pass sees the qualifiers and the element types, and no tiles.
#pragma once

#include <cstdint>

#define __global__
#define __gm__
#define AICORE
struct half { uint16_t bits; };
struct bfloat16_t { uint16_t bits; };

#ifdef __CPU_SIM
namespace pto {

enum class TileType { Vec };
enum class BLayout { RowMajor, ColMajor };
enum class SLayout { NoneBox };
enum class PadValue { Null };
enum { DYNAMIC = -1, PIPE_ALL };

inline float ub[1024];
inline int64_t block;
inline int64_t get_block_idx() { return block; }
inline void pipe_barrier(int) {}

namespace cpu_sim {
struct ScopedExecutionContext {
    ScopedExecutionContext(int64_t number, int) { block = number; }
};
}  // namespace cpu_sim

template <TileType, typename T, int Rows, int Cols, BLayout, int ValidRows, int ValidCols,
          SLayout = SLayout::NoneBox, int = 512, PadValue = PadValue::Null>
struct Tile {
    static constexpr int rows = ValidRows, cols = ValidCols;
    T* data;
    T& at(int row, int col) { return data[row * Cols + col]; }
};

template <int...>
struct Shape { Shape(int, int) {} };
template <int...>
struct Stride { Stride(int row) : row(row) {} int row; };
template <typename T, typename Extent, typename Pitch>
struct GlobalTensor {
    GlobalTensor(T* data, Extent, Pitch pitch) : data(data), pitch(pitch.row) {}
    T* data;
    int pitch;
    T& at(int row, int col) { return data[row * pitch + col]; }
};

template <typename Valid, typename To, typename From>
void copy(To& to, From& from) {
    for (int n = 0; n < Valid::rows * Valid::cols; ++n) {
        to.at(n / Valid::cols, n % Valid::cols) = from.at(n / Valid::cols, n % Valid::cols);
    }
}

template <typename T>
void TASSIGN(T& tile, int64_t address) { tile.data = ub + address / 4; }
template <typename T, typename Window>
void TLOAD(T& tile, Window& window) { copy<T>(tile, window); }
template <typename Window, typename T>
void TSTORE(Window& window, T& tile) { copy<T>(window, tile); }

template <typename Column, typename T>
void TROWMAX(Column& greatest, T& tile, T&) {
    for (int n = 0; n < T::rows * T::cols; ++n) {
        float &best = greatest.at(n / T::cols, 0), key = tile.at(n / T::cols, n % T::cols);
        if (n % T::cols == 0 || key > best) best = key;
    }
}

}  // namespace pto
#endif
