// The layout of each block format, for both back ends. The including file defines LUMAT_ON_DEVICE.
//
// unpack(block, group) gives one group of a block. It computes on words of four bytes, which come
// from a Source: OneRow below, or on the CPU one with a row of weights in each lane of a vector.

template <class Word>
struct Quad {
  Word words[4];
};

// A value is scale·(byte - kZero) + offset. Bytes are signed if the format has 8 bits.
template <class Source>
struct Group {
  typename Source::Word bytes[kWordsOfGroup];
  typename Source::Real scales[2];  // of the whole group, or of its halves
  typename Source::Real offset;
};

struct OneRow {
  using Word = std::uint32_t;
  using Real = float;

  const std::uint8_t* block;

  LUMAT_ON_DEVICE Quad<Word> quad(int offset) const {
    const auto* halves = reinterpret_cast<const unsigned short*>(block + offset);
    Quad<Word> quad;
    LUMAT_UNROLL
    for (int k = 0; k < 4; ++k) quad.words[k] = halves[2 * k] | Word{halves[2 * k + 1]} << 16;
    return quad;
  }
  LUMAT_ON_DEVICE Real half(int offset) const {
    return to_float(*reinterpret_cast<const Half*>(block + offset));
  }
  // The word as a signed number.
  LUMAT_ON_DEVICE static Real real(Word word) {
    return static_cast<float>(static_cast<std::int32_t>(word));
  }
  // Replaces each byte with that entry of a table of 16, which is given as two halves.
  LUMAT_ON_DEVICE static Word look_up(Word indices, std::uint64_t low, std::uint64_t high) {
    Word entries = 0;
    LUMAT_UNROLL
    for (int shift = 0; shift < 32; shift += 8) {
      const Word index = indices >> shift & 15;
      entries |= static_cast<Word>((index < 8 ? low : high) >> index % 8 * 8 & 255) << shift;
    }
    return entries;
  }
};

template <BlockFormat kOwnFormat, int kOwnBits, int kOwnZero, bool kOwnOffset, int kOwnScales = 1>
struct BlockLayout {
  static constexpr int kBytes = kBlockFormats[static_cast<int>(kOwnFormat)].bytes;
  static constexpr int kGroups = kBlockFormats[static_cast<int>(kOwnFormat)].values / kGroup;
  static constexpr int kBits = kOwnBits;
  static constexpr int kZero = kOwnZero;
  static constexpr bool kHasOffset = kOwnOffset;
  static constexpr int kScales = kOwnScales;

 protected:
  // 16 bytes, whose low nibbles come before their high ones.
  template <class Source>
  LUMAT_ON_DEVICE static void read_nibbles(Group<Source>& group, const Source& block, int offset) {
    const auto quad = block.quad(offset);
    LUMAT_UNROLL
    for (int k = 0; k < kWordsOfGroup; ++k)
      group.bytes[k] = quad.words[k % 4] >> k / 4 * 4 & 0x0f0f0f0fU;
  }

  // A fifth bit for each value in turn. The product moves four bits to a byte each.
  template <class Source>
  LUMAT_ON_DEVICE static void add_fifth_bits(Group<Source>& group, typename Source::Word bits) {
    LUMAT_UNROLL
    for (int k = 0; k < kWordsOfGroup; ++k)
      group.bytes[k] = group.bytes[k] | ((bits >> 4 * k & 15U) * 0x02040810U & 0x10101010U);
  }

  // Takes some bits of each of 32 bytes, for the group's low nibbles or for the bits above them.
  template <bool kAreHigh, class Source>
  LUMAT_ON_DEVICE static void read_bits(Group<Source>& group, const Source& block, int offset,
                                        int shift, std::uint32_t mask) {
    LUMAT_UNROLL
    for (int half = 0; half < 2; ++half) {
      const auto quad = block.quad(offset + 16 * half);
      LUMAT_UNROLL
      for (int k = 0; k < 4; ++k) {
        const auto bits = quad.words[k] >> shift & mask * 0x01010101U;
        auto& bytes = group.bytes[4 * half + k];
        bytes = kAreHigh ? bytes | bits << 4 : bits;
      }
    }
  }

