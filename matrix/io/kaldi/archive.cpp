#include "matrix/io/kaldi/archive.h"

#include <algorithm>

#include "matrix/io/gzip.h"
#include "matrix/io/number_text.h"
#include "matrix/ops/copy.h"

namespace lumat::io {
namespace {

constexpr std::size_t kLongestKey = 4096;
constexpr std::size_t kLongestLocation = 1 << 16;
constexpr std::string_view kStartsOfObjects[] = {kKaldiBinaryMark, "[ ", "[\n", "[\r"};
// Segment times are rounded, so Kaldi lets a range of rows end this far beyond the last.
constexpr Index kRowSlack = 3;

bool is_key_byte(unsigned char byte) { return byte > ' ' && byte != 0x7F; }

struct Span {
  Index first;
  Index count;
};

// "first:last", from 0 and with both ends, or ":" or nothing for all.
Span span_of(std::string_view text, Index size, Index slack, const char* noun) {
  text = trimmed(text);
  if (text.empty() || text == ":") return {0, size};
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) fail("a range must be first:last, got ", excerpt(text));
  const Index first = parse_number<Index>(trimmed(text.substr(0, colon))).value_or(-1);
  const Index last = parse_number<Index>(trimmed(text.substr(colon + 1))).value_or(-1);
  if (first < 0 || first > last || first >= size || last >= size + slack) {
    fail(excerpt(text), " is no range within the ", size, " ", noun, ", which count from 0");
  }
  return {first, std::min(last + 1, size) - first};
}

Matrix cut(const KaldiObject& object, std::string_view ranges) {
  const Matrix& whole = object.matrix;
  const std::size_t comma = ranges.find(',');
  const bool has_cols = comma != std::string_view::npos;
  if (object.is_vector && !has_cols) {
    const Span values = span_of(ranges, whole.cols(), kRowSlack, "values");
    return ops::clone(whole.block(0, values.first, {whole.rows(), values.count}));
  }
  const Span rows = span_of(ranges.substr(0, comma), whole.rows(), kRowSlack, "rows");
  const Span cols = span_of(has_cols ? ranges.substr(comma + 1) : "", whole.cols(), 0, "columns");
  return ops::clone(whole.block(rows.first, cols.first, {rows.count, cols.count}));
}

std::string read_rest_of_line(InputFile& file) {
  std::string line;
  for (int byte = file.get(); byte != EOF && byte != '\n' && byte != '\r'; byte = file.get()) {
    if (byte == 0) fail(kZeroByteInText);
    if (line.size() == kLongestLocation) fail("the line is too long");
    line += static_cast<char>(byte);
  }
  return line;
}

}  // namespace

KaldiReader::KaldiReader(const Specifier& table, WantedDType wanted, Device& device)
    : place_(table.place),
      file_(open_kaldi_input(table.path)),
      is_index_(table.format == Format::scp),
      wanted_(wanted),
      device_(device) {
  while (is_space(file_.peek())) file_.get();
  for (const std::string_view start : kStartsOfObjects) {
    if (!file_.skip(start)) continue;
    fail(R"(this is one object without a name, not an archive; load it with format = "kaldi")");
  }
  next_entry_ = file_.position();
}

std::optional<NamedMatrix> KaldiReader::next() {
  file_.seek(next_entry_);
  file_.forget_earlier();
  while (is_space(file_.peek())) file_.get();
  if (!file_.has(1)) return std::nullopt;
  const std::string key = read_key();
  Matrix matrix = at_place(entry_place(key), [&] {
    const Matrix read = is_index_ ? read_indexed() : read_kaldi_object(file_, wanted_).matrix;
    return ops::to(read, {read.dtype(), &device_});
  });
  next_entry_ = file_.position();
  return NamedMatrix{key, std::move(matrix)};
}

