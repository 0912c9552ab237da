// softmax(x) = exp(x - max) / Σ exp(x - max) along each row, its logarithm and its gradient.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/softmax.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/abreast-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

constexpr Index kNarrowRow = 128;
constexpr Index kTileElements = 2048;
constexpr Index kTileRows = 256;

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

// Calls work(rows) with the numbers of kAbreast rows at a time, of which the last may repeat.
template <class Work>
HWY_INLINE void in_groups(Index count, Work work) {
  for (Index first = 0; first < count; first += kAbreast) {
    work(array_of<kAbreast>([&](Index i) { return std::min(first + i, count - 1); }));
  }
}

template <class T>
HWY_INLINE Rows<T, kAbreast> rows_of(In<T> in, std::array<Index, kAbreast> numbers) {
  return array_of<kAbreast>([&](std::size_t i) { return in.row(numbers[i]); });
}

// Stores value(at) along a row, and rubbish in up to a vector beyond it.
template <class T, class Value>
HWY_INLINE void fill_packed_row(T* out, Index count, Value value) {
  constexpr Index kN = kLanes<T>;
  if (count < kN) return store(value(PartAtStart{count}), out);
  for (Index col = 0; col < count - kN; col += kN) store(value(WholeAt{col}), out + col);
  store(value(WholeAt{count - kN}), out + count - kN);
}

