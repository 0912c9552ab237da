// Quantized weights: making them, restoring them, and products in integers.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/quantized/quantized.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/quantized/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

template <class Layout>
HWY_NOINLINE void quantize_row(std::uint8_t* HWY_RESTRICT to, const float* row, Index cols) {
  for (Index col = 0; col < cols; col += kGroup, to += Layout::kBytes) {
    float values[kGroup]{};
    col + kGroup <= cols ? std::copy_n(row + col, kGroup, values)
                         : std::copy(row + col, row + cols, values);
    quantize_block<Layout>(to, values);
  }
}

void quantize(const Quantized& out, In<float> in) {
  const auto write = out.format == BlockFormat::q8 ? quantize_row<Q8> : quantize_row<Q4>;
  for_runs(in.rows, 4 * in.cols, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) write(out.row(i), in.row(i), in.cols);
  });
}

template <class Layout>
HWY_NOINLINE void dequantize_row(float* HWY_RESTRICT to, const std::uint8_t* row, Index cols) {
  for (Index col = 0; col < cols; col += kGroup) {
    const Group<OneRow> group = group_at<Layout>(row, col / kGroup);
    const auto bytes = std::bit_cast<std::array<std::int8_t, kGroup>>(group.bytes);
    float edge[kGroup];
    float* values = col + kGroup <= cols ? to + col : edge;
#pragma omp simd
    for (int i = 0; i < kGroup; ++i) values[i] = value_of<Layout>(group, i, bytes[i]);
    if (values == edge) std::copy_n(edge, cols - col, to + col);
  }
}

void dequantize(Out<float> out, const Quantized& in, const Index* rows) {
  const auto read =
      with_block_layout(in.format, []<class Layout>() { return dequantize_row<Layout>; });
  for_runs(out.rows, out.cols, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i)
      read(out.row(i), in.row(rows != nullptr ? rows[i] - 1 : i), out.cols);
  });
}

void quantized_linear(Out<float> out, In<float> x, const Quantized& weight, LinearOptions options) {
  QuantizedProduct(out, x, weight, options).run();
}

void install_quantized(KernelTable& table) {
  Kernels& kernels = table.of<float>();
  bind<quantize>(kernels.quantize);
  bind<dequantize>(kernels.dequantize);
  bind<quantized_linear>(kernels.quantized_linear);
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_quantized)
#endif
