// Loads and stores of 16 bytes, which need addresses that are multiples of 16.
#pragma once

#include <cstring>

#include "kernels/cuda/helpers/block.cuh"

namespace lumat::cuda {

template <class T>
inline constexpr int kFullWidth = 16 / sizeof(T);

template <class T, int kWidth>
struct alignas(sizeof(T) * kWidth) Pack {
  T values[kWidth];

  __device__ static Pack load(const T* from) { return *reinterpret_cast<const Pack*>(from); }
  // nvcc splits a plain assignment of 16 bytes into one store for each value.
  __device__ void store(T* to) const {
    if constexpr (sizeof(Pack) == sizeof(uint4)) {
      uint4 words;
      memcpy(&words, values, sizeof words);
      __stwb(reinterpret_cast<uint4*>(to), words);
    } else {
      *reinterpret_cast<Pack*>(to) = *this;
    }
  }
};

// How many elements lie between the last pack boundary and the address.
template <int kWidth, class T>
LUMAT_ANY_DEVICE int misalignment(const T* address) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) / sizeof(T) % kWidth);
}

template <class T>
bool rows_are_aligned(const T* first, Index stride, Index rows) {
  constexpr int kWidth = kFullWidth<T>;
  return misalignment<kWidth>(first) == 0 && (rows == 1 || stride % kWidth == 0);
}

// Whether every row is a whole number of aligned packs.
template <class T>
bool is_packed(Strided<T> matrix) {
  return matrix.cols % kFullWidth<T> == 0 &&
         rows_are_aligned(matrix.data, matrix.stride, matrix.rows);
}

// A stretch of a row as aligned packs and the few edge elements before and after them, so that any
// width and any view gets wide loads.
template <class T, int kWidth>
struct RowLayout {
  int head;
  int packs;
  int edges;

  __device__ RowLayout(const T* row, int count) {
    const int to_boundary = (kWidth - misalignment<kWidth>(row)) % kWidth;
    head = to_boundary < count ? to_boundary : count;
    packs = (count - head) / kWidth;
    edges = kWidth == 1 ? 0 : count - packs * kWidth;
  }

  __device__ int pack_column(int pack) const { return head + pack * kWidth; }
  __device__ int edge_column(int edge) const { return edge < head ? edge : edge + packs * kWidth; }
};

// For a destination that may be aligned otherwise than the source was.
template <class T, int kWidth>
__device__ void store_anywhere(Pack<T, kWidth> pack, T* to) {
  if (misalignment<kWidth>(to) == 0) return pack.store(to);
  LUMAT_UNROLL
  for (int i = 0; i < kWidth; ++i) to[i] = pack.values[i];
}

}  // namespace lumat::cuda
