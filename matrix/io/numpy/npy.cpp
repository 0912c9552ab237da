#include "matrix/io/numpy/npy.h"

#include <algorithm>

#include "matrix/io/gzip.h"
#include "matrix/io/output_file.h"
#include "matrix/ops/copy.h"

namespace lumat::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr Index kDataAlignment = 64;
constexpr std::size_t kMostDimensions = 64;
constexpr Index kTileRows = 4000;
constexpr Index kTileCols = 32;

constexpr std::pair<std::string_view, Stored> kNumpyTypes[] = {
    {"b1", {Kind::boolean, 1}},      {"u1", {Kind::unsigned_int, 1}},
    {"u2", {Kind::unsigned_int, 2}}, {"u4", {Kind::unsigned_int, 4}},
    {"u8", {Kind::unsigned_int, 8}}, {"i1", {Kind::signed_int, 1}},
    {"i2", {Kind::signed_int, 2}},   {"i4", {Kind::signed_int, 4}},
    {"i8", {Kind::signed_int, 8}},   {"f2", {Kind::real, 2}},
    {"f4", {Kind::real, 4}},         {"f8", {Kind::real, 8}}};

struct Header {
  Stored stored;
  bool column_major;
  std::vector<Index> dimensions;
};

Stored stored_of(std::string_view description) {
  const bool has_order = description.find_first_of("<>|=") == 0;
  const std::string_view code = description.substr(has_order ? 1 : 0);
  const std::endian order = description.starts_with('>') ? std::endian::big : std::endian::little;
  for (const auto& [name, stored] : kNumpyTypes) {
    if (code == name) return {stored.kind, stored.bytes, order};
  }
  if (code.starts_with('O')) fail("the array holds pickled Python objects, which are never loaded");
  fail("the element type ", excerpt(description),
       " is none of half, float, double, the integers and bool; convert the array with astype");
}

std::string_view code_of(Stored stored) {
  for (const auto& [code, known] : kNumpyTypes) {
    if (known == stored) return code;
  }
  fail("NumPy has no ", name_of(stored), "; convert the matrix with m:to");
}

// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    std::optional<Stored> stored;
    std::optional<bool> column_major;
    std::optional<std::vector<Index>> dimensions;
    expect("{");
    items_until("}", [&] {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (take("[")) fail("the array has named fields; save a plain array of numbers");
        stored = stored_of(string());
      } else if (key == "fortran_order") {
        column_major = take("True");
        if (!*column_major) expect("False");
      } else if (key == "shape") {
        dimensions = tuple();
      } else {
        fail("the header has the unknown key ", excerpt(key));
      }
    });
    if (!trimmed(rest_).empty()) reject("its end");
    if (!stored || !column_major || !dimensions) {
      fail("the header lacks one of descr, fortran_order and shape");
    }
    return {*stored, *column_major, *dimensions};
  }

 private:
  [[noreturn]] void reject(std::string_view expected) const {
    fail("the header is malformed: expected ", expected, " at ", excerpt(trimmed(rest_)));
  }

  bool take(std::string_view token) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) reject(token);
  }

  template <class ReadItem>
  void items_until(std::string_view closer, ReadItem read_item) {
    while (!take(closer)) {
      read_item();
      if (!take(",")) return expect(closer);
    }
  }

  std::string_view string() {
    take("u");  // Python 2's mark of a Unicode string
    const char quote = take("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    if (text.size() == rest_.size()) reject("a closing quote");
    rest_.remove_prefix(text.size() + 1);
    return text;
  }

  std::vector<Index> tuple() {
    std::vector<Index> sizes;
    expect("(");
    items_until(")", [&] {
      if (sizes.size() == kMostDimensions) fail("the array has more than 64 dimensions");
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), sizes.emplace_back());
      if (error != std::errc()) reject("a size");
      rest_.remove_prefix(end - rest_.begin());
      take("L");  // Python 2's mark of a long integer
    });
    return sizes;
  }

  std::string_view rest_;
};

Header read_header(ByteSource& file) {
  const std::string magic =
      file.read_text(std::min(std::ssize(kMagic), file.remaining()), "header");
  if (magic.starts_with("PK")) fail(R"(this is an .npz archive; give opts.format = "npz")");
  if (magic != kMagic) fail(R"(not an .npy file, which starts with \x93NUMPY)");
  const auto version = file.read_value<std::array<std::uint8_t, 2>>("header");
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    fail("the file is of version ", version[0], ".", version[1], "; lumat reads 1.0, 2.0 and 3.0");
  }
  const Index length = version[0] == 1 ? file.read_value<std::uint16_t>("header")
                                       : file.read_value<std::uint32_t>("header");
  file.decoded().check(double(length));
  return HeaderParser(file.read_text(length, "header")).parse();
}

