// softmax(x) = exp(x - max) / Σ exp(x - max) along each row, its logarithm and its gradient.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/normalize/softmax.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/normalize/narrow_softmax-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

// Three rows are under way at once: while the exponentials of row i are stored and summed, the row
// above is multiplied by its factor, and watch(x) sees the row below. The arithmetic then hides the
// latency of memory. Returns the factor of row i.
template <class T, class Exponential, class Watch>
HWY_INLINE Vec<T> exponentiate_row(Out<T> out, In<T> in, Index i, Vec<T> factor_above,
                                   Exponential exponential, Watch watch) {
  constexpr Index kN = kLanes<T>;
  const T* row = in.row(i);
  const T* below = in.row(std::min(i + 1, in.rows - 1));
  T* result = out.row(i);
  T* above = out.row(std::max<Index>(i - 1, 0));
  watch(load(below + in.cols - kN));
  const auto step = [&](Index col) LUMAT_INLINE {
    const Vec<T> value = exponential(load(row + col));
    watch(load(below + col));
    store(load(above + col) * factor_above, above + col);
    store(value, result + col);
    return value;
  };
  const auto block = [&](Index first, Index length) LUMAT_INLINE {
    const Index end = first + length;
    Vec<T> sum(0);
    Index col = first;
    for (; col + 2 * kN <= end; col += 2 * kN) {
      __builtin_prefetch(result + col + 16 * kPerLine<T>, 1);
      __builtin_prefetch(below + col + 16 * kPerLine<T>);
      const Vec<T> left = step(col);
      sum = sum + (left + step(col + kN));
    }
    for (; col < end; col += kN) {
      const Index count = std::min(kN, end - col);
      const Vec<T> value = exponential(load_first(row + col, count));
      if (count == kN) watch(load(below + col));
      store_first(load_first(above + col, count) * factor_above, above + col, count);
      store_first(value, result + col, count);
      sum = sum + select(hn::FirstN(Tag<T>(), count), value, Vec<T>(0));
    }
    return sum;
  };
  return Vec<T>(1 / sum_in_blocks<T>(in.cols, block).value());
}

// Runs of moderate rows, which watch the next row's magnitude, alternate with runs of other rows,
// which watch its maximum.
template <class T>
void softmax_wide_rows(Out<T> out, In<T> in) {
  Vec<T> factor(1);
  for (Index i = 0; i < in.rows;) {
    for (bool moderate = is_moderate(in.row(i), in.cols); moderate && i < in.rows; ++i) {
      Vec<T> magnitude(0);
      factor = exponentiate_row(
          out, in, i, factor, [](Vec<T> x) LUMAT_INLINE { return math::exp_in_range(x); },
          [&](Vec<T> x) LUMAT_INLINE { magnitude = larger_magnitude(magnitude, x); });
      moderate = is_moderate(magnitude);
    }
    if (i == in.rows) break;
    Vec<T> peak(row_peaks(Rows<T, 1>{in.row(i)}, in.cols)[0]);
    do {
      Vec<T> peak_below(-kInfinity<T>);
      factor = exponentiate_row(
          out, in, i, factor,
          [&](Vec<T> x) LUMAT_INLINE { return math::exp_of_nonpositive(x - peak); },
          [&](Vec<T> x) LUMAT_INLINE { peak_below = max_of_numbers(peak_below, x); });
      peak = hn::MaxOfLanes(Tag<T>(), peak_below.raw);
    } while (++i < in.rows && !is_moderate(in.row(i), in.cols));
  }
  T* last = out.row(in.rows - 1);
  fill_row(last, in.cols, [&](auto at) LUMAT_INLINE { return at(last) * factor; });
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
    softmax_narrow_rows<T, kForm>(out, in);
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

// y·(grad - Σ grad·y)
template <class T>
void softmax_grad(Out<T> out, In<T> errors, In<T> outputs) {
  constexpr Index kN = kLanes<T>;
  for_runs(out.rows, out.cols, [=](Index first_row, Index end_row) {
    for (Index i = first_row; i < end_row; ++i) {
      const T* grad = errors.row(i);
      const T* y = outputs.row(i);
      const Total<T> dot = sum_in_blocks<T>(out.cols, [&](Index first, Index length) LUMAT_INLINE {
        Vec<T> sum = load_leftover(grad + first, length, Vec<T>(0)) *
                     load_leftover(y + first, length, Vec<T>(0));
        for (Index col = first; col + kN <= first + length; col += kN) {
          sum = mul_add(load(grad + col), load(y + col), sum);
        }
        return sum;
      });
      const Vec<T> expected(dot.value());
      fill_row(out.row(i), out.cols,
               [&](auto at) LUMAT_INLINE { return at(y) * (at(grad) - expected); });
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
