// Matrix products, and linear layers with weights of 16 bits or more.
#include "kernels/cuda/product/linear.cuh"

namespace lumat::cuda {
namespace {

constexpr int kFewRows = 16;

// A warp reads one row of weights, once, and keeps a sum for each row of x, which the caches serve.
template <int kMostRows, class Stored>
__global__ void __launch_bounds__(kBlockThreads)
    few_rows_kernel(Out<float> out, In<float> x, In<Stored> weight, const float* bias) {
  using Words = Pack<std::uint32_t, 4>;
  constexpr int kInFlight = kMostRows == 1 ? 4 : 2;
  constexpr int kFloats = kFullWidth<float>;
  constexpr int kWidth = kFullWidth<Stored>;
  // A warp without a row repeats the last, since shuffles need all lanes.
  const Stored* row = weight.row(group_number() < out.cols ? group_number() : out.cols - 1);
  const RowLayout<Stored, kWidth, Index> layout(row, weight.cols);
  float sums[kMostRows]{};
  for (Index first = lane_in_group(); first < layout.packs; first += kInFlight * kWarp) {
    Words loaded[kInFlight];
    LUMAT_UNROLL
    for (int k = 0; k < kInFlight; ++k) {
      const Index pack = first + k * kWarp;
      const Stored* from = row + layout.pack_column(pack < layout.packs ? pack : first);
      loaded[k] = Words::load(reinterpret_cast<const std::uint32_t*>(from));
    }
    LUMAT_UNROLL
    for (int k = 0; k < kInFlight; ++k) {
      if (first + k * kWarp >= layout.packs) continue;
      const Index col = layout.pack_column(first + k * kWarp);
      float widened[kWidth];
      LUMAT_UNROLL
      for (int j = 0; j < kWidth; ++j)
        widened[j] =
            to_float(Stored{static_cast<unsigned short>(loaded[k].values[j / 2] >> j % 2 * 16)});
      LUMAT_UNROLL
      for (int i = 0; i < kMostRows; ++i) {
        if (i >= x.rows) continue;
        LUMAT_UNROLL
        for (int part = 0; part < kWidth; part += kFloats) {
          const auto inputs = load_anywhere<kFloats>(x.row(i) + col + part);
          LUMAT_UNROLL
          for (int j = 0; j < kFloats; ++j) sums[i] += inputs.values[j] * widened[part + j];
        }
      }
    }
  }
  const bool has_edge = lane_in_group() < layout.edges;
  const Index edge = has_edge ? layout.edge_column(lane_in_group()) : 0;
  const float edge_weight = has_edge ? to_float(row[edge]) : 0;
  LUMAT_UNROLL
  for (int i = 0; i < kMostRows; ++i) {
    if (i < x.rows)
      store_dot(out, i, has_edge ? sums[i] + x.at(i, edge) * edge_weight : sums[i], bias);
  }
}

template <class Stored>
void linear_with_16_bits(Out<float> out, In<float> x, In<Stored> weight, LinearOptions options) {
  if (x.rows <= kFewRows) {
    return launch(x.rows == 1 ? few_rows_kernel<1, Stored> : few_rows_kernel<kFewRows, Stored>,
                  groups_of(kWarp, out.cols), out, x, weight,
                  static_cast<const float*>(options.bias));
  }
  const auto widen = [&](Out<float> panel, Index first) {
    current_gpu().table()[kDTypeOf<Stored>].convert[static_cast<int>(DType::float32)](
        View::of(panel), View::of(weight.some_rows(first, panel.rows)));
  };
  multiply_by_panels(out, x, widen, options);
}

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
    if constexpr (kIs16Bits<Stored>) linear_with_16_bits<Stored>(out, x, weight, options);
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
