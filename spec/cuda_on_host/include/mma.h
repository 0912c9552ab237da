// Stands in for the part of nvcuda::wmma that lumat uses: 16 × 16 × 16, of bfloat16 with float
// sums. A fragment's elements are scattered over the lanes in no regular order, and in another for
// each use, so that code which assumes a layout gets wrong results.
#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime.h>

namespace cuda_on_host {

inline constexpr int kElementsOfLane = 8;

// The number, row by row, of this lane's element in a fragment's matrix.
int place_of(int use, int element);
// Ends the process unless the address and the stride are as the PTX manual asks.
void check_fragment_memory(const void* address, unsigned stride);
// All lanes must call it. The arrays are this lane's elements.
void multiply_fragments(float* result, const float* a, const float* b, const float* addend);

}  // namespace cuda_on_host

// NOLINTBEGIN(readability-identifier-naming): CUDA's own names
namespace nvcuda::wmma {

using matrix_a = std::integral_constant<int, 0>;
using matrix_b = std::integral_constant<int, 1>;
using accumulator = std::integral_constant<int, 2>;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

template <class Use, int kRows, int kCols, int kDepth, class T, class Order = void>
requires(kRows == 16 && kCols == 16 && kDepth == 16) struct fragment {
  static constexpr int num_elements = cuda_on_host::kElementsOfLane;
  float x[num_elements];
};

// Calls visit(element of the fragment, its value in memory).
template <class Use, class T, class Visit>
void for_each_element(T* matrix, unsigned stride, bool is_row_major, Visit visit) {
  cuda_on_host::check_fragment_memory(matrix, stride);
  for (int element = 0; element < cuda_on_host::kElementsOfLane; ++element) {
    const int place = cuda_on_host::place_of(Use::value, element);
    const int row = place / 16;
    const int col = place % 16;
    visit(element, matrix[is_row_major ? row * stride + col : col * stride + row]);
  }
}

using Sums = fragment<accumulator, 16, 16, 16, float>;
template <class Use, class Order>
using Factor = fragment<Use, 16, 16, 16, __nv_bfloat16, Order>;

inline void fill_fragment(Sums& sums, float value) {
  for (float& element : sums.x) element = value;
}

template <class Use, class Order>
void load_matrix_sync(Factor<Use, Order>& factor, const __nv_bfloat16* from, unsigned stride) {
  for_each_element<Use>(from, stride, std::is_same_v<Order, row_major>,
                        [&](int element, __nv_bfloat16 value) { factor.x[element] = value; });
}

inline void load_matrix_sync(Sums& sums, const float* from, unsigned stride, layout_t layout) {
  for_each_element<accumulator>(from, stride, layout == mem_row_major,
                                [&](int element, float value) { sums.x[element] = value; });
}

inline void store_matrix_sync(float* to, const Sums& sums, unsigned stride, layout_t layout) {
  for_each_element<accumulator>(to, stride, layout == mem_row_major,
                                [&](int element, float& value) { value = sums.x[element]; });
}

template <class OrderOfA, class OrderOfB>
void mma_sync(Sums& result, const Factor<matrix_a, OrderOfA>& a,
              const Factor<matrix_b, OrderOfB>& b, const Sums& addend) {
  cuda_on_host::multiply_fragments(result.x, a.x, b.x, addend.x);
}

}  // namespace nvcuda::wmma
// NOLINTEND(readability-identifier-naming)
