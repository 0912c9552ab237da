// The ways in which processors multiply bytes. In each, add(sums, weights, input) gives every lane
// the four products of its word of weights with one word of signed input.
#if defined(LUMAT_BYTE_PRODUCTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_BYTE_PRODUCTS_INL_H
#undef LUMAT_BYTE_PRODUCTS_INL_H
#else
#define LUMAT_BYTE_PRODUCTS_INL_H
#endif

#include "kernels/cpu/quantized/words-inl.h"
#include "kernels/cpu/runtime/extensions.h"
#include "kernels/cpu/simd/instructions.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

struct WideSums {
  // Whether 8-bit weights must be made unsigned, by adding 128.
  static constexpr bool kNeedsUnsigned = false;
  // Whether a lane is two sums of 16 bits, for the first two and the last two bytes of each word.
  static constexpr bool kHasShortSums = false;

  HWY_INLINE static Words widened(Words sums) { return sums; }
};

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4

// Without VNNI. Sums of 16 bits may wrap round on the way, as long as the last one fits; but the
// first step, which adds two products, saturates. rounded_input-inl.h sees to both.
struct PlainBytes {
  static constexpr bool kNeedsUnsigned = true;
  static constexpr bool kHasShortSums = true;

#if HWY_TARGET == HWY_SSE4
#define LUMAT_X86(name) _mm_##name
#elif HWY_TARGET == HWY_AVX2
#define LUMAT_X86(name) _mm256_##name
#else
#define LUMAT_X86(name) _mm512_##name
#endif
  HWY_INLINE static void add(Words& sums, Words weights, Words input) {
    auto& raw = sums.raw.raw;
    raw = LUMAT_X86(add_epi16)(raw, LUMAT_X86(maddubs_epi16)(weights.raw.raw, input.raw.raw));
    asm("" : "+v"(raw));  // or GCC regroups the additions, and runs out of registers
  }

  HWY_INLINE static Words widened(Words sums) {
    return hn::Vec<WordTag>{LUMAT_X86(madd_epi16)(sums.raw.raw, LUMAT_X86(set1_epi16)(1))};
  }
#undef LUMAT_X86
};

#elif HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON

struct PlainBytes : WideSums {
  HWY_INLINE static void add(Words& sums, Words weights, Words input) {
    const int8x16_t a = vreinterpretq_s8_u32(weights.raw.raw);
    const int8x16_t b = vreinterpretq_s8_u32(input.raw.raw);
    const int16x8_t pairs =
        vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
    sums.raw.raw = vreinterpretq_u32_s32(vpadalq_s16(vreinterpretq_s32_u32(sums.raw.raw), pairs));
  }
};

#else

struct PlainBytes : WideSums {
  HWY_INLINE static void add(Words& sums, Words weights, Words input) {
    const auto byte = [](Words words, int k) LUMAT_INLINE {
      return Vec<std::int32_t>(hn::ShiftRight<24>(cast_lanes<std::int32_t>(words << 8 * k).raw));
    };
    LUMAT_UNROLL
    for (int k = 0; k < 4; ++k)
      sums = sums + cast_lanes<std::uint32_t>(byte(weights, k) * byte(input, k));
  }
};

#endif

// With one instruction, which only some processors of an instruction set have.
#undef LUMAT_HAS_DOT_BYTES
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
#define LUMAT_HAS_DOT_BYTES

struct DotBytes : WideSums {
  static constexpr bool kNeedsUnsigned = true;
  static constexpr Extension kExtension =
      HWY_TARGET == HWY_AVX2 ? Extension::avx_vnni : Extension::avx512_vnni;

  HWY_INLINE static void add(Words& sums, Words weights, Words input) {
    // NOLINTNEXTLINE(bugprone-branch-clone): the branches differ in their assembly
    LUMAT_ADD_UNSIGNED_BYTE_PRODUCTS(sums.raw.raw, weights.raw.raw, input.raw.raw);
  }
};

#elif HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON
#define LUMAT_HAS_DOT_BYTES

struct DotBytes : WideSums {
  static constexpr Extension kExtension = Extension::dot_product;

  HWY_INLINE static void add(Words& sums, Words weights, Words input) {
    asm(".arch armv8.2-a+crypto+dotprod\n sdot %0.4s, %1.16b, %2.16b"
        : "+w"(sums.raw.raw)
        : "w"(weights.raw.raw), "w"(input.raw.raw));
  }
};

#endif

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
