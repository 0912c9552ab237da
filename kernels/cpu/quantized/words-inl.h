// Vectors of 32-bit words in which each lane comes from its own place in memory, and the block
// formats on them.
#if defined(LUMAT_WORDS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_WORDS_INL_H
#undef LUMAT_WORDS_INL_H
#else
#define LUMAT_WORDS_INL_H
#endif

#include <cstring>

#include "kernels/common/quantized/quantized.h"
#include "kernels/cpu/simd/lanes-inl.h"
#include "kernels/cpu/simd/widening-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

using Words = Vec<std::uint32_t>;
using WordTag = Tag<std::uint32_t>;
inline constexpr Index kWordLanes = kLanes<std::uint32_t>;

HWY_INLINE Words operator|(Words a, Words b) { return hn::Or(a.raw, b.raw); }
HWY_INLINE Words operator&(Words a, std::uint32_t mask) { return hn::And(a.raw, Words(mask).raw); }
HWY_INLINE Words operator*(Words a, std::uint32_t factor) { return a * Words(factor); }
HWY_INLINE Words operator>>(Words a, int count) {
  return __builtin_constant_p(count) && count == 0 ? a : hn::ShiftRightSame(a.raw, count);
}
HWY_INLINE Words operator<<(Words a, int count) { return hn::ShiftLeftSame(a.raw, count); }

template <class To, class From>
HWY_INLINE Vec<To> cast_lanes(Vec<From> a) {
  return hn::BitCast(Tag<To>(), a.raw);
}

// Loaded as a float, since for integers the load would also take a turn at a vector unit.
HWY_INLINE Words repeated(const std::uint32_t& word) {
  return cast_lanes<std::uint32_t>(Vec<float>(std::bit_cast<float>(word)));
}

#undef LUMAT_ON_DEVICE
#define LUMAT_ON_DEVICE HWY_INLINE
#include "kernels/common/quantized/block_formats.inc"

#if HWY_TARGET == HWY_SCALAR

template <class AddressOf>
HWY_INLINE Quad<Words> load_quads(AddressOf address_of) {
  std::uint32_t words[4];
  std::memcpy(words, address_of(0), sizeof words);
  return {{Words(words[0]), Words(words[1]), Words(words[2]), Words(words[3])}};
}

template <class AddressOf>
HWY_INLINE void store_quads(const Quad<Words>& quad, AddressOf address_of) {
  std::memcpy(address_of(0), &quad, sizeof quad);
}

#else

// Transposes the 4 × 4 words that lie at the same 16 bytes of four vectors.
HWY_INLINE Quad<Words> transposed(const Quad<Words>& in) {
  const WordTag tag;
  const Tag<std::uint64_t> pairs;
  const auto& [a, b, c, d] = in.words;
  const auto ab_low = hn::BitCast(pairs, hn::InterleaveLower(tag, a.raw, b.raw));
  const auto cd_low = hn::BitCast(pairs, hn::InterleaveLower(tag, c.raw, d.raw));
  const auto ab_high = hn::BitCast(pairs, hn::InterleaveUpper(tag, a.raw, b.raw));
  const auto cd_high = hn::BitCast(pairs, hn::InterleaveUpper(tag, c.raw, d.raw));
  return {{hn::BitCast(tag, hn::InterleaveLower(pairs, ab_low, cd_low)),
           hn::BitCast(tag, hn::InterleaveUpper(pairs, ab_low, cd_low)),
           hn::BitCast(tag, hn::InterleaveLower(pairs, ab_high, cd_high)),
           hn::BitCast(tag, hn::InterleaveUpper(pairs, ab_high, cd_high))}};
}

// The 16 bytes of lane `first`, and of every fourth lane after it.
template <class Bytes, class AddressOf>
HWY_INLINE auto load_every_fourth(Bytes tag, Index first, AddressOf address_of) {
  if constexpr (hn::MaxLanes(Bytes()) == 16) {
    return hn::LoadU(tag, static_cast<const std::uint8_t*>(address_of(first)));
  } else {
    const hn::Half<Bytes> half;
    return hn::Combine(tag, load_every_fourth(half, first + hn::MaxLanes(half) / 4, address_of),
                       load_every_fourth(half, first, address_of));
  }
}

