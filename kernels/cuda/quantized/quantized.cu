// Quantized weights. A product of few rows multiplies their bytes as they are stored, and for more
// rows they are restored for cuBLAS, a panel at a time.
#include "kernels/common/quantized/quantized.h"

#include "kernels/cuda/product/linear.cuh"

namespace lumat::cuda {
namespace {

#undef LUMAT_ON_DEVICE
#define LUMAT_ON_DEVICE __device__ inline
#include "kernels/common/quantized/block_formats.inc"

struct GroupValues {
  float values[kGroup];

  __device__ static GroupValues load(In<float> in, Index row, Index number) {
    GroupValues loaded;
    LUMAT_UNROLL
    for (int i = 0; i < kGroup; ++i)
      loaded.values[i] = number * kGroup + i < in.cols ? in.at(row, number * kGroup + i) : 0;
    return loaded;
  }
};

// In these three steps a thread takes the group with that number in a row.
template <class Layout>
struct QuantizeStep {
  Quantized out;
  In<float> in;

  __device__ GroupValues load(Index row, Index number) const {
    return GroupValues::load(in, row, number);
  }
  __device__ void store(Index row, Index number, const GroupValues& group) const {
    quantize_block<Layout>(out.row(row) + number * Layout::kBytes, group.values);
  }
};

template <class Layout, class T>
struct DequantizeStep {
  Out<T> out;
  Quantized in;
  const Index* rows;

  __device__ Group<OneRow> load(Index row, Index number) const {
    return group_at<Layout>(in.row(rows != nullptr ? rows[row] - 1 : row), number);
  }
  __device__ void store(Index row, Index number, const Group<OneRow>& group) const {
    constexpr int kWidth = kFullWidth<T>;
    LUMAT_UNROLL
    for (int first = 0; first < kGroup; first += kWidth) {
      const Index col = number * kGroup + first;
      Pack<T, kWidth> pack;
      LUMAT_UNROLL
      for (int i = first; i < first + kWidth; ++i) {
        const auto byte = static_cast<std::int8_t>(group.bytes[i / 4] >> i % 4 * 8);
        pack.values[i - first] = convert_element<T>(value_of<Layout>(group, i, byte));
      }
      const bool is_whole =
          col + kWidth <= out.cols && misalignment<kWidth>(&out.at(row, col)) == 0;
      if (is_whole) pack.store(&out.at(row, col));
      LUMAT_UNROLL
      for (int i = 0; i < kWidth; ++i) {
        if (!is_whole && col + i < out.cols) out.at(row, col + i) = pack.values[i];
      }
    }
  }
};

struct alignas(16) RoundedGroup {
  int bytes[kWordsOfGroup];
  int sums[2];  // of the bytes of each half
  float scale;
};

struct RoundInputStep {
  Out<RoundedGroup> out;
  In<float> x;

  __device__ GroupValues load(Index row, Index number) const {
    return GroupValues::load(x, row, number);
  }
  __device__ void store(Index row, Index number, const GroupValues& group) const {
    constexpr float kLeastPeak = 1e-36F;  // whose reciprocal, times 127, is finite
    std::int32_t bits = 0;
    LUMAT_UNROLL
    for (const float value : group.values)
      bits = magnitude_bits(value) > bits ? magnitude_bits(value) : bits;
    const auto peak = cast_bits<float>(bits);
    const bool has_levels = peak >= kLeastPeak && peak <= kLargest<float>;
    const float factor = 127 / peak;
    RoundedGroup rounded{{}, {}, peak / 127};
    LUMAT_UNROLL
    for (int i = 0; i < kGroup; ++i) {
      const int level = has_levels ? static_cast<int>(std::rint(group.values[i] * factor)) : 0;
      rounded.bytes[i / 4] |= static_cast<int>(static_cast<unsigned>(level & 255) << i % 4 * 8);
      rounded.sums[i / (kGroup / 2)] += level;
    }
    out.at(row, number) = rounded;
  }
};

// A warp reads one row of weights, once, and keeps a sum for each row of x, which the caches serve.
template <class Layout, int kMostRows>
__global__ void __launch_bounds__(kBlockThreads)
    byte_products_kernel(Out<float> out, Out<RoundedGroup> x, Quantized weight, const float* bias) {
  // A warp without a row repeats the last, since shuffles need all lanes.
  const Index row = group_number() < out.cols ? group_number() : out.cols - 1;
  float totals[kMostRows]{};
  for (Index number = lane_in_group(); number < x.cols; number += kWarp) {
    const Group<OneRow> group = group_at<Layout>(weight.row(row), number);
    LUMAT_UNROLL
    for (int i = 0; i < kMostRows; ++i) {
      if (i >= x.rows) continue;
      const RoundedGroup input = x.at(i, number);
      int sums[2] = {-Layout::kZero * input.sums[0], -Layout::kZero * input.sums[1]};
      LUMAT_UNROLL
      for (int k = 0; k < kWordsOfGroup; ++k)
        sums[k / 4] = __dp4a(static_cast<int>(group.bytes[k]), input.bytes[k], sums[k / 4]);
      float sum =
          group.scales[0] * static_cast<float>(Layout::kScales == 1 ? sums[0] + sums[1] : sums[0]);
      if (Layout::kScales == 2) sum += group.scales[1] * static_cast<float>(sums[1]);
      if (Layout::kHasOffset)
        sum += group.offset * static_cast<float>(input.sums[0] + input.sums[1]);
      totals[i] += sum * input.scale;
    }
  }
  LUMAT_UNROLL
  for (int i = 0; i < kMostRows; ++i) {
    if (i < x.rows) store_dot(out, i, totals[i], bias);
  }
}

void quantize(const Quantized& out, In<float> in) {
  out.format == BlockFormat::q8 ? each_element<1>(in.rows, out.groups(), QuantizeStep<Q8>{out, in})
                                : each_element<1>(in.rows, out.groups(), QuantizeStep<Q4>{out, in});
}

template <class T>
void dequantize(Out<T> out, const Quantized& in, const Index* rows) {
  with_block_layout(in.format, [&]<class Layout>() {
    each_element<1>(out.rows, in.groups(), DequantizeStep<Layout, T>{out, in, rows});
  });
}

void quantized_linear(Out<float> out, View x, const Quantized& weight, LinearOptions options) {
  constexpr int kMostRows = 8;
  const auto restore = [&]<class T>(Out<T> panel, Index first) {
    dequantize(panel, weight.some_rows(first, panel.rows), nullptr);
  };
  if (x.dtype == DType::bfloat16) return multiply_by_panels<BFloat16>(out, x, restore, options);
  if (x.rows > kMostRows) return multiply_by_panels<float>(out, x, restore, options);

  const Buffer<RoundedGroup> buffer(scratch_pool(), x.rows * weight.groups());
  const Out<RoundedGroup> rounded{buffer.data(), x.rows, weight.groups(), weight.groups()};
  each_element<1>(rounded.rows, rounded.cols, RoundInputStep{rounded, x});
  with_block_layout(weight.format, [&]<class Layout>() {
    launch(byte_products_kernel<Layout, kMostRows>, groups_of(kWarp, out.cols), out, rounded,
           weight, static_cast<const float*>(options.bias));
  });
}

}  // namespace

void install_quantized(KernelTable& table) {
  Kernels& kernels = table.of<float>();
  bind<quantize>(kernels.quantize);
  bind<dequantize<float>>(kernels.dequantize);
  bind<quantized_linear>(kernels.quantized_linear);
}

}  // namespace lumat::cuda
