#include "matrix/ops/normalize/normalize.h"

#include "kernels/common/elementwise/formula_table.h"
#include "kernels/common/reduce/summary.h"
#include "matrix/ops/create.h"
#include "matrix/ops/elementwise/elementwise.h"
#include "matrix/ops/reduce/reduce.h"

namespace lumat::ops {
namespace {

Summaries summaries(const Matrix& table, Index count) {
  return {table.view(), static_cast<double>(count)};
}

void check_columns(const Stats& stats, const Matrix& data) {
  check_real(data.dtype());
  if (stats.cols() == data.cols()) return;
  fail("the statistics are of ", stats.cols(), " columns, but the matrix is ", data.shape());
}

}  // namespace

Stats::Stats(Index cols, Device& device)
    : table_({kSummaryRows, cols}, {DType::float64, &device}) {}

Stats::Stats(Matrix table, Index count) : table_(std::move(table)), count_(count) {
  const Matrix host = to_host(table_);
  const In<double> values = host.view();
  // Infinite data leaves squares that are not finite. On a GPU its sum may be 0.
  for (Index j = 0; j < cols() && count > 0; ++j) {
    lacks_extremes_ |=
        std::isinf(values.at(kMinRow, j)) && std::isfinite(values.at(kSquaresRow, j));
  }
}

Stats::Stats(const Matrix& data) : Stats(data.cols(), data.device()) { update(data); }

void Stats::update(const Matrix& data) {
  check_columns(*this, data);
  const Index count = size_product(count_ + data.rows(), 1);
  Matrix table = to(table_, data.placement_as(DType::float64));
  if (!data.empty()) data.kernels().summarize(summaries(table, count_), data.view());
  table_ = std::move(table);
  count_ = count;
}

void Stats::merge(const Stats& other) {
  if (cols() != other.cols()) fail("column counts differ: ", cols(), " and ", other.cols());
  const Index count = size_product(count_ + other.count_, 1);
  if (other.count_ > 0 && cols() > 0) {
    const Matrix addition = to(other.table_, table_.placement());
    table_.kernels().merge_summaries(summaries(table_, count_), summaries(addition, other.count_));
  }
  lacks_extremes_ |= other.lacks_extremes_;
  count_ = count;
}

Matrix Stats::mean() const {
  if (count_ == 0) return full({1, cols()}, table_.placement(), kNaN<double>);
  const Matrix offset =
      map(nullptr, Formula::div_elem, {table_.row(kSumRow), static_cast<double>(count_)});
  return add(&offset, table_.row(kPivotRow), offset, 1, 1);
}

Matrix Stats::var(double ddof) const {
  const double degrees = degrees_of_freedom(count_, ddof);
  if (count_ == 0) return mean();
  const Matrix result = map(nullptr, Formula::square, {table_.row(kSumRow)});
  add(&result, table_.row(kSquaresRow), result, 1, -1 / static_cast<double>(count_));
  map(&result, Formula::relu, {result});
  return map(&result, Formula::div_elem, {result, degrees});
}

Matrix Stats::min() const { return extreme(kMinRow); }
Matrix Stats::max() const { return extreme(kMaxRow); }

void Stats::check_extremes_known() const {
  if (!lacks_extremes_) return;
  fail(R"(Kaldi's statistics hold no extremes, which min, max and the mode "minmax" need)");
}

Matrix Stats::extreme(Index row) const {
  check_extremes_known();
  if (count_ == 0) fail("the statistics are empty, so there is no element to choose from");
  return clone(table_.row(row));
}

Matrix normalize(Target out, const Matrix& x, const Stats& stats, NormalizeMode mode, double ddof) {
  check_columns(stats, x);
  if (mode == NormalizeMode::minmax) stats.check_extremes_known();
  const double degrees = degrees_of_freedom(stats.count(), ddof);
  return produce(out, x.shape(), x.placement(), in_place_of(x), [&](const Matrix& result) {
    if (stats.count() == 0) fail("the statistics are empty; give them data with stats:update(x)");
    const Matrix table = to(stats.table(), x.placement_as(DType::float64));
    const Matrix scaling({kScalingRows, x.cols()}, x.placement());
    x.kernels().scaling(scaling.view(), summaries(table, stats.count()), mode, degrees);
    map(&result, Formula::rescale,
        {x, scaling.row(kCentreRow), scaling.row(kGainRow), scaling.row(kOffsetRow)});
  });
}

}  // namespace lumat::ops
