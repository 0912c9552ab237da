// The products of attention on square tiles: 64 floats or 32 doubles a side. A block of 16 × 8
// threads copies both factors to shared memory, and keeps the result in registers.
#pragma once

#include "kernels/cuda/attention/attention_scores.cuh"
#include "kernels/cuda/simd/group.cuh"
#include "kernels/cuda/simd/pack.cuh"
#include "kernels/elements.h"

namespace lumat::cuda {

inline constexpr int kTileLanes = 16;
inline constexpr int kTileGroups = 8;
inline constexpr int kTileThreads = kTileLanes * kTileGroups;

template <class T>
struct Tile {
  static constexpr int kWidth = kFullWidth<T>;
  static constexpr int kSide = kTileLanes * kWidth;
  static constexpr int kRows = kSide / kTileGroups;
  // With a pack of padding, packs in neighbouring rows lie in different banks.
  static constexpr int kStride = kSide + kWidth;
  using Wide = Pack<T, kWidth>;

  // This thread's part: kRows neighbouring rows, and kWidth columns.
  T values[kRows][kWidth] = {};

  __device__ static int row(int i) { return static_cast<int>(threadIdx.y) * kRows + i; }
  // The columns of scores alternate among the lanes, and those of a mixture are a pack.
  __device__ static int score_col(int j) { return lane_in_group() + j * kTileLanes; }
  __device__ static int mixture_col(int j) { return lane_in_group() * kWidth + j; }

  __device__ static T* left() { return shared_array<T>(); }
  __device__ static T* right() { return left() + kSide * kStride; }

  static LaunchShape launch_shape(Index blocks) {
    return {blocks, kTileLanes, kTileGroups, 2 * kSide * kStride * Index{sizeof(T)}};
  }

  // As much of the tile that starts there as the matrix has, which may be no columns.
  template <class Element>
  __device__ static Strided<Element> of(Strided<Element> matrix, Index row, Index col) {
    const auto clamped = [](Index count) {
      return count < 0 ? 0 : (count > kSide ? kSide : count);
    };
    return {matrix.row(row) + col, clamped(matrix.rows - row), clamped(matrix.cols - col),
            matrix.stride};
  }

  // Calls visit(i, j) for each of this thread's values.
  template <class Visit>
  __device__ static void for_each(Visit visit) {
    LUMAT_UNROLL
    for (int i = 0; i < kRows; ++i) {
      LUMAT_UNROLL
      for (int j = 0; j < kWidth; ++j) visit(i, j);
    }
  }
};

// Copies a tile to shared memory, and pads it with zeros.
template <class T, class Stored>
__device__ void stage(T* shared, In<Stored> tile) {
  using Layout = Tile<T>;
  using Loaded = Pack<Stored, Layout::kWidth>;
  const int rows = static_cast<int>(tile.rows);
  const int cols = static_cast<int>(tile.cols);
  const int col = Layout::mixture_col(0);
  if (misalignment<Layout::kWidth>(tile.data) == 0 && (tile.stride | cols) % Layout::kWidth == 0) {
    Loaded packs[Layout::kRows] = {};
    LUMAT_UNROLL
    for (int i = 0; i < Layout::kRows; ++i) {
      if (Layout::row(i) < rows && col < cols)
        packs[i] = Loaded::load(&tile.at(Layout::row(i), col));
    }
    LUMAT_UNROLL
    for (int i = 0; i < Layout::kRows; ++i) {
      typename Layout::Wide wide;
      LUMAT_UNROLL
      for (int j = 0; j < Layout::kWidth; ++j)
        wide.values[j] = convert_element<T>(packs[i].values[j]);
      *reinterpret_cast<typename Layout::Wide*>(shared + Layout::row(i) * Layout::kStride + col) =
          wide;
    }
    return;
  }
  LUMAT_NO_UNROLL
  for (int n = 0; n < Layout::kRows * Layout::kWidth; ++n) {
    const int i = Layout::row(n / Layout::kWidth);
    const int j = Layout::score_col(n % Layout::kWidth);
    shared[i * Layout::kStride + j] = i < rows && j < cols ? convert_element<T>(tile.at(i, j)) : 0;
  }
}

// The right factor of a product. stage(row, col) copies the tile that starts there.
template <class T>
struct PlainRows {
  In<T> rows;

  __device__ Index cols() const { return rows.cols; }
  __device__ void stage(Index row, Index col) const {
    cuda::stage(Tile<T>::right(), Tile<T>::of(rows, row, col));
  }
};

// A head's keys or values, which may be in 16 bits.
template <class T>
struct CachedRows {
  const Attention& attention;
  const Head& head;
  const View& matrix;

