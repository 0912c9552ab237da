#include "matrix/ops/rearrange/indices.h"

#include <algorithm>
#include <numeric>

#include "kernels/common/elementwise/formula_table.h"
#include "matrix/ops/create.h"
#include "matrix/ops/elementwise/elementwise.h"
#include "matrix/ops/rearrange/order.h"

namespace lumat::ops {
namespace {

template <class T>
void check_range(const T* indices, Index count, Index limit) {
  const T* bad = std::find_if(indices, indices + count, [limit](T index) {
    const bool is_whole = std::is_integral_v<T> || is_int(index);
    return !(is_whole && index >= 1 && static_cast<Index>(index) <= limit);
  });
  if (bad == indices + count) return;
  const auto value = static_cast<double>(*bad);
  const std::string culprit = join("index ", value, " at position ", bad - indices + 1);
  if (value != std::trunc(value)) fail(culprit, " is not a whole number");
  fail(culprit, " is outside 1 to ", limit, " (indices and labels count from 1)");
}

Matrix checked_on_host(const Matrix& idx, Index limit) {
  const Matrix row = without_gaps(idx).reshaped({1, idx.size()});
  with_element_type(row.dtype(), [&]<class T>() {
    if constexpr (!is_compact(kDTypeOf<T>)) check_range(row.data<T>(), row.size(), limit);
  });
  return to(row, row.placement_as(DType::int64));
}

// Indices on a GPU are fetched only to say which one is wrong.
Matrix checked_on_gpu(const Matrix& idx, Index limit) {
  Matrix ints({1, idx.size()}, idx.placement_as(DType::int64));
  bool all_valid = true;
  if (!idx.empty()) idx.kernels().convert_indices(all_valid, ints.view(), idx.view(), limit);
  if (!all_valid) checked_on_host(to_host(idx), limit);
  return ints;
}

// The rows, from 1, in the order of their groups, and where each group starts in that list.
struct Grouping {
  Matrix order;
  Matrix starts;
};

Grouping group_by_sorting(const Matrix& group_of_row, Index groups) {
  const Placement doubles = group_of_row.placement_as(DType::float64);
  const Sorted sorted = rowsort(to(group_of_row, doubles), Order::ascending);
  return {sorted.indices, search_unchecked(nullptr, sorted.values,
                                           arange(1, static_cast<double>(groups + 1), doubles))};
}

// For the CPU, where it takes a fraction of a sort's time.
Grouping group_by_counting(const Matrix& group_of_row, Index groups) {
  Grouping grouping{Matrix(group_of_row.shape(), group_of_row.placement()),
                    full({1, groups + 1}, group_of_row.placement(), 0)};
  const std::span group_of(group_of_row.data<Index>(), group_of_row.size());
  Index* order = grouping.order.data<Index>();
  Index* starts = grouping.starts.data<Index>();
  starts[0] = 1;
  for (const Index group : group_of) ++starts[group - 1];
  // Each entry is now the end of its group, and moves down to the start as the group is filled.
  std::partial_sum(starts, starts + groups + 1, starts);
  for (Index row = std::ssize(group_of); row > 0; --row)
    order[--starts[group_of[row - 1] - 1] - 1] = row;
  return grouping;
}

}  // namespace

Matrix index_for_each_row(const Matrix& a, const Matrix& idx, Index limit) {
  if (idx.size() != a.rows()) {
    fail("needs one index for each row of the ", a.shape(), " matrix, got ", idx.size());
  }
  return checked_indices(idx, limit, a.device());
}

Matrix checked_indices(const Matrix& idx, Index limit, Device& device) {
  if (is_compact(idx.dtype())) check_real(idx.dtype());
  if (idx.rows() > 1 && idx.cols() > 1)
    fail("indices must be a row or a column, got ", idx.shape());
  if (!idx.device().is_cpu() && &idx.device() != &device) {
    fail("indices are on ", idx.device().name(), ", but the operation runs on ", device.name());
  }
  if (!idx.device().is_cpu()) return checked_on_gpu(idx, limit);
  return to(checked_on_host(idx, limit), {DType::int64, &device});
}

Matrix take_rows(Target out, const Matrix& a, const Matrix& idx) {
  const Matrix rows = checked_indices(idx, a.rows(), a.device());
  const Placement placement =
      is_compact(a.dtype()) ? a.placement_as(DType::float32) : a.placement();
  return produce(out, {rows.size(), a.cols()}, placement, reading(a, &rows),
                 [&](const Matrix& result) {
                   a.kernels().take_rows(result.view(), a.view(), rows.data<Index>());
                 });
}

Matrix take_cols(Target out, const Matrix& a, const Matrix& idx) {
  const Matrix cols = checked_indices(idx, a.cols(), a.device());
  return produce(out, {a.rows(), cols.size()}, a.placement(), reading(a, &cols),
                 [&](const Matrix& result) {
                   a.kernels().take_cols(result.view(), a.view(), cols.data<Index>());
                 });
}

Matrix pick(Target out, const Matrix& a, const Matrix& idx) {
  const Matrix cols = index_for_each_row(a, idx, a.cols());
  return produce(out, {a.rows(), 1}, a.placement(), reading(a, &cols), [&](const Matrix& result) {
    a.kernels().pick(result.view(), a.view(), cols.data<Index>());
  });
}

// Neither method uses atomic additions, so the order of each sum is fixed.
Matrix sum_rows_by(Target out, const Matrix& a, const Matrix& idx, Index groups) {
  constexpr Index kMostNarrowCols = 4;
  check_real(a.dtype());
  const Matrix group_of_row = index_for_each_row(a, idx, groups);
  return produce(out, {groups, a.cols()}, a.placement(), reading(a), [&](const Matrix& result) {
    if (a.empty()) return fill(result, 0);
    if (a.device().is_cpu() && a.cols() <= kMostNarrowCols && groups <= a.rows() / a.cols())
      return a.kernels().sum_narrow_groups(result.view(), a.view(), group_of_row.data<Index>());
    const auto [order, starts] = a.device().is_cpu() ? group_by_counting(group_of_row, groups)
                                                     : group_by_sorting(group_of_row, groups);
    a.kernels().sum_groups(result.view(), a.view(), order.data<Index>(), starts.data<Index>());
  });
}

void put_rows(const Matrix& into, const Matrix& from, const Matrix& rows) {
  check_real(from.dtype());
  is_compact(into.dtype()) ? check_same_device(into, from) : check_same_placement(into, from);
  if (from.shape() != Shape{rows.size(), into.cols()})
    fail("cannot put ", from.shape(), " into ", rows.size(), " rows of ", into.shape());
  if (from.empty()) return;
  const Matrix source = into.may_overlap(from) ? clone(from) : from;
  from.kernels().put_rows[static_cast<int>(into.dtype())](into.view(), source.view(),
                                                          rows.data<Index>());
}

Matrix onehot(const Matrix& idx, Index classes, Placement placement) {
  const Matrix labels = checked_indices(idx, classes, *placement.device);
  // Floats tell whole numbers apart only up to 2^24.
  const bool floats_suffice = placement.dtype == DType::float32 &&
                              classes <= Index{1} << traits(DType::float32).significant_bits;
  const Placement exact{floats_suffice ? DType::float32 : DType::float64, placement.device};
  const Matrix flags({labels.size(), classes}, exact);
  if (!flags.empty()) {
    map(&flags, Formula::eq,
        {to(labels, exact).reshaped({labels.size(), 1}),
         arange(1, static_cast<double>(classes), exact)});
  }
  return to(flags, placement);
}

}  // namespace lumat::ops
