// Reduces neighbouring columns, reading along their rows.
#if defined(LUMAT_STRIP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_STRIP_INL_H
#undef LUMAT_STRIP_INL_H
#else
#define LUMAT_STRIP_INL_H
#endif

#include "kernels/cpu/simd/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// The columns whose accumulators stay in the first-level cache. Wider strips read memory faster.
inline constexpr Index kStripBytes = 32 << 10;
template <class Reducer, Index kFitting = kStripBytes / sizeof(typename Reducer::State)>
inline constexpr Index kMaxStrip = std::min<Index>(4096, kFitting / 64 * 64);
inline constexpr int kBatchRows = 8;  // rows for each load and store of an accumulator

// The others may take in their rows in any order.
template <class Reducer>
inline constexpr bool kFindsPosition = requires(typename Reducer::State state) {
  state.position;
};

// Converting straight from memory saves splitting a vector.
template <class T, class At>
HWY_INLINE Wide<T> load_wide(At at, const T* row) {
  if constexpr (Wide<T>::kParts == 2 && std::is_same_v<At, WholeAt>) {
    const auto part = [&](Index offset) LUMAT_INLINE {
      return hn::PromoteTo(Tag<double>(), hn::LoadU(hn::Half<Tag<T>>(), row + at.col + offset));
    };
    return {{part(0), part(kLanes<double>)}};
  } else {
    return widen(at(row));
  }
}

// The accumulators of up to kMaxStrip neighbouring columns.
template <class Reducer, class T>
class Strip {
 public:
  // Reduces the rows row_at(0) to row_at(rows - 1), of which there is at least one.
  template <class RowAt>
  HWY_INLINE Strip(Index rows, Index cols, RowAt row_at) : rows_(rows), cols_(cols) {
    const T* first = row_at(0);
    for_each_vector([&](Index slot, auto at)
                        LUMAT_INLINE { new (&slots_[slot].lanes) Lanes<Reducer>(at(first)); });
    // Rows that lie far apart are read as separate streams, which keeps more loads in flight.
    const Index batches = rows / kBatchRows;
    const Index apart = kFindsPosition<Reducer> ? 1 : batches;
    for (Index batch = 0; batch < batches; ++batch) {
      add_rows<kBatchRows>(kFindsPosition<Reducer> ? batch * kBatchRows : batch, apart, row_at);
    }
    Index row = batches * kBatchRows;
    for (; row + 3 <= rows; row += 3) add_rows<3>(row, 1, row_at);
    for (; row < rows; ++row) add_rows<1>(row, 1, row_at);
  }

  HWY_NOINLINE explicit Strip(const In<T>& in)
      : Strip(in.rows, in.cols,
              [data = in.data, stride = in.stride](Index i) { return data + i * stride; }) {}

  // Calls take(col, state) for each column.
  template <class Take>
  HWY_INLINE void for_each_state(Index first_row, Take take) const {
    Index col = 0;
    for (; col + kN <= cols_; col += kN) {
      const Lanes<Reducer>& lanes = slots_[col / kN].lanes;
      for (Index lane = 0; lane < kN; ++lane) take(col + lane, lanes.state(lane, first_row, rows_));
    }
    const Index last_start = std::max<Index>(cols_ - kN, 0);
    for (; col < cols_; ++col) {
      take(col, slots_[cols_ / kN].lanes.state(col - last_start, first_row, rows_));
    }
  }

 private:
  static constexpr Index kN = kLanes<T>;

  // Leaves the accumulators that a narrow strip does not use unconstructed.
  union Slot {
    HWY_INLINE Slot() {}
    Lanes<Reducer> lanes;
  };

  // The last vector overlaps the one before it.
  template <class Visit>
  HWY_INLINE void for_each_vector(Visit visit) {
    if (cols_ < kN) return visit(0, PartAtStart{cols_});
    const Index last_start = cols_ - kN;
    for (Index slot = 0; slot * kN < cols_; ++slot) {
      visit(slot, WholeAt{std::min(slot * kN, last_start)});
    }
  }

  template <int N, class RowAt>
  HWY_INLINE void add_rows(Index first, Index apart, RowAt row_at) {
    const T* rows[N];
    for (int i = 0; i < N; ++i) rows[i] = row_at(first + i * apart);
    for_each_vector([&](Index slot, auto at) LUMAT_INLINE {
      Vec<T> x[N];
      LUMAT_UNROLL
      for (int i = 0; i < N; ++i) x[i] = at(rows[i]);
      if constexpr (std::is_same_v<Reducer, reducers::Summarize<T>>) {
        slots_[slot].lanes.add(x, [&](int i) LUMAT_INLINE { return load_wide(at, rows[i]); });
      } else {
        slots_[slot].lanes.add(x, first);
      }
    });
  }

  Index rows_;
  Index cols_;
  Slot slots_[kMaxStrip<Reducer> / kN];
};

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
