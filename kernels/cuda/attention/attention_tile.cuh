// The products of attention on square tiles: 64 floats or 32 doubles a side. A block of 16 × 8
// threads copies both factors to shared memory, and keeps the result in registers.
#pragma once

#include "kernels/cuda/attention/attention_scores.cuh"
#include "kernels/cuda/simd/group.cuh"
#include "kernels/cuda/simd/pack.cuh"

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
template <class T>
__device__ void stage(T* shared, In<T> tile) {
  using Layout = Tile<T>;
  using Wide = typename Layout::Wide;
  const int rows = static_cast<int>(tile.rows);
  const int cols = static_cast<int>(tile.cols);
  const int col = Layout::mixture_col(0);
  if (misalignment<Layout::kWidth>(tile.data) == 0 && (tile.stride | cols) % Layout::kWidth == 0) {
    Wide packs[Layout::kRows] = {};
    LUMAT_UNROLL
    for (int i = 0; i < Layout::kRows; ++i) {
      if (Layout::row(i) < rows && col < cols) packs[i] = Wide::load(&tile.at(Layout::row(i), col));
    }
    LUMAT_UNROLL
    for (int i = 0; i < Layout::kRows; ++i) {
      *reinterpret_cast<Wide*>(shared + Layout::row(i) * Layout::kStride + col) = packs[i];
    }
    return;
  }
  LUMAT_NO_UNROLL
  for (int n = 0; n < Layout::kRows * Layout::kWidth; ++n) {
    const int i = Layout::row(n / Layout::kWidth);
    const int j = Layout::score_col(n % Layout::kWidth);
    shared[i * Layout::kStride + j] = i < rows && j < cols ? tile.at(i, j) : 0;
  }
}

// The tile of a·bᵀ for the rows of each from there on.
template <class T>
__device__ Tile<T> score_tile(In<T> a, Index a_row, In<T> b, Index b_row) {
  using Layout = Tile<T>;
  using Wide = typename Layout::Wide;
  Tile<T> scores;
  for (Index col = 0; col < a.cols; col += Layout::kSide) {
    const In<T> left = Layout::of(a, a_row, col);
    __syncthreads();
    stage(Layout::left(), left);
    stage(Layout::right(), Layout::of(b, b_row, col));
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

// mixture += weights·rows. A row of the result leaves out what the mask hides, since a weight of 0
// would not stop a NaN.
template <class T>
__device__ void mix(Tile<T>& mixture, const Tile<T>& weights, In<T> rows, KeyMask mask) {
  using Layout = Tile<T>;
  using Wide = typename Layout::Wide;
  const auto weights_of = [](int i) { return Layout::left() + Layout::row(i) * Layout::kStride; };
  const auto own_pack = [](int k) {
    return Wide::load(Layout::right() + k * Layout::kStride + Layout::mixture_col(0));
  };
  __syncthreads();
  Layout::for_each(
      [&](int i, int j) { weights_of(i)[Layout::score_col(j)] = weights.values[i][j]; });
  stage(Layout::right(), rows);
  __syncthreads();
  if (Layout::row(0) >= mask.queries || Layout::mixture_col(0) >= rows.cols) return;

  const int common = static_cast<int>(mask.keys_seen_by(Layout::row(0)));
  int k = 0;
  LUMAT_NO_UNROLL
  for (; k + Layout::kWidth <= common; k += Layout::kWidth) {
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
  }
  LUMAT_NO_UNROLL
  for (; k < mask.keys_seen_by(Layout::row(Layout::kRows - 1)); ++k) {
    const Wide right = own_pack(k);
    const int first = static_cast<int>(mask.first_query_seeing(k));
    Layout::for_each([&](int i, int j) {
      if (Layout::row(i) >= first) mixture.values[i][j] += weights_of(i)[k] * right.values[j];
    });
  }
}

template <class T>
__device__ void store_mixture(Out<T> tile, const Tile<T>& mixture) {
  using Layout = Tile<T>;
  Layout::for_each([&](int i, int j) {
    if (Layout::row(i) < tile.rows && Layout::mixture_col(j) < tile.cols) {
      tile.at(Layout::row(i), Layout::mixture_col(j)) = mixture.values[i][j];
    }
  });
}

}  // namespace lumat::cuda