// Narrow rows are packed end to end, so that the exponentials fill whole vectors.
template <class T, SoftmaxForm kForm>
void softmax_tile(Out<T> out, In<T> in, Upcoming<T> next) {
  constexpr Index kN = kLanes<T>;
  constexpr bool kPlain = kForm == SoftmaxForm::plain;
  alignas(64) T shifted[kTileElements + 4 * kN];
  alignas(64) T exponentials[kTileElements + 4 * kN];
  alignas(64) T sums[kTileRows];
  const Index cols = in.cols;

  in_groups(in.rows, [&](auto numbers) LUMAT_INLINE {
    const auto rows = rows_of(in, numbers);
    const auto peaks = row_peaks(rows, cols);
    LUMAT_UNROLL
    for (std::size_t i = 0; i < kAbreast; ++i) {
      fill_packed_row(shifted + numbers[i] * cols, cols,
                      [&](auto at) LUMAT_INLINE { return at(rows[i]) - Vec<T>(peaks[i]); });
    }
  });
  for (Index k = 0; k < 4 * kN; k += kN) store(Vec<T>(0), shifted + in.size() + k);
  for (Index first = 0; first < in.size(); first += 4 * kN) {
    next.fetch(first, 4 * kN);
    const auto values = array_of<4>([&](Index i) LUMAT_INLINE {
      return math::exp_of_nonpositive(load(shifted + first + i * kN));
    });
    for (Index i = 0; i < 4; ++i) store(values[i], exponentials + first + i * kN);
  }
  in_groups(in.rows, [&](auto numbers) LUMAT_INLINE {
    const auto totals = row_sums(rows_of<T>({exponentials, in.rows, cols, cols}, numbers), cols);
    for (std::size_t i = 0; i < kAbreast; ++i) sums[numbers[i]] = static_cast<T>(totals[i].sum);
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

// Three rows are under way at once: while one's exponentials are stored and summed, the row above
// is divided by its sum and the row below is searched for its peak. The arithmetic then hides the
// waits for memory.
template <class T>
void softmax_wide_rows(Out<T> out, In<T> in) {
  constexpr Index kN = kLanes<T>;
  const Index cols = in.cols;
  Vec<T> peak(row_peaks(Rows<T, 1>{in.data}, cols)[0]);
  Vec<T> factor_above(1);
  for (Index i = 0; i < in.rows; ++i) {
    const T* row = in.row(i);
    const T* below = in.row(std::min(i + 1, in.rows - 1));
    T* result = out.row(i);
    T* above = out.row(std::max<Index>(i - 1, 0));
    Vec<T> peak_below = load(below + cols - kN);
    const auto block = [&](Index first, Index length) LUMAT_INLINE {
      const Index end = first + length;
      Vec<T> sum(0);
      Index col = first;
      for (; col + 2 * kN <= end; col += 2 * kN) {
        __builtin_prefetch(result + col + 16 * kPerLine<T>, 1);
        __builtin_prefetch(below + col + 16 * kPerLine<T>);
        sum = sum + join_pairwise<2>(
                        [&](int k) LUMAT_INLINE {
                          const Index at = col + k * kN;
                          const Vec<T> value = math::exp_of_nonpositive(load(row + at) - peak);
                          peak_below = max_of_numbers(peak_below, load(below + at));
                          store(load(above + at) * factor_above, above + at);
                          store(value, result + at);
                          return value;
                        },
                        Plus());
      }
      for (; col < end; col += kN) {
        const Index count = std::min(kN, end - col);
        const Vec<T> value = math::exp_of_nonpositive(load_first(row + col, count) - peak);
        if (count == kN) peak_below = max_of_numbers(peak_below, load(below + col));
        store_first(load_first(above + col, count) * factor_above, above + col, count);
        store_first(value, result + col, count);
        sum = sum + select(hn::FirstN(Tag<T>(), count), value, Vec<T>(0));
      }
      return sum;
    };
    factor_above = Vec<T>(1 / sum_in_blocks<T>(cols, block).value());
    peak = hn::MaxOfLanes(Tag<T>(), peak_below.raw);
  }
  T* last = out.row(in.rows - 1);
  fill_row(last, cols, [&](auto at) LUMAT_INLINE { return at(last) * factor_above; });
}

// Writes a stretch of a row whose shift and sum are known.
template <class T, SoftmaxForm kForm>
void softmax_given(T* out, const T* row, Index count, ExpSum whole_row) {
  const Vec<T> shift(whole_row.shift);
  const double divisor = softmax_divisor(whole_row);
  const Vec<T> of_row(kForm == SoftmaxForm::plain ? 1 / divisor : std::log(divisor));
  fill_row(out, count, [&](auto at) LUMAT_INLINE {
    return kForm == SoftmaxForm::plain ? math::exp_of_nonpositive(at(row) - shift) * of_row
                                       : at(row) - shift - of_row;
  });
}

template <class T, SoftmaxForm kForm>
void softmax_run(Out<T> out, In<T> in) {
  if (in.cols <= kNarrowRow) {
    const Index step = std::min(kTileRows, kTileElements / in.cols & -Index{kAbreast});
    for (Index i = 0; i < in.rows; i += step) {
      const Index rows = std::min(step, in.rows - i);
      const Index next = std::min(i + step, in.rows - 1);
      softmax_tile<T, kForm>(out.some_rows(i, rows), in.some_rows(i, rows),
                             {in.row(next), out.row(next)});
    }
  } else if constexpr (kForm == SoftmaxForm::plain) {
    softmax_wide_rows(out, in);
  } else {
    for (Index i = 0; i < in.rows; ++i) {
      const ExpSum sum = reduce_span(reducers::LogSumExp<T>(), in.row(i), in.cols, 0);
      softmax_given<T, kForm>(out.row(i), in.row(i), in.cols, sum);
    }
  }
}

template <class T, SoftmaxForm kForm>
void softmax_in_form(const Out<T>& out, const In<T>& in) {
  // Cutting rows up costs a second exponential for each element.
  if (in.cols > kLongRow && in.rows < kRowsPerThread) {
    const Buffer<ExpSum> sums(scratch_pool(), in.rows);
    reduce_long_rows<reducers::LogSumExp<T>>(in,
                                             [&](Index i, ExpSum sum) { sums.data()[i] = sum; });
    return for_blocks(in.rows, in.cols, [&](Index i, Index col, Index, Index count) {
      softmax_given<T, kForm>(out.row(i) + col, in.row(i) + col, count, sums.data()[i]);
    });
  }
  for_runs(in.rows, kExpCost * in.cols, [=](Index first, Index end) {
    softmax_run<T, kForm>(out.some_rows(first, end - first), in.some_rows(first, end - first));
  });
}

template <class T>
void softmax(const Out<T>& out, const In<T>& in, SoftmaxForm form) {
  if (form == SoftmaxForm::plain) return softmax_in_form<T, SoftmaxForm::plain>(out, in);
  softmax_in_form<T, SoftmaxForm::logarithm>(out, in);
}

// y·(err - Σ err·y)
template <class T>
void softmax_grad(Out<T> out, In<T> errors, In<T> outputs) {
  constexpr Index kN = kLanes<T>;
  for_runs(out.rows, out.cols, [=](Index first_row, Index end_row) {
    for (Index i = first_row; i < end_row; ++i) {
      const T* err = errors.row(i);
      const T* y = outputs.row(i);
      const Total<T> dot = sum_in_blocks<T>(out.cols, [&](Index first, Index length) LUMAT_INLINE {
        Vec<T> sum = load_leftover(err + first, length, Vec<T>(0)) *
                     load_leftover(y + first, length, Vec<T>(0));
        for (Index col = first; col + kN <= first + length; col += kN) {
          sum = mul_add(load(err + col), load(y + col), sum);
        }
        return sum;
      });
      const Vec<T> expected(dot.value());
      fill_row(out.row(i), out.cols,
               [&](auto at) LUMAT_INLINE { return at(y) * (at(err) - expected); });
    }
  });
}

void install_softmax(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) {
    bind<softmax<T>>(kernels.softmax);
    bind<softmax_grad<T>>(kernels.softmax_grad);
  });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_softmax)
#endif
