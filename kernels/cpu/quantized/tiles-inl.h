// The products of a panel with a few rounded rows, for each way of multiplying bytes.
#if defined(LUMAT_QUANTIZED_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_QUANTIZED_TILES_INL_H
#undef LUMAT_QUANTIZED_TILES_INL_H
#else
#define LUMAT_QUANTIZED_TILES_INL_H
#endif

#include "kernels/cpu/quantized/panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Weights to prefetch while a tile works: a few lines for each group, which start so far apart.
struct UpcomingWeights {
  static constexpr int kLines = 5;
  const std::uint8_t* bytes;
  Index step;

  HWY_INLINE void advance() {
    LUMAT_UNROLL
    for (int line = 0; line < kLines; ++line) __builtin_prefetch(bytes + 64 * line, 0, 2);
    bytes += step;
  }
};

// Fills some rows of kPanelRows totals. The rows of x and the panel each have so many groups.
using MultiplyTile = void(float* totals, const RoundedGroup* x, const PanelGroup* panel,
                          Index groups, UpcomingWeights upcoming);

template <class Bytes, int kRuns, int kScales, bool kHasOffset, int kRows>
HWY_NOINLINE void multiply_tile(float* totals, const RoundedGroup* x, const PanelGroup* panel,
                                Index groups, UpcomingWeights upcoming) {
  const auto for_each = [](auto work) LUMAT_INLINE {
    LUMAT_UNROLL
    for (int i = 0; i < kRows; ++i) {
      LUMAT_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) work(i, v);
    }
  };
  // The totals stay in memory, which leaves the registers to the sums.
  const auto total_at = [=](int i, int v) { return totals + i * kPanelRows + v * kWordLanes; };
  for_each([&](int i, int v) LUMAT_INLINE { store(Vec<float>(0), total_at(i, v)); });
  for (const PanelGroup* end = panel + groups; panel != end; ++panel, ++x) {
    upcoming.advance();
    Words earlier[kRows][kPanelVectors];
    LUMAT_UNROLL
    for (int run = 0; run < kRuns; ++run) {
      Words sums[kRows][kPanelVectors];
      LUMAT_UNROLL
      for (int step = 0; step < kWordsOfGroup / kRuns; ++step) {
        const int k = run * kWordsOfGroup / kRuns + step;
        for_each([&](int i, int v) LUMAT_INLINE {
          if (step == 0) sums[i][v] = repeated(x[i * groups].starts[run]);
          Bytes::add(sums[i][v], load(panel->bytes[k] + v * kWordLanes),
                     repeated(x[i * groups].bytes[k]));
        });
      }
      for_each([&](int i, int v) LUMAT_INLINE {
        const bool continues = run > 0 && kScales == 1;
        earlier[i][v] =
            continues ? earlier[i][v] + Bytes::widened(sums[i][v]) : Bytes::widened(sums[i][v]);
        if (run < kRuns - kScales) return;
        const auto scales = [&](int k)
                                LUMAT_INLINE { return load(panel->scales[k] + v * kWordLanes); };
        Vec<float> total =
            mul_add(RowLanes::real(earlier[i][v]),
                    scales(run % kScales) * Vec<float>(x[i * groups].scale), load(total_at(i, v)));
        if (kHasOffset && run == kRuns - 1)
          total = mul_add(scales(1), Vec<float>(x[i * groups].sum), total);
        store(total, total_at(i, v));
      });
    }
  }
}

inline constexpr Index kAmxRows = 16;

// Shapes AMX's registers for the tile below, for the length of a scope.
struct AmxInUse {
  bool is_needed;

#ifdef LUMAT_HAS_X86_EXTENSIONS
  explicit AmxInUse(bool needed) : is_needed(needed) {
    if (is_needed) amx::start(amx::kForGroups);
  }
  ~AmxInUse() {
    if (is_needed) amx::stop();
  }
#endif
};

#if defined(LUMAT_HAS_DOT_BYTES) && HWY_ARCH_X86

