#include "matrix/io/kaldi/object.h"

#include <limits>

#include "matrix/io/gzip.h"
#include "matrix/io/number_text.h"
#include "matrix/io/stored.h"
#include "matrix/ops/copy.h"

namespace lumat::io {
namespace {

// In binary files, a byte that gives its size comes before each integer.
constexpr char kInt32Mark = 4;

Placement on_cpu(DType dtype) { return {dtype, &Device::cpu()}; }

Index read_int(InputFile& file, const char* part) {
  if (file.read_value<char>(part) != kInt32Mark) fail("expected a 32-bit integer in the ", part);
  return file.read_value<std::int32_t>(part);
}

void write_int(OutputFile& file, Index value) {
  file.write_value(kInt32Mark);
  file.write_value(static_cast<std::int32_t>(value));
}

Matrix read_integers(InputFile& file) {
  const Shape shape = flattened(std::array{read_int(file, "header")});
  Matrix row = matrix_for(file, shape, {Kind::signed_int, 1 + sizeof(std::int32_t)}, DType::int64);
  for (Index j = 0; j < shape.cols; ++j) row.data<Index>()[j] = read_int(file, "data");
  return row;
}

// A compressed value is a code for one of evenly spaced points from min to min + range.
struct CompressedHeader {
  float min;
  float range;
  std::int32_t rows;
  std::int32_t cols;

