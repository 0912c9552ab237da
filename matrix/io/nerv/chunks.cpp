#include "matrix/io/nerv/chunks.h"

#include <set>

#include "matrix/io/gzip.h"
#include "matrix/io/number_text.h"
#include "matrix/io/stored.h"
#include "matrix/ops/copy.h"

namespace lumat::io {
namespace {

constexpr Index kLengthDigits = 13;
constexpr Index kHeaderBytes = kLengthDigits + 3;
// nerv's buffer for the line has 1024 bytes, among them the line feed and a zero.
constexpr Index kLongestMetadata = 1022;
constexpr int kDecimals = 8;

void skip_spaces(InputFile& file, Index end) {
  while (file.position() < end && is_space(file.peek())) file.get();
}

bool ends_line(int byte) { return byte == '\n' || byte == '\r'; }

// Without the white space at its ends.
std::string read_line(InputFile& file, const char* part) {
  skip_spaces(file, file.size());
  std::string line;
  for (int byte = file.get(); !ends_line(byte); byte = file.get()) {
    if (byte == EOF) fail("the file ends within a chunk's ", part);
    if (byte == 0) fail_in_text(file, kZeroByteInText);
    if (std::ssize(line) > kLongestMetadata) fail_in_text(file, "too long for a chunk's ", part);
    line += static_cast<char>(byte);
  }
  return std::string(trimmed(line));
}

Index read_length(InputFile& file) {
  const std::string header = read_line(file, "header");
  const std::string_view digits = trimmed(header, "[]");
  if (std::ssize(digits) != kLengthDigits || header != join("[", digits, "]") ||
      !is_digits(digits)) {
    fail_in_text(file, "expected a chunk's length as [13 digits], got ", excerpt(header));
  }
  return parse_number<Index>(digits).value_or(0);
}

// Moves past `bytes` of data if a chunk or the file's end follows them.
bool skip_data(InputFile& file, Index bytes) {
  if (bytes < 0 || !file.has(bytes)) return false;
  const Index start = file.position();
  file.seek(start + bytes);
  if (!file.has(1) || file.peek() == '[') return true;
  file.seek(start);
  return false;
}

// Editors and Windows change the ends of lines. This moves to the next chunk, and tells whether the
// data had so many `bytes` when each line ended in a line feed, after at most one space.
bool skip_reformatted_data(InputFile& file, Index bytes) {
  Index letters = 0;
  Index lines = 0;
  Index blanks = 0;
  bool is_within_line = false;
  while (file.has(1) && file.peek() != '[') {
    const int byte = file.get();
    if (!is_space(byte)) {
      letters += 1 + std::exchange(blanks, 0);
      lines += std::exchange(is_within_line, true) ? 0 : 1;
    } else if (ends_line(byte)) {
      blanks = 0;
      is_within_line = false;
    } else {
      ++blanks;
    }
  }
  const bool may_be_cut = is_within_line && blanks == 0;
  return !may_be_cut && bytes >= letters + lines && bytes <= letters + 2 * lines;
}

const std::string& string_field(const LuaTable& metadata, const std::string& name) {
  for (auto field = metadata.rbegin(); field != metadata.rend(); ++field) {
    const auto* key = std::get_if<std::string>(&field->key);
    if (key == nullptr || *key != name) continue;
    if (const auto* value = std::get_if<std::string>(&field->value)) return *value;
    break;
  }
  fail("the metadata must have a string as its ", name);
}

// The numbers of one chunk, between any white space.
struct NumberReader {
  template <class T>
  T next() {
    skip_spaces(file, end);
    word.clear();
    while (file.position() < end && !is_space(file.peek()) && word.size() < kLongestNumber) {
      word += static_cast<char>(file.get());
    }
    if (word.empty()) fail("its data ends before the matrix does");
    const std::optional<T> value = parse_number<T>(word);
    if (!value || word.size() == kLongestNumber)
      fail_in_text(file, number_fault(word, kDTypeOf<T>));
    return *value;
  }

