#include "matrix/io/csv/records.h"

#include <algorithm>

namespace lumat::io {
namespace {

constexpr char kNoQuote = '\0';

struct Progress {
  Record& record;
  bool drops_empty_cells;
  bool complete = false;
};

// An empty cell without quotes comes as null.
void on_cell(void* bytes, std::size_t length, void* data) {
  auto& progress = *static_cast<Progress*>(data);
  if (bytes == nullptr && progress.drops_empty_cells) return;
  progress.record.cells.emplace_back(trimmed({static_cast<const char*>(bytes), length}, " \t"));
}

void on_record_end(int /*terminator*/, void* data) {
  static_cast<Progress*>(data)->complete = true;
}

}  // namespace

std::string_view Cursor::take_line() {
  const std::string_view text(rest.begin(), std::find_if(rest.begin(), rest.end(), is_line_end));
  skip_line(text.size());
  return text;
}

Index Record::filled() const {
  Index length = count();
  while (length > 0 && cells[length - 1].empty()) --length;
  return length;
}

Splitter::Splitter(char delimiter) : delimiter_(delimiter) {
  csv_init(&parser_, CSV_STRICT | CSV_REPALL_NL | CSV_EMPTY_IS_NULL);
  csv_set_delim(&parser_, delimiter);
  csv_set_blk_size(&parser_, 1 << 16);
}

void Splitter::split(Cursor start, Record& record) {
  record.start = start;
  record.has_open_quote = false;
  // Where quotes do not enclose whole cells, as in 5" pipe, they are ordinary letters.
  if (!try_split(record, '"')) try_split(record, kNoQuote);
}

bool Splitter::try_split(Record& record, char quote) {
  csv_set_quote(&parser_, quote);
  record.cells.clear();
  record.end = record.start;
  Progress progress{record, delimiter_ == kBlanks};
  bool well_formed = true;
  while (well_formed && !progress.complete && !record.end.at_end()) {
    line_ = record.end.take_line();
    line_ += '\n';
    if (delimiter_ == kBlanks) std::replace(line_.begin(), line_.end(), '\t', ' ');
    well_formed = csv_parse(&parser_, line_.data(), line_.size(), on_cell, on_record_end,
                            &progress) == line_.size();
  }
  if (progress.complete) return true;
  if (csv_error(&parser_) == CSV_ENOMEM) throw OutOfMemory("out of memory");
  record.has_open_quote = record.has_open_quote || well_formed;
  csv_fini(&parser_, nullptr, nullptr, nullptr);
  return false;
}

}  // namespace lumat::io
