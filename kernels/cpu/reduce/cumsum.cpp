// Running sums along each row, and down each column.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/reduce/cumsum.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Lane i becomes the sum of lanes 0 to i.
template <class T>
HWY_INLINE Vec<T> sum_prefixes(Vec<T> x) {
  const Tag<T> tag;
  const hn::RebindToSigned<Tag<T>> positions;
  LUMAT_UNROLL
  for (int distance = 1; distance < kLanes<T>; distance *= 2) {
    const auto sources = hn::And(hn::Iota(positions, -distance), hn::Set(positions, kLanes<T> - 1));
    const auto moved = hn::TableLookupLanes(x.raw, hn::IndicesFromVec(tag, sources));
    x = x + Vec<T>(hn::IfThenZeroElse(hn::FirstN(tag, distance), moved));
  }
  return x;
}

// Only the total so far passes from vector to vector, and it is kept in higher precision.
template <class T>
HWY_INLINE void cumsum_row(T* out, const T* row, Index cols) {
  constexpr Index kN = kLanes<T>;
  Total<T> before{};
  Index col = 0;
  for (; col + kN <= cols; col += kN) {
    const Vec<T> prefixes = sum_prefixes(load(row + col));
    store(prefixes + Vec<T>(before.value()), out + col);
    before.add(hn::ExtractLane(prefixes.raw, kN - 1));
  }
  if (col == cols) return;
  const Vec<T> prefixes = sum_prefixes(load_first(row + col, cols - col));
  store_first(prefixes + Vec<T>(before.value()), out + col, cols - col);
}

template <class T>
void cumsum_rows(Out<T> out, In<T> in) {
  for_runs(in.rows, in.cols, [=](Index first, Index end) {
    for (Index i = first; i < end; ++i) cumsum_row(out.row(i), in.row(i), in.cols);
  });
}

// The totals of a strip stay in the first-level cache, and the compiler vectorizes across them.
constexpr Index kStripCols = 1024;

template <class T>
void cumsum_strip(Out<T> out, In<T> in, Index col, Index cols) {
  Total<T> totals[kStripCols];
  std::fill_n(totals, cols, Total<T>{});
  for (Index i = 0; i < in.rows; ++i) {
    const T* from = in.row(i) + col;
    T* to = out.row(i) + col;
#pragma omp simd  // the rows are the same or apart
    for (Index j = 0; j < cols; ++j) {
      totals[j].add(from[j]);
      to[j] = static_cast<T>(totals[j].value());
    }
  }
}

// Threads take runs of columns, in steps of a few cache lines.
template <class T>
void cumsum_cols(Out<T> out, In<T> in) {
  constexpr Index kStep = 4 * kPerLine<T>;
  for_runs(ceil_div(in.cols, kStep), in.rows * std::min(in.cols, kStep),
           [=](Index first, Index end) {
             const Index end_col = std::min(end * kStep, in.cols);
             for (Index col = first * kStep; col < end_col; col += kStripCols) {
               cumsum_strip(out, in, col, std::min(kStripCols, end_col - col));
             }
           });
}

void install_cumsum(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<cumsum_rows<T>>(kernels.cumsum_rows);
    bind<cumsum_cols<T>>(kernels.cumsum_cols);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_cumsum)
#endif