  __device__ Index cols() const { return matrix.cols / attention.kv_heads; }
  __device__ void stage(Index row, Index col) const {
    with_stored_type<T>(attention, [&](auto stored) {
      const auto rows = head.in_keys<const decltype(stored)>(matrix);
      cuda::stage(Tile<T>::right(), Tile<T>::of(rows, row, col));
    });
  }
};

// The tile of a·bᵀ for the rows of each from there on.
template <class T, class Rows>
__device__ Tile<T> score_tile(In<T> a, Index a_row, const Rows& b, Index b_row) {
  using Layout = Tile<T>;
  using Wide = typename Layout::Wide;
  Tile<T> scores;
  for (Index col = 0; col < a.cols; col += Layout::kSide) {
    const In<T> left = Layout::of(a, a_row, col);
    __syncthreads();
    stage(Layout::left(), left);
    b.stage(b_row, col);
    __syncthreads();
    const int depth = Layout::row(0) < left.rows ? static_cast<int>(left.cols) : 0;
    LUMAT_NO_UNROLL
    for (int k = 0; k < depth; k += Layout::kWidth) {
      Wide right[Layout::kWidth];
      LUMAT_UNROLL
      for (int j = 0; j < Layout::kWidth; ++j) {
        right[j] = Wide::load(Layout::right() + Layout::score_col(j) * Layout::kStride + k);
      }
      LUMAT_UNROLL
      for (int i = 0; i < Layout::kRows; ++i) {
        const Wide x = Wide::load(Layout::left() + Layout::row(i) * Layout::kStride + k);
        LUMAT_UNROLL
        for (int n = 0; n < Layout::kWidth * Layout::kWidth; ++n) {
          const int j = n % Layout::kWidth;
          scores.values[i][j] += x.values[n / Layout::kWidth] * right[j].values[n / Layout::kWidth];
        }
      }
    }
  }
  return scores;
}

// mixture += weights·the tile of `rows` that starts there. A row of the result leaves out what the
// mask hides, since a weight of 0 would not stop a NaN. The weights stay in the left tile.
template <class T, class Rows>
__device__ void mix(Tile<T>& mixture, const Tile<T>& weights, const Rows& rows, Index row,
                    Index col, TileMask mask) {
  using Layout = Tile<T>;
  using Wide = typename Layout::Wide;
  const auto weights_of = [](int i) { return Layout::left() + Layout::row(i) * Layout::kStride; };
  const auto own_pack = [](int k) {
    return Wide::load(Layout::right() + k * Layout::kStride + Layout::mixture_col(0));
  };
  __syncthreads();
  Layout::for_each(
      [&](int i, int j) { weights_of(i)[Layout::score_col(j)] = weights.values[i][j]; });
  rows.stage(row, col);
  __syncthreads();
  const int top = Layout::row(0);
  const int bottom = Layout::row(Layout::kRows - 1);
  if (top >= mask.queries || col + Layout::mixture_col(0) >= rows.cols()) return;

  LUMAT_NO_UNROLL
  for (int k = mask.first_key(top); k < mask.end_of_keys(bottom);) {
    if (k % Layout::kWidth != 0 || k < mask.first_key(bottom) ||
        k + Layout::kWidth > mask.end_of_keys(top)) {
      const Wide right = own_pack(k);
      Layout::for_each([&](int i, int j) {
        if (mask.sees(Layout::row(i), k))
          mixture.values[i][j] += weights_of(i)[k] * right.values[j];
      });
      ++k;
      continue;
    }
    Wide right[Layout::kWidth];
    LUMAT_UNROLL
    for (int n = 0; n < Layout::kWidth; ++n) right[n] = own_pack(k + n);
    LUMAT_UNROLL
    for (int i = 0; i < Layout::kRows; ++i) {
      const Wide x = Wide::load(weights_of(i) + k);
      LUMAT_UNROLL
      for (int n = 0; n < Layout::kWidth * Layout::kWidth; ++n) {
        const int j = n % Layout::kWidth;
        mixture.values[i][j] += x.values[n / Layout::kWidth] * right[n / Layout::kWidth].values[j];
      }
    }
    k += Layout::kWidth;
  }
}

template <class T>
__device__ void store_mixture(Out<T> tile, const Tile<T>& mixture, T factor = 1) {
  using Layout = Tile<T>;
  Layout::for_each([&](int i, int j) {
    if (Layout::row(i) < tile.rows && Layout::mixture_col(j) < tile.cols) {
      tile.at(Layout::row(i), Layout::mixture_col(j)) = mixture.values[i][j] * factor;
    }
  });
}

}  // namespace lumat::cuda