  InputFile& file;
  Index end;
  std::string word;
};

// With nerv's eight decimals if they give the value back, and otherwise with the digits it needs.
template <class T>
void append_number(std::string& text, T value) {
  std::array<char, 32> digits{};
  if constexpr (std::is_floating_point_v<T>) {
    const auto [end, error] =
        std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed, kDecimals);
    if (error == std::errc() && parse_number<T>({digits.data(), end}) == value) {
      text.append(digits.data(), end);
      return;
    }
  }
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

void write_matrix(OutputFile& file, const Matrix& host) {
  file.write(join(host.rows(), " ", host.cols(), "\n"));
  with_element_type(host.dtype(), [&]<class T>() {
    const In<T> values = host.view();
    std::string line;
    for (Index i = 0; i < host.rows() && !host.empty(); ++i) {
      line.clear();
      for (Index j = 0; j < host.cols(); ++j) {
        append_number(line, convert_element<Widened<T>>(values.at(i, j)));
        line += ' ';
      }
      file.write(line += '\n');
    }
  });
}

}  // namespace

std::string chunk_id(const LuaTable& metadata) {
  std::string id = string_field(metadata, "id");
  string_field(metadata, "type");
  return id;
}

ChunkReader::ChunkReader(const std::string& path) : file_(open_gunzipped(path)) {
  file_.skip(kByteOrderMark);
  std::set<std::string> ids;
  for (skip_spaces(file_, file_.size()); file_.has(1); skip_spaces(file_, file_.size())) {
    const Chunk& chunk = chunks_.emplace_back(read_chunk());
    if (!ids.insert(chunk.id).second) fail("the id ", excerpt(chunk.id), " occurs twice");
  }
}

Chunk ChunkReader::read_chunk() {
  const Index length = read_length(file_);
  const std::string line = read_line(file_, "metadata");
  Chunk chunk{};
  try {
    chunk.metadata = parse_lua_table(line);
    chunk.id = chunk_id(chunk.metadata);
  } catch (const Error& error) {
    fail_in_text(file_, error.what());
  }

  chunk.start = file_.position();
  const Index bytes = length - kHeaderBytes - std::ssize(line) - 1;
  const bool is_cut = !file_.has(bytes);
  if (!skip_data(file_, bytes) && !skip_reformatted_data(file_, bytes)) {
    fail(entry_place(chunk.id), ": its header announces ", length, " bytes, but ",
         is_cut ? "the file ends before that" : "it has another length; an edit must correct that");
  }
  chunk.end = file_.position();
  return chunk;
}

Matrix ChunkReader::read_matrix(const Chunk& chunk, Index& position, DType dtype) {
  file_.seek(position);
  NumberReader numbers{file_, chunk.end};
  const Shape shape = flattened(std::array{numbers.next<Index>(), numbers.next<Index>()});
  if (shape.rows > 0 && shape.cols > (chunk.end - position) / shape.rows) {
    fail("it is too short for the ", shape, " matrix that it announces");
  }
  const Matrix parsed = with_parsed_type(dtype, [&]<class T>() {
    file_.decoded().add(shape, kDTypeOf<T>);
    Matrix matrix(shape, {kDTypeOf<T>, &Device::cpu()});
    for (T& value : std::span(matrix.data<T>(), matrix.size())) value = numbers.next<T>();
    return matrix;
  });
  skip_spaces(file_, chunk.end);
  position = file_.position();
  return ops::to(parsed, parsed.placement_as(dtype));
}

void write_chunk(OutputFile& file, std::string_view metadata, std::span<const Matrix> matrices) {
  if (std::ssize(metadata) > kLongestMetadata) {
    fail("the metadata takes ", metadata.size(), " bytes, but nerv reads ", kLongestMetadata);
  }
  std::vector<Matrix> on_host;
  for (const Matrix& matrix : matrices) on_host.push_back(ops::to_host(matrix));
  const Index first = file.position();
  file.write(join("[", std::string(kLengthDigits, '0'), "]\n", metadata, "\n"));
  for (const Matrix& matrix : on_host) write_matrix(file, matrix);
  const std::string length = to_text(file.size() - first);
  file.seek(first + 1 + kLengthDigits - std::ssize(length));
  file.write(length);
  file.seek(file.size());
}

}  // namespace lumat::io