// AMX sums one group for 16 rows and 16 columns, and vectors scale those sums. Two sets of its
// registers take turns, since it must finish with one before it can load it again.
template <bool kHasOffset>
HWY_NOINLINE void multiply_amx_tile(float* totals, const RoundedGroup* x, const PanelGroup* panel,
                                    Index groups, UpcomingWeights upcoming) {
  constexpr Index kSide = kAmxRows;
  constexpr Index kBatch = 8;
  alignas(64) std::uint32_t sums[kBatch][kSide][kSide];
  const auto sum_group = [&]<int kSet>(Index number, Index col) LUMAT_INLINE {
    amx::zero<kSet>();
    amx::load<2 + kSet>(x[number].bytes, groups * sizeof(RoundedGroup));
    amx::load<4 + kSet>(panel[number].bytes[0] + col, sizeof panel->bytes[0]);
    amx::add_byte_products<kSet, 2 + kSet, 4 + kSet>();
    amx::store<kSet>(sums[number % kBatch], sizeof sums[0][0]);
  };
  std::fill_n(totals, kSide * kPanelRows, 0.0F);
  for (Index first = 0; first < groups; first += kBatch) {
    const Index end = std::min(first + kBatch, groups);
    for (Index col = 0; col < kPanelRows; col += kSide) {
      for (Index number = first; number < end; ++number) {
        if (col == 0) upcoming.advance();
        number % 2 == 0 ? sum_group.template operator()<0>(number, col)
                        : sum_group.template operator()<1>(number, col);
      }
      for (Index i = 0; i < kSide; ++i) {
        for (Index lane = col; lane < col + kSide; lane += kWordLanes) {
          Vec<float> total = load(totals + i * kPanelRows + lane);
          for (Index number = first; number < end; ++number) {
            const RoundedGroup& input = x[i * groups + number];
            const auto& scales = panel[number].scales;
            const Words sum = load(sums[number - first][i] + lane - col) + Words(input.starts[0]);
            total = mul_add(RowLanes::real(sum), load(scales[0] + lane) * Vec<float>(input.scale),
                            total);
            if (kHasOffset) total = mul_add(load(scales[1] + lane), Vec<float>(input.sum), total);
          }
          store(total, totals + i * kPanelRows + lane);
        }
      }
    }
  }
}

#endif

// All that a product needs for one format on this processor.
struct QuantizedMethod {
  static constexpr Index kTileRows = 4;

  void (*round)(RoundedGroup* out, In<float> x, Rounding how);
  Rounding rounding;
  void (*multiply_unpacked)(float* totals, const RoundedGroup* x, Quantized weight);
  void (*pack)(PanelGroup* panel, Quantized weight);
  std::array<MultiplyTile*, kTileRows> tiles;  // for 1 to kTileRows rows
  MultiplyTile* amx_tile = nullptr;

  template <class Layout, class Bytes>
  static QuantizedMethod of() {
    using Own = Panel<Layout, Bytes>;
    const auto tiles = []<int... kLess>(std::integer_sequence<int, kLess...>) {
      return std::array<MultiplyTile*, kTileRows>{
          multiply_tile<Bytes, Own::kRuns, Layout::kScales, Layout::kHasOffset, kLess + 1>...};
    };
    return {round_rows<Own::kLimitsInput>, Own::kRounding, Own::multiply_unpacked, Own::pack,
            tiles(std::make_integer_sequence<int, kTileRows>())};
  }

  static QuantizedMethod best(BlockFormat format, [[maybe_unused]] Index rows) {
    return with_block_layout(format, [&]<class Layout>() {
#ifdef LUMAT_HAS_DOT_BYTES
      if (can_use(DotBytes::kExtension)) {
        QuantizedMethod method = of<Layout, DotBytes>();
#if HWY_ARCH_X86
        if (Layout::kScales == 1 && rows >= kAmxRows && can_use(Extension::amx))
          method.amx_tile = multiply_amx_tile<Layout::kHasOffset>;
#endif
        return method;
      }
#endif
      return of<Layout, PlainBytes>();
    });
  }
};

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
