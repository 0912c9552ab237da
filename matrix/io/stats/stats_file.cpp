#include "matrix/io/stats/stats_file.h"

#include "kernels/common/reduce/summary.h"
#include "matrix/io/kaldi/cmvn.h"
#include "matrix/io/safetensors/safetensors.h"
#include "matrix/ops/create.h"

namespace lumat::io {
namespace {

constexpr const char* kFormat = "lumat.stats";
constexpr const char* kVersion = "1";
constexpr std::string_view kCountName = "count";
constexpr std::array<std::string_view, kSummaryRows> kRowNames{"pivot", "sum", "squares", "min",
                                                               "max"};

using Entries = std::map<std::string, Matrix>;

// Takes the entry out, so that what remains at the end is surplus.
Matrix take(Entries& entries, const std::string& name, DType dtype, std::optional<Index> cols) {
  const auto node = entries.extract(name);
  if (node.empty()) fail("the entry ", excerpt(name), " is missing");
  const Matrix& matrix = node.mapped();
  const Shape shape{1, cols.value_or(matrix.cols())};
  if (matrix.dtype() != dtype || matrix.shape() != shape) {
    fail("the entry ", excerpt(name), " must be ", shape, " ", dtype, ", but is ", matrix.shape(),
         " ", matrix.dtype());
  }
  return matrix;
}

ops::Stats take_stats(Entries& entries, const std::string& prefix) {
  const Index count = *take(entries, join(prefix, kCountName), DType::int64, 1).data<Index>();
  if (count < 0 || count > kMaxSize) fail(count, " is no count of rows");
  const Matrix pivot = take(entries, join(prefix, kRowNames[kPivotRow]), DType::float64, {});
  const Matrix table({kSummaryRows, pivot.cols()}, pivot.placement());
  ops::copy(table.row(kPivotRow), pivot);
  for (Index row = kPivotRow + 1; row < kSummaryRows; ++row) {
    ops::copy(table.row(row),
              take(entries, join(prefix, kRowNames[row]), DType::float64, pivot.cols()));
  }
  const In<double> values = table.view();
  for (Index j = 0; j < values.cols; ++j) {
    if (values.at(kMinRow, j) > values.at(kMaxRow, j)) {
      fail("the minimum of column ", j + 1, " is above its maximum");
    }
  }
  return {table, count};
}

void add_stats(Tensors& tensors, Dimensions& dimensions, const std::string& prefix,
               const ops::Stats& stats) {
  const Matrix count = ops::full({1, 1}, {DType::int64, &Device::cpu()}, double(stats.count()));
  tensors.entries.push_back({join(prefix, kCountName), count});
  dimensions[tensors.entries.back().name] = {};
  const Matrix table =
      stats.count() > 0 ? ops::to_host(stats.table())
                        : ops::full(stats.table().shape(), count.placement_as(DType::float64), 0);
  for (Index row = 0; row < kSummaryRows; ++row) {
    tensors.entries.push_back({join(prefix, kRowNames[row]), table.row(row)});
    dimensions[tensors.entries.back().name] = {stats.cols()};
  }
}

SavedStats load_own_stats(const std::string& path) {
  const std::unique_ptr<TensorFile> file = open_safetensors(path);
  Metadata metadata = file->metadata();
  if (metadata["format"] != kFormat) fail("not a file of lumat's statistics");
  if (metadata["version"] != kVersion) {
    fail("the statistics are of version ", excerpt(metadata["version"]),
         ", but this lumat reads version ", kVersion);
  }
  Entries entries;
  for (const std::string& name : file->names()) {
    entries.emplace(name, std::get<Matrix>(file->read(name, {})));
  }

  SavedStats saved = StatsByName();
  if (entries.contains(std::string(kCountName))) {
    saved = take_stats(entries, "");
  } else {
    const std::string suffix = join(".", kCountName);
    for (const std::string& entry : file->names()) {
      if (!entry.ends_with(suffix)) continue;
      const std::string name = entry.substr(0, entry.size() - suffix.size());
      std::get<StatsByName>(saved).emplace(name, take_stats(entries, name + "."));
    }
  }
  if (!entries.empty()) fail("the entry ", excerpt(entries.begin()->first), " is surplus");
  return saved;
}

void save_own_stats(const std::string& path, const SavedStats& saved) {
  Tensors tensors{{}, {{"format", kFormat}, {"version", kVersion}}};
  Dimensions dimensions;
  if (const auto* single = std::get_if<ops::Stats>(&saved)) {
    add_stats(tensors, dimensions, "", *single);
  } else {
    for (const auto& [name, stats] : std::get<StatsByName>(saved)) {
      add_stats(tensors, dimensions, name + ".", stats);
    }
  }
  save_safetensors(path, tensors, dimensions);
}

// Nothing for a file that is not Kaldi's. lumat's own may have any name, also that of an archive.
std::optional<Format> kaldi_format_of(const std::string& path) {
  if (starts_as_safetensors(path)) return std::nullopt;
  if (format_by_content(path) == Format::kaldi) return Format::kaldi;
  const std::optional<Format> format = format_by_name(path);
  if (!format || !is_kaldi(*format)) return std::nullopt;
  return format == Format::scp ? Format::scp : Format::ark;
}

}  // namespace

SavedStats load_stats(const std::string& name) {
  std::optional<Format> format;
  if (!names_kaldi_table(name)) {
    format = at_place(name, [&] { return kaldi_format_of(name); });
    if (!format) return at_place(name, [&] { return load_own_stats(name); });
  }
  const Specifier file = parse_specifier(name, format, Access::load);
  return at_place(file.place, [&] { return load_kaldi_stats(file); });
}

void save_stats(const std::string& name, const SavedStats& saved) {
  if (!names_kaldi_table(name)) return at_place(name, [&] { save_own_stats(name, saved); });
  const Specifier file = parse_specifier(name, std::nullopt, Access::save);
  at_place(file.place, [&] { save_kaldi_stats(file, saved); });
}

}  // namespace lumat::io
