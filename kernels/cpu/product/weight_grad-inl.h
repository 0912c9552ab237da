// The gradients of a linear layer's weight and bias, gradᵀ·x and the sums of grad's columns.
#if defined(LUMAT_WEIGHT_GRAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_WEIGHT_GRAD_INL_H
#undef LUMAT_WEIGHT_GRAD_INL_H
#else
#define LUMAT_WEIGHT_GRAD_INL_H
#endif

#include <bit>

#include "kernels/cpu/product/tile_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// A long batch is cut into parts, whose sums are added at the end. A thread then reads only the
// rows that it has just computed, and packs no row that another packs too.
inline Index parts_of_batch(Index rows, Index outputs) {
  constexpr Index kLeastRows = 256;
  constexpr Index kMostParts = 16;
  const Index parts = std::clamp<Index>(rows / std::max(outputs, kLeastRows), 1, kMostParts);
  return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(parts)));
}

template <class T>
void add_to_row(T* total, In<T> rows) {
  for (Index i = 0; i < rows.rows; ++i)
    fill_row(total, rows.cols, [&](auto at) LUMAT_INLINE { return at(total) + at(rows.row(i)); });
}

template <class T>
void weight_grad(const Out<T>& of_weight, const Out<T>& of_bias, const In<T>& grad,
                 const In<T>& x) {
  const Index outputs = grad.cols;
  const Index parts = parts_of_batch(x.rows, outputs);
  const Index length = ceil_div(x.rows, parts);
  // A row for each later part, with its two gradients.
  const Index width = of_weight.size() + outputs;
  const Buffer<T> later(scratch_pool(), (parts - 1) * width);
  for_stretches(parts, ceil_div(outputs, kTileHeight), [&](Index part, Index first, Index end) {
    T* const weights = part == 0 ? of_weight.data : later.data() + (part - 1) * width;
    T* const biases = part == 0 ? of_bias.data : weights + of_weight.size();
    const Index top = first * kTileHeight;
    const auto left =
        Factor<T>::of(grad, true).block(top, part * length, (end - first) * kTileHeight, length);
    multiply_serially<T>({weights + top * x.cols, left.rows, x.cols, x.cols}, left,
                         Factor<T>::of(x).block(part * length, 0, length, x.cols), {},
                         biases + top);
  });
  if (parts == 1) return;
  for_runs(outputs, parts * x.cols, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i)
      add_to_row<T>(of_weight.row(i), {later.data() + i * x.cols, parts - 1, x.cols, width});
  });
  add_to_row<T>(of_bias.data, {later.data() + of_weight.size(), parts - 1, outputs, width});
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
