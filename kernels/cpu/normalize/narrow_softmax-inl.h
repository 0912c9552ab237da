// Softmax of narrow rows, a tile of them at a time.
#if defined(LUMAT_NARROW_SOFTMAX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LUMAT_NARROW_SOFTMAX_INL_H
#undef LUMAT_NARROW_SOFTMAX_INL_H
#else
#define LUMAT_NARROW_SOFTMAX_INL_H
#endif

#include "kernels/cpu/normalize/moderate-inl.h"
#include "kernels/cpu/reduce/interleaved_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

inline constexpr Index kNarrowRow = 128;
inline constexpr Index kAlwaysShifted = 16;
inline constexpr Index kTileElements = 2048;
inline constexpr Index kTileRows = 256;

// What a thread will read and write next. Exponentials leave the memory bus idle, so they are the
// time to fetch it.
template <class T>
struct Upcoming {
  const T* in;
  T* out;

  HWY_INLINE void fetch(Index first, Index count) const {
    for (Index k = 0; k < count; k += kPerLine<T>) {
      __builtin_prefetch(in + first + k, 0, 2);
      __builtin_prefetch(out + first + k, 1, 2);
    }
  }
};

// Calls work(rows) with the numbers of kInterleavedRows rows at a time, of which the last may
// repeat.
template <class Work>
HWY_INLINE void in_groups(Index count, Work work) {
  for (Index first = 0; first < count; first += kInterleavedRows) {
    work(array_of<kInterleavedRows>([&](Index i) { return std::min(first + i, count - 1); }));
  }
}

template <class T>
HWY_INLINE Rows<T, kInterleavedRows> rows_of(In<T> in,
                                             std::array<Index, kInterleavedRows> numbers) {
  return array_of<kInterleavedRows>([&](std::size_t i) { return in.row(numbers[i]); });
}

// Stores value(at) along a row, and rubbish in up to a vector beyond it.
template <class T, class Value>
HWY_INLINE void fill_packed_row(T* out, Index count, Value value) {
  constexpr Index kN = kLanes<T>;
  if (count < kN) return store(value(PartAtStart{count}), out);
  for (Index col = 0; col < count - kN; col += kN) store(value(WholeAt{col}), out + col);
  store(value(WholeAt{count - kN}), out + count - kN);
}

// Packs the rows end to end, each less its maximum. A moderate row is left as it is wherever it
// stands, so that its result does not depend on its neighbours.
template <class T>
HWY_INLINE void pack_shifted(T* packed, In<T> in, bool spares_moderate) {
  in_groups(in.rows, [&](auto numbers) LUMAT_INLINE {
    const auto rows = rows_of(in, numbers);
    const auto peaks = row_peaks(rows, in.cols);
    LUMAT_UNROLL
    for (std::size_t i = 0; i < kInterleavedRows; ++i) {
      const bool stays =
          spares_moderate && std::abs(peaks[i]) <= kModerate && is_moderate(rows[i], in.cols);
      const Vec<T> shift(stays ? 0 : peaks[i]);
      fill_packed_row(packed + numbers[i] * in.cols, in.cols,
                      [&](auto at) LUMAT_INLINE { return at(rows[i]) - shift; });
    }
  });
  for (Index k = 0; k < 4; ++k) store(Vec<T>(0), packed + in.size() + k * kLanes<T>);
}

// The rows are taken end to end, so that the exponentials fill whole vectors.
template <class T, SoftmaxForm kForm>
void softmax_tile(Out<T> out, In<T> in, Upcoming<T> next) {
  constexpr Index kN = kLanes<T>;
  constexpr bool kPlain = kForm == SoftmaxForm::plain;
  alignas(64) T shifted[kTileElements + 4 * kN];
  alignas(64) T exponentials[kTileElements + 4 * kN];
  alignas(64) T sums[kTileRows];
  const Index cols = in.cols;

  // Four vectors at a time, of which the last may overlap those before.
  const auto exponentiate = [&](const T* packed, auto exponential) LUMAT_INLINE {
    const Index last_start = std::max<Index>(in.size() - 4 * kN, 0);
    for (Index done = 0; done < in.size(); done += 4 * kN) {
      next.fetch(done, 4 * kN);
      const Index first = std::min(done, last_start);
      const auto values = array_of<4>(
          [&](Index i) LUMAT_INLINE { return exponential(load(packed + first + i * kN)); });
      for (Index i = 0; i < 4; ++i) store(values[i], exponentials + first + i * kN);
    }
  };
  // Only with the shift is a result such as 1 or 1/2 exact, as is common in the shortest rows.
  const bool spares_moderate = kPlain && cols > kAlwaysShifted;
  if (spares_moderate && in.gap_free() && in.size() >= 4 * kN && is_moderate(in.data, in.size())) {
    exponentiate(in.data, [](Vec<T> x) LUMAT_INLINE { return math::exp_in_range(x); });
  } else {
    pack_shifted(shifted, in, spares_moderate);
    exponentiate(shifted, [](Vec<T> x) LUMAT_INLINE { return math::exp_of_nonpositive(x); });
  }
  in_groups(in.rows, [&](auto numbers) LUMAT_INLINE {
    const auto totals = row_sums(rows_of<T>({exponentials, in.rows, cols, cols}, numbers), cols);
    for (std::size_t i = 0; i < kInterleavedRows; ++i)
      sums[numbers[i]] = static_cast<T>(totals[i].sum);
  });
  fill_row(sums, in.rows, [&](auto at) LUMAT_INLINE {
    return kPlain ? Vec<T>(1) / at(sums) : math::log(at(sums));
  });
  for (Index i = 0; i < in.rows; ++i) {
    const Vec<T> of_row(sums[i]);
    const auto value = [&](auto at) LUMAT_INLINE {
      return kPlain ? at(exponentials + i * cols) * of_row : at(shifted + i * cols) - of_row;
    };
    if (cols >= kN || (out.gap_free() && (in.rows - i) * cols >= kN)) {
      fill_packed_row(out.row(i), cols, value);
    } else {
      store_first(value(PartAtStart{cols}), out.row(i), cols);
    }
  }
}

template <class T, SoftmaxForm kForm>
void softmax_narrow_rows(Out<T> out, In<T> in) {
  const Index step = std::min(kTileRows, kTileElements / in.cols & -Index{kInterleavedRows});
  for (Index i = 0; i < in.rows; i += step) {
    const Index rows = std::min(step, in.rows - i);
    const Index next = std::min(i + step, in.rows - 1);
    softmax_tile<T, kForm>(out.some_rows(i, rows), in.some_rows(i, rows),
                           {in.row(next), out.row(next)});
  }
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
