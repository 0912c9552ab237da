// Loads and stores of 16 bytes, which need addresses that are multiples of 16.
#pragma once

#include <cstring>

#include "kernels/cuda/simd/block.cuh"

namespace lumat::cuda {

template <class T>
inline constexpr int kFullWidth = 16 / sizeof(T);

template <class T, int kWidth>
struct alignas(sizeof(T) * kWidth) Pack {
  T values[kWidth];

  __device__ static Pack load(const T* from) { return *reinterpret_cast<const Pack*>(from); }
  __device__ void copy_to(T* registers) const {
    LUMAT_UNROLL
    for (int i = 0; i < kWidth; ++i) registers[i] = values[i];
  }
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
template <class T, int kWidth, class Count = int>
struct RowLayout {
  int head;
  Count packs;
  int edges;

  __device__ RowLayout(const T* row, Count count) {
    const int to_boundary = (kWidth - misalignment<kWidth>(row)) % kWidth;
    head = to_boundary < count ? to_boundary : static_cast<int>(count);
    packs = (count - head) / kWidth;
    edges = kWidth == 1 ? 0 : static_cast<int>(count - packs * kWidth);
  }

  __device__ Count pack_column(Count pack) const { return head + pack * kWidth; }
  __device__ Count edge_column(int edge) const {
    return edge < head ? edge : edge + packs * kWidth;
  }
};

// These two are for a matrix that may be aligned otherwise than the one that set the layout.
template <int kWidth, class T>
__device__ Pack<T, kWidth> load_anywhere(const T* from) {
  if (misalignment<kWidth>(from) == 0) return Pack<T, kWidth>::load(from);
  Pack<T, kWidth> pack;
  LUMAT_UNROLL
  for (int i = 0; i < kWidth; ++i) pack.values[i] = from[i];
  return pack;
}

template <class T, int kWidth>
__device__ void store_anywhere(Pack<T, kWidth> pack, T* to) {
  if (misalignment<kWidth>(to) == 0) return pack.store(to);
  LUMAT_UNROLL
  for (int i = 0; i < kWidth; ++i) to[i] = pack.values[i];
}

}  // namespace lumat::cuda
