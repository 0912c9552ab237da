// Weights of 8 bits, laid out as in kernels/quantized.h. The compiler vectorizes the loops.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/families/quantized.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/helpers/quantized_panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

constexpr Index kRun = Quantized::kRun;
constexpr Index kGroup = Quantized::kGroup;
// From so many rows of the input, preparing a panel of weights pays.
constexpr Index kLeastRowsForPanels = 40;

// `values` are a whole group, of which the first `count` are stored, rounded up to whole runs.
HWY_INLINE void quantize_group(std::int8_t* to, BFloat16* scales, const float* values,
                               Index count) {
  std::int32_t largest_at[kRun]{};
  for (Index run = 0; run < kGroup; run += kRun) {
#pragma omp simd
    for (Index j = 0; j < kRun; ++j)
      largest_at[j] = std::max(largest_at[j], magnitude_bits(values[run + j]));
  }
  float scale_at[kRun];
  for (Index j = 0; j < kRun; j += 2) {
    scales[j / 2] = block_scale(cast_bits<float>(std::max(largest_at[j], largest_at[j + 1])));
    scale_at[j] = scale_at[j + 1] = to_float(scales[j / 2]);
  }
  for (Index run = 0; run < count; run += kRun) {
#pragma omp simd
    for (Index j = 0; j < kRun; ++j) to[run + j] = quantize_value(values[run + j], scale_at[j]);
  }
}

void quantize(const Quantized& out, In<float> in) {
  for_runs(in.rows, 4 * in.cols, [=](Index first_row, Index end_row) {
    for (Index i = first_row; i < end_row; ++i) {
      for (Index first = 0; first < in.cols; first += kGroup) {
        const Index count = std::min(kGroup, in.cols - first);
        float padded[kGroup];
        std::fill(std::copy_n(in.row(i) + first, count, padded), padded + kGroup, 0);
        quantize_group(out.values(i) + first, out.scales(i) + Quantized::block_of(first), padded,
                       count);
      }
    }
  });
}

void dequantize(Out<float> out, const Quantized& in) {
  for_runs(out.rows, out.cols, [=](Index first_row, Index end_row) {
    for (Index i = first_row; i < end_row; ++i) {
      for (Index first = 0; first < out.cols; first += kGroup) {
        const BFloat16* scales = in.scales(i) + Quantized::block_of(first);
        float scale_at[kGroup];
        for (Index j = 0; j < kRun; ++j) scale_at[j] = to_float(scales[j / 2]);
        for (Index run = kRun; run < kGroup; run += kRun)
          std::copy_n(scale_at, kRun, scale_at + run);
        const std::int8_t* values = in.values(i) + first;
        float* to = out.row(i) + first;
        const Index count = std::min(kGroup, out.cols - first);
#pragma omp simd
        for (Index j = 0; j < count; ++j) to[j] = static_cast<float>(values[j]) * scale_at[j];
      }
    }
  });
}

void quantized_linear(Out<float> out, In<float> x, const Quantized& weight, LinearOptions options) {
  const auto* bias = static_cast<const float*>(options.bias);
  x.rows < kLeastRowsForPanels ? multiply_by_dots(out, x, weight, bias)
                               : multiply_by_panels(out, x, weight, bias);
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
