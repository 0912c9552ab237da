// Weights of 8 bits, laid out as in kernels/quantized.h. A product converts them.
#include "kernels/quantized.h"

#include "kernels/cuda/helpers/linear.cuh"

namespace lumat::cuda {
namespace {

constexpr int kRun = Quantized::kRun;

// A thread takes the block with that number in a row.
struct QuantizeStep {
  struct Block {
    float values[kRun];
  };

  Quantized out;
  In<float> in;

  __device__ static Index column_of(Index block, int i) {
    constexpr Index kBlocks = Quantized::kBlocksPerGroup;
    return block / kBlocks * Quantized::kGroup + block % kBlocks * 2 + i / 2 * kRun + i % 2;
  }

  __device__ Block load(Index row, Index block) const {
    Block loaded;
    LUMAT_UNROLL
    for (int i = 0; i < kRun; ++i) {
      const Index col = column_of(block, i);
      loaded.values[i] = col < in.cols ? in.at(row, col) : 0;
    }
    return loaded;
  }

  __device__ void store(Index row, Index block, const Block& loaded) const {
    std::int32_t largest = 0;
    LUMAT_UNROLL
    for (const float value : loaded.values)
      largest = magnitude_bits(value) > largest ? magnitude_bits(value) : largest;
    const BFloat16 scale = block_scale(cast_bits<float>(largest));
    out.scales(row)[block] = scale;
    LUMAT_UNROLL
    for (int i = 0; i < kRun; ++i) {
      const Index col = column_of(block, i);
      if (col < out.padded_cols())
        out.values(row)[col] = quantize_value(loaded.values[i], to_float(scale));
    }
  }
};

void quantize(const Quantized& out, In<float> in) {
  each_element<1>(in.rows, out.groups() * Quantized::kBlocksPerGroup, QuantizeStep{out, in});
}

struct QuantizedWeights {
  static constexpr int kWidth = kRun;
  using Words = Pack<std::uint32_t, 4>;
  // A run of values, and the scales of its group.
  struct Loaded {
    Words values;
    Words scales;
  };

  Quantized in;

  __device__ float operator()(Index row, Index col) const {
    return static_cast<float>(in.values(row)[col]) *
           to_float(in.scales(row)[Quantized::block_of(col)]);
  }
  __device__ RowLayout<std::int8_t, kWidth, Index> layout(Index row) const {
    return {in.values(row), in.cols};
  }
  __device__ Loaded load(Index row, Index col) const {
    const auto words = [](const void* from) {
      return Words::load(static_cast<const std::uint32_t*>(from));
    };
    return {words(in.values(row) + col), words(in.scales(row) + Quantized::block_of(col))};
  }
  __device__ static float widen(const Loaded& loaded, int i) {
    const auto value = static_cast<std::int8_t>(loaded.values.values[i / 4] >> i % 4 * 8);
    const BFloat16 scale{
        static_cast<unsigned short>(loaded.scales.values[i / 4] >> i / 2 % 2 * 16)};
    return static_cast<float>(value) * to_float(scale);
  }
};

void dequantize(Out<float> out, const Quantized& in) {
  fill_from(out, RowsFrom<QuantizedWeights>{{in}, 0});
}

void quantized_linear(Out<float> out, View x, const Quantized& weight, LinearOptions options) {
  if (x.dtype == DType::bfloat16)
    return multiply_by_panels<BFloat16>(out, x, QuantizedWeights{weight}, options);
  compact_linear(out, x, QuantizedWeights{weight}, options);
}

}  // namespace

void install_quantized(KernelTable& table) {
  Kernels& kernels = table.of<float>();
  bind<quantize>(kernels.quantize);
  bind<dequantize>(kernels.dequantize);
  bind<quantized_linear>(kernels.quantized_linear);
}

}  // namespace lumat::cuda
