// The plain, non-owning descriptions of matrices that kernels compute on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/dtype.h"

#ifdef __CUDACC__
#define LUMAT_BOTH_SIDES __host__ __device__
#define LUMAT_UNROLL _Pragma("unroll")
#define LUMAT_UNROLL_BY_4 _Pragma("unroll 4")
#define LUMAT_UNROLL_ON_GPU LUMAT_UNROLL
#else
#define LUMAT_BOTH_SIDES
#define LUMAT_UNROLL _Pragma("GCC unroll 32")
#define LUMAT_UNROLL_BY_4
#define LUMAT_UNROLL_ON_GPU _Pragma("GCC unroll 1")  // so that the loop is vectorized
#endif
#define LUMAT_ANY_DEVICE LUMAT_BOTH_SIDES inline __attribute__((always_inline))

namespace lumat {

LUMAT_ANY_DEVICE constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
LUMAT_ANY_DEVICE constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

// Row-major elements, with `stride` elements from the start of one row to the next.
template <class T>
struct Strided {
  T* data;
  Index rows;
  Index cols;
  Index stride;

  LUMAT_ANY_DEVICE T* row(Index i) const { return data + i * stride; }
  LUMAT_ANY_DEVICE T& at(Index i, Index j) const { return data[i * stride + j]; }
  LUMAT_ANY_DEVICE Index size() const { return rows * cols; }
  LUMAT_ANY_DEVICE bool gap_free() const { return rows <= 1 || stride == cols; }
  LUMAT_ANY_DEVICE Strided some_rows(Index first, Index count) const {
    return {row(first), count, cols, stride};
  }
  LUMAT_ANY_DEVICE Strided as_one_row() const { return {data, 1, size(), size()}; }
};

template <class T>
using In = Strided<const T>;
template <class T>
using Out = Strided<T>;

// A Strided whose element type is known at run time.
struct View {
  void* data;
  Index rows;
  Index cols;
  Index stride;
  DType dtype;

  template <class T>
  operator Strided<T>() const {
    return {static_cast<T*>(data), rows, cols, stride};
  }

#ifndef __CUDACC_RTC__
  template <class T>
  static View of(Strided<T> matrix) {
    using Element = std::remove_const_t<T>;
    return {const_cast<Element*>(matrix.data), matrix.rows, matrix.cols, matrix.stride,
            kDTypeOf<Element>};
  }

  View block(Index row, Index col, Index row_count, Index col_count) const {
    return {static_cast<char*>(data) + (row * stride + col) * element_size(dtype), row_count,
            col_count, stride, dtype};
  }
#endif
};

}  // namespace lumat