template <class Bytes, class AddressOf>
HWY_INLINE void store_every_fourth(hn::Vec<Bytes> bytes, Bytes tag, Index first,
                                   AddressOf address_of) {
  if constexpr (hn::MaxLanes(Bytes()) == 16) {
    hn::StoreU(bytes, tag, static_cast<std::uint8_t*>(address_of(first)));
  } else {
    const hn::Half<Bytes> half;
    store_every_fourth(hn::LowerHalf(half, bytes), half, first, address_of);
    store_every_fourth(hn::UpperHalf(half, bytes), half, first + hn::MaxLanes(half) / 4,
                       address_of);
  }
}

// Each lane gets the four words at address_of(lane).
template <class AddressOf>
HWY_INLINE Quad<Words> load_quads(AddressOf address_of) {
  Quad<Words> quad;
  LUMAT_UNROLL
  for (int k = 0; k < 4; ++k)
    quad.words[k] = hn::BitCast(WordTag(), load_every_fourth(Tag<std::uint8_t>(), k, address_of));
  return transposed(quad);
}

template <class AddressOf>
HWY_INLINE void store_quads(const Quad<Words>& quad, AddressOf address_of) {
  const Quad<Words> turned = transposed(quad);
  const Tag<std::uint8_t> bytes;
  LUMAT_UNROLL
  for (int k = 0; k < 4; ++k)
    store_every_fourth(hn::BitCast(bytes, turned.words[k].raw), bytes, k, address_of);
}

#endif

// The Source of block_formats.inc with a row of weights in each lane.
struct RowLanes {
  using Word = Words;
  using Real = Vec<float>;

  const std::uint8_t* block;
  Index row_bytes;

  HWY_INLINE Quad<Word> quad(int offset) const {
    return load_quads(
        [&](Index lane) LUMAT_INLINE -> const void* { return block + lane * row_bytes + offset; });
  }

  HWY_INLINE Real half(int offset) const {
    Half halves[kWordLanes];
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    // Each load puts a half in its lane, and blending is cheaper than inserting. Loads stay within
    // the rows, since the first starts at its half and the last ends with it.
    LUMAT_UNROLL
    for (Index first = 0; first < kWordLanes; first += 8) {
      const auto placed = [&](Index lane) LUMAT_INLINE {
        const std::uint8_t* from = block + (first + lane) * row_bytes + offset - 2 * lane;
        return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
      };
      const auto pair = [&](Index lane) LUMAT_INLINE {
        return _mm_blend_epi16(placed(lane), placed(lane + 1), 0xaa);
      };
      _mm_storeu_si128(reinterpret_cast<__m128i*>(halves + first),
                       _mm_blend_epi32(_mm_blend_epi32(pair(0), pair(2), 2),
                                       _mm_blend_epi32(pair(4), pair(6), 8), 12));
    }
#else
    for (Index lane = 0; lane < kWordLanes; ++lane)
      std::memcpy(halves + lane, block + lane * row_bytes + offset, sizeof(Half));
#endif
    return load_widened(halves);
  }

  HWY_INLINE static Real real(Word word) {
    return hn::ConvertTo(Tag<float>(), cast_lanes<std::int32_t>(word).raw);
  }

  HWY_INLINE static Word look_up(Word indices, std::uint64_t low, std::uint64_t high) {
#if HWY_TARGET == HWY_SCALAR
    return Word(OneRow::look_up(indices[0], low, high));
#else
    const Tag<std::uint8_t> bytes;
    alignas(16) const std::uint64_t table[] = {low, high};
    const auto entries = hn::LoadDup128(bytes, reinterpret_cast<const std::uint8_t*>(table));
    return hn::BitCast(WordTag(), hn::TableLookupBytes(entries, hn::BitCast(bytes, indices.raw)));
#endif
  }
};

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
