// The products of attention on tensor cores. A block has four warps, each of which owns 16 rows of
// a tile of 64 × 64 scores. The factors come from shared memory, and the sums stay in fragments.
#pragma once

#include <cuda_bf16.h>
#include <mma.h>

#include "kernels/cuda/attention/attention_scores.cuh"
#include "kernels/cuda/simd/group.cuh"
#include "kernels/cuda/simd/pack.cuh"
#include "kernels/half.h"

namespace lumat::cuda::tensor {

namespace wmma = nvcuda::wmma;

inline constexpr int kFragment = 16;  // its side
inline constexpr int kWarps = 4;
inline constexpr int kThreads = kWarps * kWarp;
inline constexpr int kSide = kWarps * kFragment;

using Sums = wmma::fragment<wmma::accumulator, kFragment, kFragment, kFragment, float>;
template <class Use, class Order>
using Factor = wmma::fragment<Use, kFragment, kFragment, kFragment, __nv_bfloat16, Order>;

__device__ inline int lane() { return static_cast<int>(threadIdx.x); }
__device__ inline int first_own_row() { return static_cast<int>(threadIdx.y) * kFragment; }
__device__ inline int thread_in_block() { return static_cast<int>(threadIdx.y) * kWarp + lane(); }

// 64 rows in shared memory. The padding puts neighbouring rows in different banks.
template <class T, int kCols>
struct alignas(32) SharedTile {
  static constexpr int kStride = kCols + 8;
  T values[kSide][kStride];

  template <class Fragment>
  __device__ Fragment fragment(int row, int col) const {
    Fragment loaded;
    wmma::load_matrix_sync(loaded, reinterpret_cast<const __nv_bfloat16*>(&values[row][col]),
                           kStride);
    return loaded;
  }
};

template <int kWidth>
using Rows = SharedTile<BFloat16, kWidth>;
using Weights = SharedTile<BFloat16, kSide>;

// Copies the rows of a head from `first` on, and zeros for those that it lacks.
template <int kWidth>
__device__ void stage(Rows<kWidth>& tile, In<BFloat16> head, Index first) {
  using Words = Pack<std::uint32_t, 4>;
  constexpr int kPacks = kWidth / kFullWidth<BFloat16>;  // in a row
  constexpr int kRowsAtOnce = kThreads / kPacks;
  const int col = thread_in_block() % kPacks * kFullWidth<BFloat16>;
  const auto row = [](int k) { return thread_in_block() / kPacks + k * kRowsAtOnce; };
  Words loaded[kSide / kRowsAtOnce] = {};
  LUMAT_UNROLL
  for (int k = 0; k < kSide / kRowsAtOnce; ++k) {
    if (first + row(k) < head.rows && col < head.cols)
      loaded[k] =
          Words::load(reinterpret_cast<const std::uint32_t*>(&head.at(first + row(k), col)));
  }
  LUMAT_UNROLL
  for (int k = 0; k < kSide / kRowsAtOnce; ++k)
    *reinterpret_cast<Words*>(&tile.values[row(k)][col]) = loaded[k];
}

// Which row and column of its matrix each of this lane's sums is. CUDA leaves that open, so it is
// learnt by loading a matrix whose elements are their own numbers.
class Places {
 public:
  struct alignas(32) Numbers {
    float values[kFragment * kFragment];
  };

  // All threads of the block must call it.
  __device__ explicit Places(Numbers& numbers) {
    for (int k = thread_in_block(); k < kFragment * kFragment; k += kThreads)
      numbers.values[k] = static_cast<float>(k);
    __syncthreads();
    Sums loaded;
    wmma::load_matrix_sync(loaded, numbers.values, kFragment, wmma::mem_row_major);
    LUMAT_UNROLL
    for (int e = 0; e < Sums::num_elements; ++e) numbers_[e] = static_cast<unsigned>(loaded.x[e]);
  }

  // Calls visit(element, row within the warp's, column within the fragment).
  template <class Visit>
  __device__ void for_each(Visit visit) const {
    LUMAT_UNROLL
    for (int e = 0; e < Sums::num_elements; ++e)
      visit(e, static_cast<int>(numbers_[e] / kFragment),
            static_cast<int>(numbers_[e] % kFragment));
  }

