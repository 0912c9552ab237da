// Matrix products, and linear layers with weights of 16 bits or more.
#include "kernels/cuda/helpers/linear.cuh"

namespace lumat::cuda {
namespace {

template <class Stored>
struct NarrowWeights {
  static constexpr int kWidth = kFullWidth<Stored>;
  using Loaded = Pack<std::uint32_t, 4>;

  In<Stored> in;

  __device__ float operator()(Index row, Index col) const { return to_float(in.at(row, col)); }
  __device__ RowLayout<Stored, kWidth, Index> layout(Index row) const {
    return {in.row(row), in.cols};
  }
  __device__ Loaded load(Index row, Index col) const {
    return Loaded::load(reinterpret_cast<const std::uint32_t*>(in.row(row) + col));
  }
  __device__ static float widen(const Loaded& loaded, int i) {
    return to_float(Stored{static_cast<unsigned short>(loaded.values[i / 2] >> i % 2 * 16)});
  }
};

// A float's 24 bits are exactly the sum of three bfloat16 terms, the largest first.
struct SplitStep {
  static constexpr int kTerms = 3;
  Out<BFloat16> terms;  // a block of rows for each
  In<float> x;

  __device__ float load(Index row, Index col) const { return x.at(row, col); }
  __device__ void store(Index row, Index col, float rest) const {
    LUMAT_UNROLL
    for (int k = 0; k < kTerms; ++k) {
      // Cutting the bits off, since rounding could overflow.
      const bool is_finite = std::abs(rest) <= kLargest<float>;
      const BFloat16 term =
          is_finite ? BFloat16{static_cast<unsigned short>(cast_bits<std::uint32_t>(rest) >> 16)}
                    : to_16_bits<BFloat16>(rest);
      terms.at(k * x.rows + row, col) = term;
      rest = is_finite ? rest - to_float(term) : 0;
    }
  }
};

// Keeps every bit of x, although tensor cores multiply the weights as they are stored.
void linear_in_terms(Out<float> out, In<float> x, View weight, LinearOptions options) {
  const Index stride = round_up(x.cols, kAlignedBFloat16s);
  const Buffer<BFloat16> buffer(scratch_pool(), SplitStep::kTerms * x.rows * stride);
  const Out<BFloat16> terms{buffer.data(), SplitStep::kTerms * x.rows, x.cols, stride};
  each_element(x.rows, x.cols, SplitStep{terms, x});
  Product product = start_with_bias(out, options);
  for (int k = SplitStep::kTerms - 1; k >= 0; --k, product.beta = 1)
    multiply_with_blas(View::of(out), View::of(terms.some_rows(k * x.rows, x.rows)), weight,
                       product);
}

template <class T>
void linear(View out, View x, View weight, LinearOptions options) {
  if (x.dtype == weight.dtype)
    return multiply_with_blas(out, x, weight, start_with_bias<T>(out, options));
  if (weight.dtype == DType::bfloat16 && x.rows > kFewRows &&
      current_gpu().bfloat16_units() != nullptr) {
    return linear_in_terms(out, x, weight, options);
  }
  with_element_type(weight.dtype, [&]<class Stored>() {
    if constexpr (kIs16Bits<Stored>) compact_linear(out, x, NarrowWeights<Stored>{weight}, options);
  });
}

}  // namespace

void install_product(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<multiply_with_blas>(kernels.multiply);
    bind<linear<T>>(kernels.linear);
  });
}

}  // namespace lumat::cuda