  // Two halves, and 12 bytes with a multiple of each, of 6 bits, for the 8 groups.
  template <class Source>
  LUMAT_ON_DEVICE static void read_k_scales(Group<Source>& group, const Source& block, int number) {
    const auto header = block.quad(0);
    const int shift = number % 4 * 8;
    const auto first = header.words[1] >> shift;
    const auto second = header.words[2] >> shift;
    const auto third = header.words[3] >> shift;
    const auto scale = number < 4 ? first & 63U : (third & 15U) | (first >> 2 & 48U);
    const auto minimum = number < 4 ? second & 63U : (third >> 4 & 15U) | (second >> 2 & 48U);
    group.scales[0] = block.half(0) * Source::real(scale);
    group.offset = -(block.half(2) * Source::real(minimum));
  }
};

#define LUMAT_UNPACK                                                            \
  template <class Source>                                                       \
  LUMAT_ON_DEVICE static void unpack(Group<Source>& group, const Source& block, \
                                     [[maybe_unused]] int number)

struct Q8 : BlockLayout<BlockFormat::q8, 8, 0, false> {
  LUMAT_UNPACK {
    group.scales[0] = block.half(0);
    LUMAT_UNROLL
    for (int half = 0; half < 2; ++half) {
      const auto quad = block.quad(2 + 16 * half);
      LUMAT_UNROLL
      for (int k = 0; k < 4; ++k) group.bytes[4 * half + k] = quad.words[k];
    }
  }
};

struct Q4 : BlockLayout<BlockFormat::q4, 4, 8, false> {
  LUMAT_UNPACK {
    group.scales[0] = block.half(0);
    read_nibbles(group, block, 2);
  }
};

struct Q41 : BlockLayout<BlockFormat::q4_1, 4, 0, true> {
  LUMAT_UNPACK {
    group.scales[0] = block.half(0);
    group.offset = block.half(2);
    read_nibbles(group, block, 4);
  }
};

struct Q50 : BlockLayout<BlockFormat::q5_0, 5, 16, false> {
  LUMAT_UNPACK {
    const auto header = block.quad(0);
    group.scales[0] = block.half(0);
    read_nibbles(group, block, 6);
    add_fifth_bits(group, header.words[0] >> 16 | header.words[1] << 16);
  }
};

struct Q51 : BlockLayout<BlockFormat::q5_1, 5, 0, true> {
  LUMAT_UNPACK {
    const auto header = block.quad(0);
    group.scales[0] = block.half(0);
    group.offset = block.half(2);
    read_nibbles(group, block, 8);
    add_fifth_bits(group, header.words[1]);
  }
};

struct Q4K : BlockLayout<BlockFormat::q4_k, 4, 0, true> {
  LUMAT_UNPACK {
    read_k_scales(group, block, number);
    read_bits<false>(group, block, 16 + number / 2 * kGroup, number % 2 * 4, 15);
  }
};

struct Q5K : BlockLayout<BlockFormat::q5_k, 5, 0, true> {
  LUMAT_UNPACK {
    read_k_scales(group, block, number);
    read_bits<false>(group, block, 48 + number / 2 * kGroup, number % 2 * 4, 15);
    read_bits<true>(group, block, 16, number, 1);
  }
};

struct Q6K : BlockLayout<BlockFormat::q6_k, 6, 32, false, 2> {
  LUMAT_UNPACK {
    const auto unit = block.half(208);
    // This quad ends with the group's two signed multiples of the unit.
    const auto multiples = block.quad(178 + 2 * number).words[3];
    const typename Source::Real top_byte(0x1p-24F);
    group.scales[0] = unit * (Source::real(multiples << 8 & 0xff000000U) * top_byte);
    group.scales[1] = unit * (Source::real(multiples & 0xff000000U) * top_byte);
    read_bits<false>(group, block, (number / 4 * 2 + number % 2) * kGroup, number % 4 / 2 * 4, 15);
    read_bits<true>(group, block, 128 + number / 4 * kGroup, number % 4 * 2, 3);
  }
};

