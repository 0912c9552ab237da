// Normalization over a sliding window of rows, and its gradient. Each lane takes a column, in
// double.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/normalize/sliding_normalize.cpp"
#include "kernels/common/normalize/sliding_normalize.h"

#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Code that all instruction sets share calls the functions of Columns and SlidingDevice, so their
// inlining cannot be forced. It happens when that code lands in run_steps.
struct Columns : Wide<float> {
  Columns() = default;
  // Or GCC copies a state through memory in pieces of 16 bytes, which stalls the wider loads.
  Columns(const Columns& other) { *this = other; }  // NOLINT(bugprone-copy-constructor-init)
  Columns& operator=(const Columns& other) {
    for (int k = 0; k < kParts; ++k) parts[k] = other.parts[k];
    return *this;
  }
};

#define LUMAT_COLUMNS_OPERATOR(op, Other, other_part)                                     \
  inline Columns operator op(const Columns& a, const Other& b) {                          \
    Columns result;                                                                       \
    for (int k = 0; k < Columns::kParts; ++k) result.parts[k] = a.parts[k] op other_part; \
    return result;                                                                        \
  }
LUMAT_COLUMNS_OPERATOR(+, Columns, b.parts[k])
LUMAT_COLUMNS_OPERATOR(-, Columns, b.parts[k])
LUMAT_COLUMNS_OPERATOR(*, Columns, b.parts[k])
LUMAT_COLUMNS_OPERATOR(*, double, Vec<double>(b))
#undef LUMAT_COLUMNS_OPERATOR

template <class Step>
HWY_NOINLINE HWY_FLATTEN void run_steps(const Step& step, Index first, Index end, Index strips) {
  std::array<typename Step::State, Step::kRoom> room;
  for (Index k = first; k < end; ++k) {
    for (Index strip = 0; strip < strips; ++strip) step(k, strip, room.data());
  }
}

template <class T>
struct SlidingDevice {
  using Element = T;
  using Number = double;
  using Strip = Columns;
  using Moments = sliding::PivotedMoments<SlidingDevice>;
  using Slope = sliding::PlainSlope<Columns>;
  static constexpr Index kStripCols = kLanes<float>;
  static constexpr int kTileRows = 64;

  static Allocator& pool() { return scratch_pool(); }

  template <class Step>
  static void for_each(Index count, Index strips, const Step& step) {
    for_runs(count, 4 * (Step::kRoom + 1) * strips * kStripCols,
             [&](Index first, Index end) { run_steps(step, first, end, strips); });
  }

  static Columns load(In<T> in, Index row, Index strip) {
    const auto vector_at = [&](Index col) LUMAT_INLINE {
      if (col + kLanes<T> <= in.cols) return HWY_NAMESPACE::load(&in.at(row, col));
      return col < in.cols ? load_first(&in.at(row, col), in.cols - col) : Vec<T>(0);
    };
    Columns values;
    if constexpr (std::is_same_v<T, float>) {
      const Wide<float> wide = widen(vector_at(strip * kStripCols));
      for (int k = 0; k < Columns::kParts; ++k) values.parts[k] = wide.parts[k];
    } else {
      for (int k = 0; k < Columns::kParts; ++k) {
        values.parts[k] = vector_at(strip * kStripCols + k * kLanes<T>);
      }
    }
    return values;
  }

  static void store(Out<T> out, Index row, Index strip, const Columns& values) {
    T lanes[kStripCols];
    for (Index j = 0; j < kStripCols; ++j) lanes[j] = static_cast<T>(values[j]);
    const Index col = strip * kStripCols;
    if (col + kStripCols <= out.cols) {
      std::copy_n(lanes, kStripCols, &out.at(row, col));
    } else {
      std::copy_n(lanes, out.cols - col, &out.at(row, col));
    }
  }

  static Columns gain(const Columns& squares, double degrees) {
    Columns result;
    for (int k = 0; k < Columns::kParts; ++k) {
      const Vec<double> root = hn::Sqrt((Vec<double>(degrees) / squares.parts[k]).raw);
      result.parts[k] = select(squares.parts[k] == Vec<double>(0), Vec<double>(1), root);
    }
    return result;
  }
};

void install_sliding_normalize(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<sliding::normalize<SlidingDevice<T>>>(kernels.sliding_normalize);
    bind<sliding::normalize_grad<SlidingDevice<T>>>(kernels.sliding_normalize_grad);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_sliding_normalize)
#endif
