// softmax(x) = exp(x - max) / Σ exp(x - max) along each row, its logarithm and its gradient.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/softmax.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/row-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

constexpr Index kNarrowRow = 128;
constexpr Index kTileElements = 2048;
constexpr Index kTileRows = 256;

// Narrow rows are packed end to end, so that the exponentials fill whole vectors.
template <class T, SoftmaxForm kForm>
void softmax_tile(Out<T> out, In<T> in) {
  constexpr Index kN = kLanes<T>;
  constexpr bool kPlain = kForm == SoftmaxForm::plain;
  alignas(64) T shifted[kTileElements + kN];
  alignas(64) T exponentials[kTileElements + kN];
  alignas(64) T sums[kTileRows] = {};
  const Index cols = in.cols;

  for (Index i = 0; i < in.rows; ++i) {
    const T* row = in.row(i);
    const Vec<T> peak = row_peak(row, cols);
    if (cols < kN) {
      store(load_first(row, cols) - peak, shifted + i * cols);
    } else {
      fill_row(shifted + i * cols, cols, [&](auto at) LUMAT_INLINE { return at(row) - peak; });
    }
  }
  store(Vec<T>(0), shifted + in.size());
  for (Index k = 0; k < in.size(); k += kN) {
    store(math::exp_of_nonpositive(load(shifted + k)), exponentials + k);
  }
  for (Index i = 0; i < in.rows; ++i) {
    sums[i] = static_cast<T>(row_sum(exponentials + i * cols, cols).sum);
  }
  fill_row(sums, in.rows, [&](auto at) LUMAT_INLINE {
    return kPlain ? Vec<T>(1) / at(sums) : math::log(at(sums));
  });
  for (Index i = 0; i < in.rows; ++i) {
    const Vec<T> of_row(sums[i]);
    fill_row(out.row(i), cols, [&](auto at) LUMAT_INLINE {
      return kPlain ? at(exponentials + i * cols) * of_row : at(shifted + i * cols) - of_row;
    });
  }
}

// Stores exp(x - peak) and returns the sum. The arithmetic leaves the memory bus idle, so this is
// the time to fetch the next row.
template <class T>
HWY_INLINE double store_exponentials(T* out, const T* row, Index cols, Vec<T> peak, const T* next) {
  constexpr Index kN = kLanes<T>;
  constexpr Index kPerLine = 64 / sizeof(T);
  const auto block = [&](Index first, Index length) LUMAT_INLINE {
    const auto store_one = [&](Index col) LUMAT_INLINE {
      const Vec<T> value = math::exp_of_nonpositive(load(row + col) - peak);
      store(value, out + col);
      return value;
    };
    const Index end = first + length;
    Vec<T> sum(0);
    Index col = first;
    for (; col + 4 * kN <= end; col += 4 * kN) {
      for (Index k = 0; k < 4 * kN; k += kPerLine) __builtin_prefetch(next + col + k, 0, 2);
      sum = sum +
            join_pairwise<4>([&](int i) LUMAT_INLINE { return store_one(col + i * kN); }, Plus());
    }
    for (; col + kN <= end; col += kN) sum = sum + store_one(col);
    if (col == end) return sum;
    const Vec<T> value = math::exp_of_nonpositive(load_first(row + col, end - col) - peak);
    store_first(value, out + col, end - col);
    return sum + select(hn::FirstN(Tag<T>(), end - col), value, Vec<T>(0));
  };
  return sum_in_blocks<T>(cols, block).value();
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
void softmax_row(T* out, const T* row, Index cols, const T* next) {
  if constexpr (kForm == SoftmaxForm::plain) {
    const Vec<T> factor(1 / store_exponentials(out, row, cols, row_peak(row, cols), next));
    fill_row(out, cols, [&](auto at) LUMAT_INLINE { return at(out) * factor; });
  } else {
    softmax_given<T, kForm>(out, row, cols, reduce_span(reducers::LogSumExp<T>(), row, cols, 0));
  }
}

template <class T, SoftmaxForm kForm>
void softmax_in_form(Out<T> out, In<T> in) {
  if (in.cols > kLongRow) {
    const Buffer<ExpSum> sums(scratch_pool(), in.rows);
    reduce_long_rows<reducers::LogSumExp<T>>(in,
                                             [&](Index i, ExpSum sum) { sums.data()[i] = sum; });
    return for_blocks(in.rows, in.cols, [&](Index i, Index col, Index, Index count) {
      softmax_given<T, kForm>(out.row(i) + col, in.row(i) + col, count, sums.data()[i]);
    });
  }
  for_runs(in.rows, kExpCost * in.cols, [=](Index first, Index end) {
    if (in.cols > kNarrowRow) {
      for (Index i = first; i < end; ++i) {
        softmax_row<T, kForm>(out.row(i), in.row(i), in.cols, in.row(std::min(i + 1, end - 1)));
      }
      return;
    }
    const Index tile_rows = std::min(kTileRows, kTileElements / in.cols);
    for (Index i = first; i < end; i += tile_rows) {
      const Index rows = std::min(tile_rows, end - i);
      softmax_tile<T, kForm>(out.some_rows(i, rows), in.some_rows(i, rows));
    }
  });
}

template <class T>
void softmax(Out<T> out, In<T> in, SoftmaxForm form) {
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