 private:
  unsigned numbers_[Sums::num_elements];
};

// The warp's rows of a·bᵀ, for kCount fragments of the rows of b from `first` on.
template <int kCount, int kWidth>
__device__ void score(Sums (&sums)[kCount], const Rows<kWidth>& a, const Rows<kWidth>& b, int first,
                      int size) {
  using Left = Factor<wmma::matrix_a, wmma::row_major>;
  using Right = Factor<wmma::matrix_b, wmma::col_major>;
  LUMAT_UNROLL
  for (Sums& part : sums) wmma::fill_fragment(part, 0);
  LUMAT_NO_UNROLL
  for (int col = 0; col < size; col += kFragment) {
    const auto left = a.template fragment<Left>(first_own_row(), col);
    LUMAT_UNROLL
    for (int k = 0; k < kCount; ++k)
      wmma::mma_sync(sums[k], left, b.template fragment<Right>(first + k * kFragment, col),
                     sums[k]);
  }
}

// The warp's rows of a result, which are weighted sums of the rows of a head of `size` columns.
template <int kWidth>
class Mixture {
 public:
  __device__ Mixture(const Places& places, Index size)
      : places_(places), size_(static_cast<int>(size)) {
    LUMAT_UNROLL
    for (Sums& part : sums_) wmma::fill_fragment(part, 0);
  }

  // Multiplies each row by the factor that lane 2·row has.
  __device__ void scale_rows(float factor) {
    places_.for_each([&](int e, int row, int) {
      const float of_row = __shfl_sync(kAllLanes, factor, 2 * row);
      LUMAT_UNROLL
      for (Sums& part : sums_) part.x[e] *= of_row;
    });
  }

  // Adds weights·rows, for the first `count` rows.
  __device__ void add(const Weights& weights, const Rows<kWidth>& rows, int count) {
    LUMAT_NO_UNROLL
    for (int first = 0; first < count; first += kFragment) add_fragment(weights, rows, first);
  }

  // The same where `mask`, which is for the warp's rows, has made some weights 0.
  __device__ void add(const Weights& weights, const Rows<kWidth>& rows, TileMask mask) {
    LUMAT_NO_UNROLL
    for (int first = mask.first_key(0) / kFragment * kFragment; first < mask.keys;
         first += kFragment) {
      const bool is_seen_by_all =
          first >= mask.first_key(kFragment - 1) && first + kFragment <= mask.end_of_keys(0);
      is_seen_by_all || are_finite(rows, first) ? add_fragment(weights, rows, first)
                                                : add_what_is_seen(weights, rows, mask, first);
    }
  }

  // Into the rows of a head from `first` on, which are the block's.
  __device__ void store(Out<float> head, Index first) {
    places_.for_each([&](int e, int row, int offset) {
      if (first + first_own_row() + row >= head.rows) return;
      float* to = head.row(first + first_own_row() + row) + offset;
      for_each_fragment([&](Sums& part, int col) { to[col] = part.x[e]; });
    });
  }

 private:
  template <class Visit>
  __device__ void for_each_fragment(Visit visit) {
    LUMAT_UNROLL
    for (int k = 0; k < kWidth / kFragment; ++k) {
      if (k * kFragment < size_) visit(sums_[k], k * kFragment);
    }
  }

  __device__ void add_fragment(const Weights& weights, const Rows<kWidth>& rows, int first) {
    using Left = Factor<wmma::matrix_a, wmma::row_major>;
    using Right = Factor<wmma::matrix_b, wmma::row_major>;
    const auto left = weights.fragment<Left>(first_own_row(), first);
    for_each_fragment([&](Sums& part, int col) {
      wmma::mma_sync(part, left, rows.template fragment<Right>(first, col), part);
    });
  }

  __device__ bool are_finite(const Rows<kWidth>& rows, int first) const {
    using Values = Pack<BFloat16, kFullWidth<BFloat16>>;
    float zero_or_nan = 0;
    LUMAT_NO_UNROLL
    for (int col = lane() % 2 * kFragment / 2; col < size_; col += kFragment) {
      const Values pack = Values::load(&rows.values[first + lane() / 2][col]);
      LUMAT_UNROLL
      for (const BFloat16 value : pack.values) zero_or_nan += 0 * to_float(value);
    }
    return merge_lanes<Plus<float>>(zero_or_nan, kWarp) == 0;
  }

  // Without tensor cores, in which a weight of 0 would not stop a NaN.
  __device__ void add_what_is_seen(const Weights& weights, const Rows<kWidth>& rows, TileMask mask,
                                   int first) {
    LUMAT_NO_UNROLL
    for (int key = first; key < first + kFragment; ++key) {
      places_.for_each([&](int e, int row, int offset) {
        if (!mask.sees(row, key)) return;
        const float weight = to_float(weights.values[first_own_row() + row][key]);
        for_each_fragment([&](Sums& part, int col) {
          part.x[e] += weight * to_float(rows.values[key][col + offset]);
        });
      });
    }
  }

  const Places& places_;
  int size_;
  Sums sums_[kWidth / kFragment];
};

}  // namespace lumat::cuda::tensor