// The place of the file's nth column: its first index varies fastest, and the matrix's last does.
Index column_of(Index nth, std::span<const Index> dimensions) {
  Index column = 0;
  for (const Index size : dimensions) {
    column = column * size + nth % size;
    nth /= size;
  }
  return column;
}

// Transposes tile by tile, so that there is no second copy of the whole. seek(n) moves the source
// to the nth element; tiles of full height follow each other in the file, and need no seeking.
template <class T, class Seek>
void read_column_major(ByteSource& file, const Header& header, const Matrix& matrix,
                       Index tile_rows, Seek seek) {
  const Index tile_cols = kTileCols * kTileRows / std::min(kTileRows, matrix.rows());
  const Out<T> out = matrix.view();
  std::vector<Index> columns;
  for (Index col = 0; col < out.cols; col += tile_cols) {
    const Index cols = std::min(tile_cols, out.cols - col);
    columns.resize(cols);
    for (Index j = 0; j < cols; ++j) {
      columns[j] = column_of(col + j, std::span(header.dimensions).subspan(1));
    }
    for (Index row = 0; row < out.rows; row += tile_rows) {
      const Matrix tile({cols, std::min(tile_rows, out.rows - row)}, matrix.placement());
      for (Index j = 0; j < cols; ++j) {
        seek((col + j) * out.rows + row);
        read_elements(file, header.stored, tile.row(j));
      }
      const In<T> in = tile.view();
      for (Index i = 0; i < in.cols; ++i) {
        for (Index j = 0; j < cols; ++j) out.at(row + i, columns[j]) = in.at(j, i);
      }
    }
  }
}

template <class Seek>
Matrix read_data(ByteSource& file, const Header& header, WantedDType wanted, Index tile_rows,
                 Seek seek) {
  Matrix matrix = matrix_for(file, flattened(header.dimensions), header.stored, wanted);
  if (file.remaining() > matrix.size() * header.stored.bytes) {
    fail("there is more data than the header announces");
  }
  if (header.column_major && header.dimensions.size() > 1 && !matrix.empty()) {
    with_element_type(matrix.dtype(), [&]<class T>() {
      read_column_major<T>(file, header, matrix, tile_rows, seek);
    });
  } else {
    read_elements(file, header.stored, matrix);
  }
  return matrix;
}

}  // namespace

Matrix load_npy(const std::string& path, WantedDType wanted) {
  InputFile file = open_gunzipped(path);
  const Header header = read_header(file);
  const Index data_start = file.position();
  const auto seek = [&](Index element) { file.seek(data_start + element * header.stored.bytes); };
  return read_data(file, header, wanted, kTileRows, seek);
}

Matrix in_numpy_dtype(const Matrix& matrix) {
  if (matrix.dtype() != DType::bfloat16) return matrix;
  return ops::to(matrix, matrix.placement_as(DType::float32));
}

void save_npy(const std::string& path, const Matrix& given) {
  const Matrix matrix = in_numpy_dtype(given);
  OutputFile file(path);
  file.write(npy_header(type_of(matrix)));
  file.write_elements(matrix);
  file.commit();
}

TensorType read_npy_type(ByteSource& source) {
  const Header header = read_header(source);
  check_room(flattened(header.dimensions), header.stored, source);
  return {header.stored, header.dimensions};
}

Matrix read_npy(ByteSource& source, WantedDType wanted) {
  return read_data(source, read_header(source), wanted, kMaxSize, [](Index /*element*/) {});
}

std::string npy_header(const TensorType& type) {
  constexpr std::string_view kVersion("\1\0", 2);
  constexpr auto kPrefixBytes = static_cast<Index>(kMagic.size() + 4);
  if (type.dimensions.size() > kMostDimensions) fail("NumPy allows at most 64 dimensions");
  std::string header =
      join("{'descr': '<", code_of(type.stored), "', 'fortran_order': False, 'shape': (",
           sizes_text(type.dimensions, ", "), type.dimensions.size() == 1 ? "," : "", "), } ");
  header.resize(round_up(kPrefixBytes + std::ssize(header), kDataAlignment) - kPrefixBytes, ' ');
  header.back() = '\n';
  const std::string length{char(header.size() & 0xFF), char(header.size() >> 8)};
  return join(kMagic, kVersion, length, header);
}

}  // namespace lumat::io
