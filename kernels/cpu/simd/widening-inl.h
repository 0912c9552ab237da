// Loads that widen 16-bit reals to float in registers, and leave other reals as they are.
#if defined(LUMAT_WIDENING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_WIDENING_INL_H
#undef LUMAT_WIDENING_INL_H
#else
#define LUMAT_WIDENING_INL_H
#endif

#include "kernels/cpu/simd/simd-inl.h"
#include "kernels/half.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

template <class T>
HWY_INLINE Vec<T> load_widened(const T* from) {
  return load(from);
}

HWY_INLINE Vec<float> load_widened(const BFloat16* from) {
#if HWY_TARGET == HWY_AVX2
  // Shuffling within each half of the vector makes a product up to 1.3 times as fast as widening.
  constexpr std::uint8_t kZero = 0x80;
  alignas(32) static constexpr auto kSources = [] {
    std::array<std::uint8_t, 32> sources{};
    for (int at = 0; at < 32; ++at) sources[at] = at % 4 < 2 ? kZero : at / 4 * 2 + at % 2;
    return sources;
  }();
  const Tag<std::uint8_t> bytes;
  const auto twice = hn::LoadDup128(bytes, reinterpret_cast<const std::uint8_t*>(from));
  return hn::BitCast(Tag<float>(),
                     hn::TableLookupBytesOr0(twice, hn::Load(bytes, kSources.data())));
#else
  const hn::Rebind<hwy::bfloat16_t, Tag<float>> narrow;
  return hn::PromoteTo(Tag<float>(),
                       hn::LoadU(narrow, reinterpret_cast<const hwy::bfloat16_t*>(from)));
#endif
}

// Where the processor has no instruction for this, Highway's conversion loses infinities and NaN.
HWY_INLINE Vec<float> load_widened(const Half* from) {
#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || (HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON)
  const hn::Rebind<hwy::float16_t, Tag<float>> narrow;
  return hn::PromoteTo(Tag<float>(),
                       hn::LoadU(narrow, reinterpret_cast<const hwy::float16_t*>(from)));
#else
  float lanes[kLanes<float>];
  for (Index i = 0; i < kLanes<float>; ++i) lanes[i] = to_float(from[i]);
  return load(lanes);
#endif
}

// The first `count` lanes, with zeros in the others.
template <class Stored>
HWY_INLINE Vec<Widened<Stored>> load_first_widened(const Stored* from, Index count) {
  if constexpr (kIs16Bits<Stored>) {
    Stored lanes[kLanes<float>]{};
    std::copy_n(from, count, lanes);
    return load_widened(lanes);
  } else {
    return load_first(from, count);
  }
}

template <class Stored>
HWY_INLINE void widen_row(float* to, const Stored* from, Index count) {
  constexpr Index kN = kLanes<float>;
  Index col = 0;
#pragma GCC unroll 4
  for (; col + kN <= count; col += kN) store(load_widened(from + col), to + col);
  if (col < count) store_first(load_first_widened(from + col, count - col), to + col, count - col);
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
