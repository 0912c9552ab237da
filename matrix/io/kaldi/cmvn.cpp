#include "matrix/io/kaldi/cmvn.h"

#include "kernels/common/reduce/summary.h"
#include "matrix/io/kaldi/archive.h"
#include "matrix/ops/copy.h"
#include "matrix/ops/create.h"

namespace lumat::io {
namespace {

// A variance below this part of the mean square is what rounding leaves of a constant column.
constexpr double kRoundingError = 1e-14;

Placement doubles_on_cpu() { return {DType::float64, &Device::cpu()}; }

// Weighted frames have a count that is not whole. `rows` takes its place, with the same variance.
Summary<double> summary_of(double count, double sum, double squares, double rows) {
  const double mean = sum / count;
  const double deviations = std::fma(-sum, mean, squares);
  if (deviations <= kRoundingError * squares) return {{rows, mean, 0, 0}, mean, mean};
  return {{rows, mean, 0, deviations * (rows / count)}, -kInfinity<double>, kInfinity<double>};
}

}  // namespace

Matrix to_kaldi(const ops::Stats& stats) {
  const Matrix result = ops::full({2, stats.cols() + 1}, doubles_on_cpu(), 0);
  const Out<double> out = result.view();
  const Matrix table = ops::to_host(stats.table());
  const auto count = static_cast<double>(stats.count());
  for (Index j = 0; j < stats.cols() && count > 0; ++j) {
    const Moments moments = load_summary({table.view(), count}, j).moments.about(0);
    out.at(0, j) = moments.sum;
    out.at(1, j) = moments.squares;
  }
  out.at(0, stats.cols()) = count;
  return ops::to(result, stats.table().placement());
}

ops::Stats stats_from_kaldi(const Matrix& matrix) {
  if (matrix.rows() != 2 || matrix.cols() == 0) {
    fail("Kaldi's statistics of D columns are a 2x(D + 1) matrix, got ", matrix.shape());
  }
  const Matrix host = ops::to(matrix, doubles_on_cpu());
  const In<double> in = host.view();
  const Index cols = matrix.cols() - 1;
  const double count = in.at(0, cols);
  if (!(count >= 0 && count <= kMaxSize)) fail(count, " is no count of rows");
  if (count == 0) return {cols, matrix.device()};
  const double rows = std::max(std::round(count), 1.0);
  const Matrix table({kSummaryRows, cols}, doubles_on_cpu());
  for (Index j = 0; j < cols; ++j) {
    if (in.at(1, j) < 0) fail("the sum of squares of column ", j + 1, " is negative");
    store_summary(table.view(), j, summary_of(count, in.at(0, j), in.at(1, j), rows));
  }
  return {ops::to(table, matrix.placement_as(DType::float64)), static_cast<Index>(rows)};
}

SavedStats load_kaldi_stats(const Specifier& file) {
  if (file.format == Format::kaldi) {
    return stats_from_kaldi(load_kaldi_object(file.path, DType::float64));
  }
  KaldiReader reader(file, DType::float64, Device::cpu());
  StatsByName by_name;
  while (const std::optional<NamedMatrix> entry = reader.next()) {
    if (by_name.contains(entry->name)) fail("the name ", excerpt(entry->name), " occurs twice");
    at_place(entry_place(entry->name),
             [&] { by_name.emplace(entry->name, stats_from_kaldi(entry->matrix)); });
  }
  return by_name;
}

void save_kaldi_stats(const Specifier& archive, const SavedStats& saved) {
  const auto* by_name = std::get_if<StatsByName>(&saved);
  if (by_name == nullptr) {
    fail("an archive needs a table from name to statistics; for one alone, give ",
         R"(stats:to_kaldi() to lumat.save with format = "kaldi")");
  }
  // All are converted first, since running out of memory must find nothing written.
  std::vector<NamedMatrix> entries;
  for (const auto& [name, stats] : *by_name)
    entries.push_back({name, ops::to_host(to_kaldi(stats))});
  KaldiWriter writer(archive.path, archive.index_path, {archive.is_text.value_or(false)});
  for (const NamedMatrix& entry : entries) writer.write(entry);
  writer.commit();
}

}  // namespace lumat::io
