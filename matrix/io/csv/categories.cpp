#include "matrix/io/csv/categories.h"

#include "matrix/io/csv/columns.h"
#include "matrix/io/csv/rows.h"

namespace lumat::io {
namespace {

struct Tally {
  Index numbers = 0;
  Index texts = 0;
  std::string first_text;
  bool has_other_text = false;

  void add(std::string_view cell) {
    const CellKind kind = kind_of(cell);
    if (kind == CellKind::missing) return;
    // Such as $5, 12% and (0.5) are badly written numbers, and no labels.
    const std::string_view amount = trimmed(cell, "$€£¥%()−- ");
    if (kind != CellKind::text || value_of(amount) || has_grouped_digits(amount)) {
      ++numbers;
    } else if (texts++ == 0) {
      first_text = cell;
    } else if (cell != first_text) {
      has_other_text = true;
    }
  }

  // Among numbers, rare text or a single word is more likely a slip or a missing marker. Reading
  // then refuses it, where numbering the column would quietly spoil its values.
  bool is_text_column() const {
    return texts > 0 && (numbers == 0 || (has_other_text && 10 * texts >= numbers + texts));
  }
};

}  // namespace

Categories find_text_columns(InputFile& file, const CsvOptions& options) {
  TextWindow window(file);
  const CsvLayout layout = find_layout(window, options);
  const MissingMarkers markers(options.missing);
  std::vector<Tally> tallies(layout.width);
  Rows rows(window, layout, options, false);
  while (rows.count() != options.max_rows && rows.has_line()) {
    if (!rows.take_record()) continue;
    for (Index j = 0; j < std::min(layout.width, rows.record().count()); ++j) {
      if (layout.is_loaded(j) && !markers.match(rows.cell(j))) tallies[j].add(rows.cell(j));
    }
  }
  Categories found;
  for (Index j = 0; j < layout.width; ++j) {
    if (tallies[j].is_text_column()) found[j + 1 - layout.first_column] = {};
  }
  return found;
}

TextColumn::TextColumn(Column key, const std::vector<std::string>& known)
    : key_(std::move(key)), values_(known) {
  for (Index k = 0; k < std::ssize(known); ++k) numbers_.emplace(known[k], k + 1);
}

Index TextColumn::number_of(const std::string& value) {
  const auto [entry, is_new] = numbers_.try_emplace(value, std::ssize(values_) + 1);
  if (is_new) values_.push_back(value);
  return entry->second;
}

TextColumns::TextColumns(const Categories& known, const CsvLayout& layout) {
  if (known.empty()) return;
  const NameIndex index(layout.names.value_or(std::vector<std::string>()));
  for (const auto& [key, values] : known) {
    const auto* name = std::get_if<std::string>(&key);
    const Index j =
        name != nullptr ? index.find(*name) : layout.first_column + std::get<Index>(key) - 1;
    if (j < 0 || j >= layout.width || !layout.is_loaded(j)) continue;
    const std::string own_name = layout.names ? (*layout.names)[j] : "";
    const bool is_named = !own_name.empty() && index.find(own_name) == j;
    const Column own_key = is_named ? Column(own_name) : Column(j + 1 - layout.first_column);
    if (!by_position_.try_emplace(j, own_key, values).second) {
      fail("opts.categories has two entries for column ", j + 1 - layout.first_column);
    }
  }
}

Categories TextColumns::categories() const {
  Categories all;
  for (const auto& [position, column] : by_position_) all[column.key_] = column.values_;
  return all;
}

}  // namespace lumat::io
