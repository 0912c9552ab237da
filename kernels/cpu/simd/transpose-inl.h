// Transposition in registers.
#if defined(LUMAT_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_TRANSPOSE_INL_H
#undef LUMAT_TRANSPOSE_INL_H
#else
#define LUMAT_TRANSPOSE_INL_H
#endif

#include "kernels/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

template <class T>
using SquareTag = hn::CappedTag<T, 32 / sizeof(T)>;
template <class T>
inline constexpr Index kSquare = hn::MaxLanes(SquareTag<T>());

// Sixteen bytes of row i, and in a wider vector those of the row half a square further down.
template <class T>
HWY_INLINE auto load_halves(const T* in, Index stride) {
  const SquareTag<T> tag;
#if HWY_MAX_BYTES >= 32
  const hn::Half<SquareTag<T>> half;
  return hn::Combine(tag, hn::LoadU(half, in + kSquare<T> / 2 * stride), hn::LoadU(half, in));
#else
  static_cast<void>(stride);
  return hn::LoadU(tag, in);
#endif
}

// Shuffles are cheap within 16 bytes, so the loads do the moves between them. Interleaving n
// vectors log2(n) times over does the rest.
template <class T>
HWY_INLINE void transpose_square(T* out, Index out_stride, const T* in, Index in_stride) {
  const SquareTag<T> tag;
  constexpr Index kN = std::min<Index>(kSquare<T>, 16 / sizeof(T));
  LUMAT_UNROLL
  for (Index col = 0; col < kSquare<T>; col += kN) {
    hn::Vec<SquareTag<T>> rows[kN];
    for (Index i = 0; i < kN; ++i) rows[i] = load_halves(in + i * in_stride + col, in_stride);
#if HWY_TARGET != HWY_SCALAR
    LUMAT_UNROLL
    for (Index round = 1; round < kN; round *= 2) {
      hn::Vec<SquareTag<T>> next[kN];
      for (Index i = 0; i < kN / 2; ++i) {
        next[2 * i] = hn::InterleaveLower(tag, rows[i], rows[i + kN / 2]);
        next[2 * i + 1] = hn::InterleaveUpper(tag, rows[i], rows[i + kN / 2]);
      }
      for (Index i = 0; i < kN; ++i) rows[i] = next[i];
    }
#endif
    for (Index i = 0; i < kN; ++i) hn::StoreU(rows[i], tag, out + (col + i) * out_stride);
  }
}

// With the width a constant, the compiler finds shuffles for it.
template <int kCols = 4, class T>
HWY_INLINE void transpose_sliver(T* HWY_RESTRICT out, Index out_stride, In<T> in) {
  if constexpr (kCols == 0) {
    for (Index j = 0; j < in.cols; ++j) {
#pragma GCC unroll 4
      for (Index i = 0; i < in.rows; ++i) out[j * out_stride + i] = in.at(i, j);
    }
  } else if (in.cols == kCols && in.stride == kCols) {
#pragma omp simd
    for (Index i = 0; i < in.rows; ++i) {
      for (int j = 0; j < kCols; ++j) out[j * out_stride + i] = in.data[i * kCols + j];
    }
  } else {
    transpose_sliver<kCols - 1>(out, out_stride, in);
  }
}

// Squares at the edges overlap their neighbours.
template <class T>
HWY_INLINE void transpose_tile(T* out, Index out_stride, In<T> in) {
  constexpr Index kN = kSquare<T>;
  if (in.rows < kN || in.cols < kN) return transpose_sliver(out, out_stride, in);
  for (Index next_j = 0; next_j < in.cols; next_j += kN) {
    const Index j = std::min(next_j, in.cols - kN);
    for (Index next_i = 0; next_i < in.rows; next_i += kN) {
      const Index i = std::min(next_i, in.rows - kN);
      transpose_square(out + j * out_stride + i, out_stride, in.row(i) + j, in.stride);
    }
  }
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
