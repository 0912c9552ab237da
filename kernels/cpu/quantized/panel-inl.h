// A panel is a few rows of weights in any block format, unpacked to bytes and interleaved so that
// each row has a lane. A group's scales then apply to whole vectors of sums.
#if defined(LUMAT_PANEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_PANEL_INL_H
#undef LUMAT_PANEL_INL_H
#else
#define LUMAT_PANEL_INL_H
#endif

#include "kernels/cpu/quantized/byte_products-inl.h"
#include "kernels/cpu/quantized/rounded_input-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

inline constexpr int kPanelVectors = 2;
inline constexpr Index kPanelRows = kPanelVectors * kWordLanes;

struct PanelGroup {
  std::uint32_t bytes[kWordsOfGroup][kPanelRows];
  float scales[2][kPanelRows];  // in a format with offsets, those are the second
};

// How a layout's bytes lie in a panel for one way of multiplying.
template <class Layout, class Bytes>
struct Panel {
  static constexpr bool kIsShifted = Layout::kBits == 8 && Bytes::kNeedsUnsigned;
  static constexpr int kLargest = std::max(Layout::kZero, (1 << Layout::kBits) - 1 - Layout::kZero);
  // The runs of a group's products that are summed on their own. 16 bits hold 16 products of 127
  // and 16.
  static constexpr int kRuns =
      Layout::kScales == 2 || (Bytes::kHasShortSums && kLargest > 16) ? 2 : 1;
  static constexpr bool kLimitsInput = Bytes::kHasShortSums && Layout::kBits == 8;
  static constexpr Rounding kRounding{kIsShifted ? 128 : Layout::kZero, kRuns,
                                      Bytes::kHasShortSums};

  HWY_INLINE static void unpack(Group<RowLanes>& group, const std::uint8_t* rows, Index row_bytes,
                                Index number) {
    Layout::unpack(group, RowLanes{rows + number / Layout::kGroups * Layout::kBytes, row_bytes},
                   static_cast<int>(number % Layout::kGroups));
    LUMAT_UNROLL
    for (int k = 0; kIsShifted && k < kWordsOfGroup; ++k)
      group.bytes[k] = hn::Xor(group.bytes[k].raw, Words(0x80808080U).raw);
  }

  // `weight` has kPanelRows rows.
  HWY_NOINLINE static void pack(PanelGroup* HWY_RESTRICT panel, const Quantized weight) {
    for (Index number = 0; number < weight.groups(); ++number) {
      for (Index lane = 0; lane < kPanelRows; lane += kWordLanes) {
        Group<RowLanes> group;
        unpack(group, weight.row(lane), weight.row_bytes, number);
        PanelGroup& to = panel[number];
        LUMAT_UNROLL
        for (int k = 0; k < kWordsOfGroup; ++k) store(group.bytes[k], to.bytes[k] + lane);
        store(group.scales[0], to.scales[0] + lane);
        if constexpr (Layout::kScales == 2) store(group.scales[1], to.scales[1] + lane);
        if constexpr (Layout::kHasOffset) store(group.offset, to.scales[1] + lane);
      }
    }
  }

  // One row of input meets weights that go no further than the registers. Their rows are a multiple
  // of the lanes, and each lane takes a run of them: memory is fastest in a few long streams.
  HWY_NOINLINE static void multiply_unpacked(float* totals, const RoundedGroup* x,
                                             const Quantized weight) {
    const Index apart = weight.rows / kWordLanes;
    for (Index row = 0; row < apart; ++row) {
      const Vec<float> total =
          dot_products(x, weight.row(row), apart * weight.row_bytes, weight.groups());
      for (Index lane = 0; lane < kWordLanes; ++lane) totals[row + lane * apart] = total[lane];
    }
  }

 private:
  HWY_INLINE static Vec<float> dot_products(const RoundedGroup* x, const std::uint8_t* rows,
                                            Index row_bytes, Index groups) {
    Vec<float> total(0);
    for (Index number = 0; number < groups; ++number, ++x) {
      Group<RowLanes> group;
      unpack(group, rows, row_bytes, number);
      Words runs[kRuns];
      LUMAT_UNROLL
      for (int run = 0; run < kRuns; ++run) {
        Words sums = repeated(x->starts[run]);
        LUMAT_UNROLL
        for (int k = run * kWordsOfGroup / kRuns; k < (run + 1) * kWordsOfGroup / kRuns; ++k)
          Bytes::add(sums, group.bytes[k], repeated(x->bytes[k]));
        runs[run] = Bytes::widened(sums);
      }
      if (kRuns > Layout::kScales) runs[0] = runs[0] + runs[kRuns - 1];
      LUMAT_UNROLL
      for (int run = 0; run < Layout::kScales; ++run)
        total = mul_add(RowLanes::real(runs[run]), group.scales[run] * Vec<float>(x->scale), total);
      if constexpr (Layout::kHasOffset) total = mul_add(group.offset, Vec<float>(x->sum), total);
    }
    return total;
  }
};

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
