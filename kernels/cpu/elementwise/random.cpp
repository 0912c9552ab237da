// Uniform and normal random fills.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise/random.cpp"
#include <hwy/foreach_target.h>

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>
#include "kernels/common/elementwise/random.h"
#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

constexpr Index kBatch = 1024;

// The work of a random number, in elements of cheap work.
constexpr Index kRandomCost = 8;

// Box-Muller: each pair of uniform numbers becomes a pair of normal ones.
template <class T>
HWY_INLINE void make_normal(T* values, Index count) {
  const Tag<T> tag;
  for (Index k = 0; k < count; k += 2 * kLanes<T>) {
    Vec<T> u;
    Vec<T> v;
    hn::LoadInterleaved2(tag, values + k, u.raw, v.raw);
    const Vec<T> radius = math::sqrt(Vec<T>(-2) * math::log(Vec<T>(1) - u));
    const Vec<T> angle = Vec<T>(2 * std::numbers::pi) * v;
    hn::StoreInterleaved2(hn::Mul(radius.raw, hn::Cos(tag, angle.raw)),
                          hn::Mul(radius.raw, hn::Sin(tag, angle.raw)), tag, values + k);
  }
}

template <class T>
void random(Out<T> out, Distribution distribution, RandomKey key) {
  constexpr Index kPerBlock = kPerRandomBlock<T>;
  for_runs(ceil_div(out.size(), kBatch), kRandomCost * kBatch, [=](Index first, Index end) {
    alignas(64) T values[kBatch];
    for (Index start = first * kBatch; start < end * kBatch; start += kBatch) {
      const Index count = std::min(kBatch, out.size() - start);
      const Index blocks = round_up(count, 4 * kLanes<T>) / kPerBlock;
      // The compiler vectorizes this loop, a block to a lane.
      for (Index block = 0; block < blocks; ++block) {
        uniform_block(values + block * kPerBlock, key, start / kPerBlock + block);
      }
      if (distribution == Distribution::normal) make_normal(values, count);
      std::copy_n(values, count, out.data + start);
    }
  });
}

void install_random(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) { bind<random<T>>(kernels.random); });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_random)
#endif
