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

template <class T>
void linear(Out<T> out, In<T> x, View weight, LinearOptions options) {
  with_element_type(weight.dtype, [&]<class Stored>() {
    if constexpr (std::is_same_v<Stored, T>) {
      multiply_with_blas<T>(out, x, weight, start_with_bias(out, options));
    } else if constexpr (std::is_same_v<Widened<Stored>, T>) {
      compact_linear(out, x, NarrowWeights<Stored>{weight}, options);
    }
  });
}

}  // namespace

void install_product(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) {
    bind<multiply_with_blas<T>>(kernels.multiply);
    bind<linear<T>>(kernels.linear);
  });
}

}  // namespace lumat::cuda
