// Uniform and normal random fills.
#include "kernels/common/elementwise/random.h"
#include "kernels/cuda/simd/each_element.cuh"
#include "kernels/cuda/simd/pack.cuh"

namespace lumat::cuda {
namespace {

// Box-Muller: a pair of uniform numbers becomes a pair of normal ones.
template <class T>
__device__ void make_normal(T& u, T& v) {
  const T radius = std::sqrt(-2 * std::log(1 - u));
  T sine;
  T cosine;
  if constexpr (sizeof(T) == 4) {
    sincospif(2 * v, &sine, &cosine);
  } else {
    sincospi(2 * v, &sine, &cosine);
  }
  u = radius * cosine;
  v = radius * sine;
}

template <class T>
struct RandomStep {
  static constexpr int kWidth = kPerRandomBlock<T>;
  using Block = Pack<T, kWidth>;

  T* out;
  Index count;
  Distribution distribution;
  RandomKey key;

  __device__ Block load(Index, Index block) const {
    Block numbers;
    uniform_block(numbers.values, key, block);
    if (distribution == Distribution::normal) {
      LUMAT_UNROLL
      for (int i = 0; i < kWidth; i += 2) make_normal(numbers.values[i], numbers.values[i + 1]);
    }
    return numbers;
  }

  __device__ void store(Index, Index block, Block numbers) const {
    const Index first = block * kWidth;
    if (first + kWidth <= count) return store_anywhere(numbers, out + first);
    LUMAT_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      if (first + i < count) out[first + i] = numbers.values[i];
    }
  }
};

template <class T>
void random(Out<T> out, Distribution distribution, RandomKey key) {
  each_element<1>(1, ceil_div(out.size(), kPerRandomBlock<T>),
                  RandomStep<T>{out.data, out.size(), distribution, key});
}

}  // namespace

void install_random(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) { bind<random<T>>(kernels.random); });
}

}  // namespace lumat::cuda