// Leaves a line end unread, since it may be all there is of an entry.
std::string KaldiReader::read_key() {
  const Index start = file_.position();
  std::string key;
  while (file_.peek() != EOF && !is_space(file_.peek())) {
    key += static_cast<char>(file_.get());
    if (is_key_byte(key.back()) && key.size() <= kLongestKey) continue;
    fail("expected the name of an entry at byte ", start, ", got ", excerpt(key),
         start == 0 && key.back() == 0 ? join("; ", kZeroByteInText) : "");
  }
  if (!file_.skip(" ")) file_.skip("\t");
  return key;
}

Matrix KaldiReader::read_indexed() {
  const std::string line = read_rest_of_line(file_);
  std::string_view text = trimmed(line);
  if (text.empty()) fail("no file follows the name");
  std::optional<std::string_view> ranges;
  if (const std::size_t open = text.rfind('['); text.ends_with(']') && open != std::string::npos) {
    ranges = text.substr(open + 1, text.size() - open - 2);
    text = trimmed(text.substr(0, open));
  }
  if (is_command(text) || text == kStandardStream) {
    fail(excerpt(text), " is a pipe, and lumat never runs one; write its output to a file first");
  }
  Location location{std::string(text), 0};
  const std::size_t colon = text.rfind(':');
  if (colon != std::string::npos && is_digits(text.substr(colon + 1))) {
    const std::optional<Index> offset = parse_number<Index>(text.substr(colon + 1));
    if (!offset) fail("the offset in ", excerpt(text), " is too large");
    location = {std::string(text.substr(0, colon)), *offset};
  }
  if (!ranges) return read_at(location).matrix;
  if (!latest_cut_ || latest_cut_->first != location) {
    latest_cut_.emplace(location, read_at(location));
  }
  return cut(latest_cut_->second, *ranges);
}

KaldiObject KaldiReader::read_at(const Location& location) {
  return at_place(location.path, [&] {
    if (!latest_file_ || latest_file_->first != location.path) {
      InputFile file(location.path);
      // It would have to be unpacked again whenever the index came back to it.
      if (file.skip(kGzipMark)) fail("an .scp cannot point into a gzipped file; gunzip it first");
      latest_file_.emplace(location.path, std::move(file));
    }
    latest_file_->second.seek(location.offset);
    latest_file_->second.skip(kByteOrderMark);
    return read_kaldi_object(latest_file_->second, wanted_);
  });
}

KaldiWriter::KaldiWriter(const std::string& path, const std::optional<std::string>& index_path,
                         KaldiStyle style)
    : path_(path), style_(style), file_(open_kaldi_output(path)) {
  if (!index_path) return;
  if (file_.is_stream() || *index_path == kStandardStream || is_command(*index_path)) {
    fail("an archive and its index must both be files, not pipes or standard output");
  }
  if (path.find_first_of("\r\n") != std::string::npos) fail("an .scp cannot hold this path");
  at_place(*index_path, [&] { index_.emplace(*index_path); });
  if (index_->path() == file_.path()) fail("opts.scp must be another file than the archive");
}

void KaldiWriter::write(const NamedMatrix& entry) {
  const std::string& key = entry.name;
  if (key.empty() || key.size() > kLongestKey ||
      !std::all_of(key.begin(), key.end(), is_key_byte)) {
    fail("a name in an archive must be one word of at most 4096 bytes, got ", excerpt(key));
  }
  const Matrix prepared =
      at_place(entry_place(key), [&] { return prepare_kaldi_object(entry.matrix, style_); });
  file_.write(key + " ");
  if (index_) index_->write(join(key, " ", path_, ":", file_.position(), "\n"));
  write_kaldi_object(file_, prepared, style_);
  if (file_.is_stream()) file_.flush();
}

void KaldiWriter::commit() {
  if (!index_) return file_.commit();
  // A full disk must show before either file is replaced.
  index_->flush();
  file_.flush();
  // If the process is killed between the two commits, no index is better than the old one.
  index_->remove_old();
  file_.commit();
  index_->commit();
}

}  // namespace lumat::io