  Shape shape() const { return flattened(std::array<Index, 2>{rows, cols}); }
};

// "CM2" and "CM3".
Matrix read_evenly_coded(InputFile& file, int code_bytes) {
  const auto header = file.read_value<CompressedHeader>("header");
  Matrix matrix =
      read_matrix(file, header.shape(), {Kind::unsigned_int, code_bytes}, DType::float32);
  const auto step = static_cast<float>(header.range * (code_bytes == 1 ? 1.0 / 255 : 1.0 / 65535));
  for (float& value : std::span(matrix.data<float>(), matrix.size())) {
    value = header.min + value * step;
  }
  return matrix;
}

// "CM": each column has the codes of its quartiles, and a byte gives a point between two of them.
Matrix read_quartile_coded(InputFile& file) {
  const auto header = file.read_value<CompressedHeader>("header");
  const Shape shape = header.shape();
  const Matrix quartiles =
      read_matrix(file, {shape.cols, 4}, {Kind::unsigned_int, 2}, DType::float32);
  Matrix matrix = matrix_for(file, shape, {Kind::unsigned_int, 1}, DType::float32);
  const Out<float> out = matrix.view();
  for (Index j = 0; j < shape.cols; ++j) {
    const auto quartile = [&](int which) {
      return header.min + header.range * (1.0F / 65535) * quartiles.data<float>()[4 * j + which];
    };
    const std::array<float, 4> points{quartile(0), quartile(1), quartile(2), quartile(3)};
    constexpr std::array kCodes{0, 64, 192, 255};
    const std::string codes = file.read_text(shape.rows, "data");
    for (Index i = 0; i < shape.rows; ++i) {
      const int code = static_cast<std::uint8_t>(codes[i]);
      const int below = code <= kCodes[1] ? 0 : (code <= kCodes[2] ? 1 : 2);
      const float way = float(code - kCodes[below]) / float(kCodes[below + 1] - kCodes[below]);
      out.at(i, j) = points[below] + (points[below + 1] - points[below]) * way;
    }
  }
  return matrix;
}

KaldiObject read_binary(InputFile& file, WantedDType wanted) {
  const auto as_wanted = [&](const Matrix& matrix) {
    return file.decoded().converted(matrix, wanted);
  };
  if (file.peek() == kInt32Mark) return {as_wanted(read_integers(file)), true};
  std::string type = file.read_text(3, "header");
  if (type.back() != ' ') type += file.read_value<char>("header");
  if (type == "CM ") return {as_wanted(read_quartile_coded(file)), false};
  if (type == "CM2 ") return {as_wanted(read_evenly_coded(file, 2)), false};
  if (type == "CM3 ") return {as_wanted(read_evenly_coded(file, 1)), false};
  const bool is_vector = type == "FV " || type == "DV ";
  if (!is_vector && type != "FM " && type != "DM ") {
    fail("the object starts with ", excerpt(type), ", and is no matrix, vector or alignment");
  }
  const Index rows = is_vector ? 1 : read_int(file, "header");
  const Shape shape = flattened(std::array{rows, read_int(file, "header")});
  return {read_matrix(file, shape, {Kind::real, type[0] == 'F' ? 4 : 8}, wanted), is_vector};
}

// Reads to the closing bracket or, for an alignment, which has none, to the end of the line.
template <class T>
KaldiObject read_text(InputFile& file, bool bracketed) {
  std::vector<T> values;
  Shape shape{0, 0};
  bool is_vector = true;
  std::string word;
  for (bool done = false; !done;) {
    const int byte = file.get();
    if (byte == 0) fail_in_text(file, kZeroByteInText);
    if (byte == EOF && bracketed) fail("the file ends before the closing ]");
    const bool ends_row = byte == '\n' || byte == '\r' || (bracketed && byte == ';');
    done = bracketed ? byte == ']' : ends_row || byte == EOF;
    if (!done && !ends_row && !is_space(byte) && word.size() < kLongestNumber) {
      word += static_cast<char>(byte);
      continue;
    }
    if (word.size() == kLongestNumber) fail_in_text(file, excerpt(word), " is not a number");
    if (!word.empty()) {
      const std::optional<T> value = parse_number<T>(word);
      if (!value) fail_in_text(file, number_fault(word, kDTypeOf<T>));
      file.decoded().add({1, 1}, kDTypeOf<T>);
      values.push_back(*value);
      word.clear();
    }
    if (ends_row && bracketed) is_vector = false;
    const Index count = std::ssize(values) - shape.rows * shape.cols;
    if (count == 0 || !(ends_row || done)) continue;
    if (shape.rows > 0 && count != shape.cols) {
      fail_in_text(file, "the row has ", count, " values, but the first has ", shape.cols);
    }
    shape = {shape.rows + 1, count};
  }
  if (!bracketed) shape.rows = 1;
  Matrix matrix(shape, on_cpu(kDTypeOf<T>));
  std::copy(values.begin(), values.end(), matrix.data<T>());
  return {matrix, is_vector};
}

bool is_written_as_vector(const Matrix& matrix, KaldiStyle style) {
  return is_integer(matrix.dtype()) || style.rows_as_vectors;
}

void write_integers(OutputFile& file, const Matrix& row) {
  write_int(file, row.size());
  for (const Index value : std::span(row.data<Index>(), row.size())) write_int(file, value);
}

void write_binary(OutputFile& file, const Matrix& matrix, bool as_vector) {
  file.write(kKaldiBinaryMark);
  switch (matrix.dtype()) {
    case DType::int64: return write_integers(file, matrix);
    case DType::float32: file.write("F"); break;
    case DType::float16:
    case DType::bfloat16: fail("Kaldi has no ", matrix.dtype(), " matrices");
    case DType::float64: file.write("D"); break;
  }
  file.write(as_vector ? "V " : "M ");
  if (!as_vector) write_int(file, matrix.rows());
  write_int(file, matrix.cols());
  file.write_elements(matrix);
}

void write_text(OutputFile& file, const Matrix& matrix, bool as_vector) {
  const bool bracketed = !is_integer(matrix.dtype());
  if (bracketed) file.write(as_vector ? " [ " : " [");
  for (Index i = 0; i < matrix.rows(); ++i) {
    std::string line = as_vector ? "" : "\n  ";
    append_row(line, matrix, i, ' ');
    file.write(line);
  }
  file.write(bracketed ? " ]\n" : "\n");
}

}  // namespace

InputFile open_kaldi_input(const std::string& path) {
  InputFile file = path == kStandardStream ? InputFile::standard_input() : open_gunzipped(path);
  if (file.skip(kGzipMark)) fail("the data is gzipped; pass it through gunzip -c first");
  file.skip(kByteOrderMark);
  return file;
}

OutputFile open_kaldi_output(const std::string& path) {
  return path == kStandardStream ? OutputFile::standard_output() : OutputFile(path);
}

KaldiObject read_kaldi_object(InputFile& file, WantedDType wanted) {
  if (!file.has(1)) fail("the file ends before its data");
  if (file.skip(kKaldiBinaryMark)) return read_binary(file, wanted);
  if (file.peek() == 0 && !file.has(2)) fail("the file ends within its header");
  // The bracket may be on a later line, unless this is an alignment with no values.
  const Index start = file.position();
  while (is_space(file.peek())) file.get();
  const bool bracketed = file.skip("[");
  if (!bracketed) file.seek(start);
  const DType dtype = wanted.value_or(bracketed ? DType::float32 : DType::int64);
  const auto [matrix, is_vector] =
      with_parsed_type(dtype, [&]<class T>() { return read_text<T>(file, bracketed); });
  return {ops::to(matrix, on_cpu(dtype)), is_vector};
}

Matrix prepare_kaldi_object(const Matrix& matrix, KaldiStyle style) {
  if (is_compact(matrix.dtype()))
    return prepare_kaldi_object(ops::to(matrix, on_cpu(DType::float32)), style);
  using Limits = std::numeric_limits<std::int32_t>;
  const bool as_vector = is_written_as_vector(matrix, style);
  // Kaldi aborts on an empty matrix that is not 0x0.
  if (matrix.empty()) return {{as_vector ? 1 : 0, 0}, on_cpu(matrix.dtype())};
  if (std::max(matrix.rows(), matrix.cols()) > Limits::max()) {
    fail("a ", matrix.shape(), " matrix is too large for Kaldi's 32-bit sizes");
  }
  if (!as_vector) return ops::to_host(matrix);
  if (matrix.rows() != 1 && matrix.cols() != 1) {
    fail("a vector must be one row or column, got ", matrix.shape(),
         is_integer(matrix.dtype()) ? "; Kaldi has no integer matrices, so convert it" : "");
  }
  Matrix row = ops::without_gaps(ops::to_host(matrix)).reshaped({1, matrix.size()});
  if (!is_integer(row.dtype())) return row;
  for (const Index value : std::span(row.data<Index>(), row.size())) {
    if (value < Limits::min() || value > Limits::max()) {
      fail(value, " does not fit Kaldi's 32-bit integers");
    }
  }
  return row;
}

void write_kaldi_object(OutputFile& file, const Matrix& prepared, KaldiStyle style) {
  (style.text ? write_text : write_binary)(file, prepared, is_written_as_vector(prepared, style));
}

Matrix load_kaldi_object(const std::string& path, WantedDType wanted) {
  InputFile file = open_kaldi_input(path);
  if (isalpha(file.peek()) != 0)
    fail("it starts with a name; if it is an archive, put ark: in front");
  Matrix matrix = read_kaldi_object(file, wanted).matrix;
  while (is_space(file.peek())) file.get();
  if (file.has(1)) fail("more follows the object, at byte ", file.position());
  return matrix;
}

void save_kaldi_object(const std::string& path, const Matrix& matrix, KaldiStyle style) {
  const Matrix prepared = prepare_kaldi_object(matrix, style);
  OutputFile file = open_kaldi_output(path);
  write_kaldi_object(file, prepared, style);
  file.commit();
}

}  // namespace lumat::io