// Each nibble stands for one of -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89
// and 113.
struct Iq4Nl : BlockLayout<BlockFormat::iq4_nl, 8, 0, false> {
  LUMAT_UNPACK {
    Q4::unpack(group, block, number);
    LUMAT_UNROLL
    for (auto& bytes : group.bytes)
      bytes = Source::look_up(bytes, 0xf6eaddcfbfad9881, 0x7159453526190d01);
  }
};

#undef LUMAT_UNPACK

// Calls action.operator()<Layout>() with the layout of that format.
template <class Action>
decltype(auto) with_block_layout(BlockFormat format, Action&& action) {
#define LUMAT_CASE(name, Layout, ...) \
  case BlockFormat::name: return action.template operator()<Layout>();
  switch (format) { LUMAT_BLOCK_FORMATS(LUMAT_CASE) }
#undef LUMAT_CASE
  __builtin_unreachable();
}

// The group with that number in a row.
template <class Layout>
LUMAT_ON_DEVICE Group<OneRow> group_at(const std::uint8_t* row, Index number) {
  Group<OneRow> group{};
  Layout::unpack(group, OneRow{row + number / Layout::kGroups * Layout::kBytes},
                 static_cast<int>(number % Layout::kGroups));
  return group;
}

// The scalar reference: value i of a group, whose byte is given.
template <class Layout>
LUMAT_ON_DEVICE float value_of(const Group<OneRow>& group, int i, std::int8_t byte) {
  const float scale = Layout::kScales == 2 && i >= kGroup / 2 ? group.scales[1] : group.scales[0];
  const float value = scale * static_cast<float>(byte - Layout::kZero);
  return Layout::kHasOffset ? value + group.offset : value;
}

// Writes a block of q8 or q4. Anything that is not finite makes the whole block NaN.
template <class Layout>
LUMAT_ON_DEVICE void quantize_block(std::uint8_t* block, const float (&values)[kGroup]) {
  // The lowest bit tells the sign, since the value of largest magnitude becomes -8 in q4.
  std::uint32_t extreme = 0;
  LUMAT_UNROLL_ON_GPU
  for (const float value : values) {
    const std::uint32_t key =
        cast_bits<std::uint32_t>(value) << 1 | cast_bits<std::uint32_t>(value) >> 31;
    extreme = key > extreme ? key : extreme;
  }
  constexpr float kMost = Layout::kBits == 8 ? 127 : 8;
  const auto largest = cast_bits<float>(extreme >> 1);
  Half scale = extreme >> 1 < kFloatInfinity ? to_16_bits<Half>(largest / kMost) : Half{0x7e00};
  // A subnormal scale is coarse, and may have been rounded down too far.
  if (to_float(scale) * (kMost + 0.25F) < largest) ++scale.bits;
  const float step = to_float(scale);
  const bool is_negated = Layout::kBits == 4 && (extreme & 1) == 0;
  const float factor = step > 0 ? (is_negated ? -1 : 1) / step : 0;
  *reinterpret_cast<unsigned short*>(block) = scale.bits | (is_negated ? 0x8000 : 0);

  int levels[kGroup];
  LUMAT_UNROLL_ON_GPU
  for (int i = 0; i < kGroup; ++i) {
    const int level = static_cast<int>(std::rint(step > 0 ? values[i] * factor : 0));
    levels[i] = Layout::kBits == 8 ? level : (level < 7 ? level : 7) + 8;
  }
  LUMAT_UNROLL_ON_GPU
  for (int i = 0; i < Layout::kBytes - 2; ++i) {
    block[2 + i] = static_cast<std::uint8_t>(
        Layout::kBits == 8 ? levels[i] : levels[i] | levels[(i + kGroup / 2) % kGroup] << 4);
  }
}
