// The input of a quantized product, rounded to bytes with a scale for each group. Each lane of a
// vector rounds a group of its own, so nothing is summed across lanes.
#if defined(LUMAT_ROUNDED_INPUT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_ROUNDED_INPUT_INL_H
#undef LUMAT_ROUNDED_INPUT_INL_H
#else
#define LUMAT_ROUNDED_INPUT_INL_H
#endif

#include "kernels/cpu/quantized/words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

struct RoundedGroup {
  std::uint32_t bytes[kWordsOfGroup];
  // What the sums start from, which takes the weights' zero out of them. With one run it is the
  // first; with two, each half of the group has its own.
  std::uint32_t starts[2];
  float scale;
  float sum;  // of the rounded values, for the weights' offsets
};

// How the tile that will multiply the input works.
struct Rounding {
  int zero;  // of the weights' bytes
  int runs;
  bool has_short_sums;
};

// A group's largest magnitude, and the whole number that it becomes.
struct Peak {
  Vec<float> magnitude;
  Vec<float> level;
};

// Loads the values of a group for each lane.
template <bool kFitsShortSums, class AddressOf>
HWY_INLINE Peak load_groups(Vec<float> (&values)[kGroup], AddressOf address_of) {
  auto bits = Vec<std::int32_t>(0);  // as integers, so that NaN is the largest
  auto bound = Vec<float>(0);        // of all that may be at most 127
  const auto limit = [&](Vec<float> x) LUMAT_INLINE { bound = max_of_numbers(bound, x); };
  LUMAT_UNROLL
  for (int half = 0; half < 2; ++half) {
    Vec<float> totals[] = {Vec<float>(0), Vec<float>(0)};
    LUMAT_UNROLL
    for (int first = half * kGroup / 2; first < (half + 1) * kGroup / 2; first += 4) {
      const Quad<Words> quad = load_quads(
          [&](Index lane) LUMAT_INLINE -> const void* { return address_of(lane) + first; });
      LUMAT_UNROLL
      for (int k = 0; k < 4; ++k) {
        values[first + k] = cast_lanes<float>(quad.words[k]);
        bits = max_of_numbers(bits, cast_lanes<std::int32_t>(abs(values[first + k])));
        if (!kFitsShortSums) continue;
        // Weights of up to 255 times a pair of up to 128 do not saturate.
        if (k % 2 == 1) limit(abs(values[first + k - 1] + values[first + k]));
        totals[k / 2] = totals[k / 2] + abs(values[first + k]);
      }
    }
    // The eight values of one sum reach at most 255 after rounding, and a weight at most 128.
    for (int k = 0; kFitsShortSums && k < 2; ++k) limit(totals[k] * Vec<float>(127.0F / 251));
  }
  const Vec<float> largest = cast_lanes<float>(bits);
  if (!kFitsShortSums) return {largest, Vec<float>(127)};
  limit(largest);
  const Vec<float> level = hn::Floor((largest / bound * Vec<float>(127)).raw);
  return {largest,
          select(Vec<float>(15) < level, level, Vec<float>(15))};  // also if sums overflowed
}

// kFitsShortSums makes the integers small enough for PlainBytes to multiply by 8-bit weights. That
// costs most groups under one bit, and is a third faster than widening both factors to 16 bits.
template <bool kFitsShortSums, class AddressOf, class PlaceOf>
HWY_INLINE void round_groups(AddressOf address_of, PlaceOf place_of, Rounding how) {
  constexpr float kLeastPeak = 1e-36F;  // whose reciprocal, times 127, is finite
  Vec<float> values[kGroup];
  const auto [peak, peak_level] = load_groups<kFitsShortSums>(values, address_of);
  const auto is_tiny = peak < Vec<float>(kLeastPeak);
  const Vec<float> factor = select(is_tiny, Vec<float>(0), peak_level / peak);
  const Vec<float> scale = select(is_tiny, Vec<float>(0), peak / peak_level);

  // Adding this rounds to a whole number, which is then the low bits of the sum.
  const Vec<float> shifter(0x1.8p23F);
  Words sums[2][2] = {{Words(0), Words(0)},
                      {Words(0), Words(0)}};  // by half, and by pair in a word
  LUMAT_UNROLL
  for (int half = 0; half < 2; ++half) {
    Quad<Words> quad;
    LUMAT_UNROLL
    for (int i = 0; i < kGroup / 2; ++i) {
      const Words level =
          cast_lanes<std::uint32_t>(mul_add(values[half * kGroup / 2 + i], factor, shifter));
      sums[half][i % 4 / 2] = sums[half][i % 4 / 2] + level;
      quad.words[i / 4] = i % 4 == 0 ? level << 24 : quad.words[i / 4] >> 8 | level << 24;
    }
    store_quads(quad,
                [&](Index lane) LUMAT_INLINE -> void* { return place_of(lane)->bytes + 4 * half; });
    for (Words& sum : sums[half]) sum = sum - cast_lanes<std::uint32_t>(shifter) * 8U;
  }

  const auto start_for = [&](Words first_pairs, Words last_pairs) LUMAT_INLINE {
    const auto minus_zero = static_cast<std::uint32_t>(-how.zero);
    return how.has_short_sums ? (first_pairs * minus_zero & 0xffffU) | last_pairs * minus_zero << 16
                              : (first_pairs + last_pairs) * minus_zero;
  };
  const Words whole[] = {sums[0][0] + sums[1][0], sums[0][1] + sums[1][1]};
  store_quads({{how.runs == 1 ? start_for(whole[0], whole[1]) : start_for(sums[0][0], sums[0][1]),
                start_for(sums[1][0], sums[1][1]), cast_lanes<std::uint32_t>(scale),
                cast_lanes<std::uint32_t>(RowLanes::real(whole[0] + whole[1]) * scale)}},
              [&](Index lane) LUMAT_INLINE -> void* { return place_of(lane)->starts; });
}

// Some rows of x. The groups of one follow those of the one before.
template <bool kFitsShortSums>
HWY_NOINLINE void round_rows(RoundedGroup* out, In<float> x, Rounding how) {
  const Index groups = ceil_div(x.cols, kGroup);
  Index row = 0;
  Index col = 0;
  for (Index first = 0; first < x.rows * groups; first += kWordLanes) {
    // Spare lanes repeat the last group.
    const Index last = std::min(kWordLanes, x.rows * groups - first) - 1;
    const float* addresses[kWordLanes];
    float padded[kWordLanes][kGroup];
    for (Index lane = 0; lane < kWordLanes; ++lane) {
      addresses[lane] = lane <= last ? x.row(row) + col : addresses[last];
      if (lane > last) continue;
      if (col + kGroup > x.cols) {
        std::fill(std::copy(addresses[lane], x.row(row) + x.cols, padded[lane]),
                  padded[lane] + kGroup, 0);
        addresses[lane] = padded[lane];
      }
      col += kGroup;
      if (col >= x.cols) col = 0, ++row;
    }
    round_groups<kFitsShortSums>(
        [&](Index lane) LUMAT_INLINE { return addresses[lane]; },
        [&](Index lane) LUMAT_INLINE { return out + first + std::min(lane, last); }, how);
  }
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
