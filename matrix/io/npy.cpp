#include "matrix/io/npy.h"

#include "matrix/io/output_file.h"
#include "matrix/io/stored.h"

namespace lumat::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr Index kDataAlignment = 64;
constexpr std::size_t kMostDimensions = 64;

struct Header {
  Stored stored;
  bool column_major;
  std::vector<Index> dimensions;
};

Stored stored_of(std::string_view description) {
  constexpr std::pair<std::string_view, Kind> kTypes[] = {
      {"b1", Kind::boolean},      {"u1", Kind::unsigned_int}, {"u2", Kind::unsigned_int},
      {"u4", Kind::unsigned_int}, {"u8", Kind::unsigned_int}, {"i1", Kind::signed_int},
      {"i2", Kind::signed_int},   {"i4", Kind::signed_int},   {"i8", Kind::signed_int},
      {"f2", Kind::real},         {"f4", Kind::real},         {"f8", Kind::real}};
  const bool has_order = description.find_first_of("<>|=") == 0;
  const std::string_view code = description.substr(has_order ? 1 : 0);
  const std::endian order = description.starts_with('>') ? std::endian::big : std::endian::little;
  for (const auto& [name, kind] : kTypes) {
    if (code == name) return {kind, name[1] - '0', order};
  }
  if (code.starts_with('O')) fail("the array holds pickled Python objects, which are never loaded");
  fail("the element type ", excerpt(description),
       " is none of half, float, double, the integers and bool; convert the array with astype");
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

Header read_header(InputFile& file) {
  if (file.skip("PK")) fail("this is an .npz archive; unzip it and load the .npy files in it");
  if (!file.skip(kMagic)) fail(R"(not an .npy file, which starts with \x93NUMPY)");
  const auto version = file.read_value<std::array<std::uint8_t, 2>>("header");
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    fail("the file is of version ", version[0], ".", version[1], "; lumat reads 1.0, 2.0 and 3.0");
  }
  const Index length = version[0] == 1 ? file.read_value<std::uint16_t>("header")
                                       : file.read_value<std::uint32_t>("header");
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

// Goes tile by tile, so that there is never a second copy of the whole.
template <class T>
void read_column_major(InputFile& file, const Header& header, const Matrix& matrix) {
  constexpr Index kTileRows = 4000;
  constexpr Index kTileElements = 32 * kTileRows;
  const Index data_start = file.position();
  const Index tile_cols = kTileElements / std::min(kTileRows, matrix.rows());
  const Out<T> out = matrix.view();
  std::vector<Index> columns;
  for (Index col = 0; col < out.cols; col += tile_cols) {
    const Index cols = std::min(tile_cols, out.cols - col);
    columns.resize(cols);
    for (Index j = 0; j < cols; ++j) {
      columns[j] = column_of(col + j, std::span(header.dimensions).subspan(1));
    }
    for (Index row = 0; row < out.rows; row += kTileRows) {
      const Matrix tile({cols, std::min(kTileRows, out.rows - row)}, matrix.placement());
      for (Index j = 0; j < cols; ++j) {
        file.seek(data_start + ((col + j) * out.rows + row) * header.stored.bytes);
        read_elements(file, header.stored, tile.row(j));
      }
      const In<T> in = tile.view();
      for (Index i = 0; i < in.cols; ++i) {
        for (Index j = 0; j < cols; ++j) out.at(row + i, columns[j]) = in.at(j, i);
      }
    }
  }
}

}  // namespace

Matrix load_npy(const std::string& path, WantedDType wanted) {
  InputFile file(path);
  const Header header = read_header(file);
  const Shape shape = flattened(header.dimensions);
  check_room(shape, header.stored, file.remaining());
  if (file.remaining() > shape.rows * shape.cols * header.stored.bytes) {
    fail("there is more data than the header announces");
  }
  Matrix matrix(shape, {dtype_for(header.stored, wanted), &Device::cpu()});
  if (header.column_major && header.dimensions.size() > 1 && !matrix.empty()) {
    with_element_type(matrix.dtype(),
                      [&]<class T>() { read_column_major<T>(file, header, matrix); });
  } else {
    read_elements(file, header.stored, matrix);
  }
  return matrix;
}

void save_npy(const std::string& path, const Matrix& matrix) {
  constexpr std::array<std::uint8_t, 2> kVersion{1, 0};
  constexpr auto kPrefixBytes = static_cast<Index>(kMagic.size() + 4);
  std::string header =
      join("{'descr': '<", matrix.dtype() == DType::int64 ? "i" : "f", element_size(matrix.dtype()),
           "', 'fortran_order': False, 'shape': (", matrix.rows(), ", ", matrix.cols(), "), } ");
  header.resize(round_up(kPrefixBytes + std::ssize(header), kDataAlignment) - kPrefixBytes, ' ');
  header.back() = '\n';

  OutputFile file(path);
  file.write(kMagic);
  file.write_value(kVersion);
  file.write_value(static_cast<std::uint16_t>(header.size()));
  file.write(header);
  file.write_elements(matrix);
  file.commit();
}

}  // namespace lumat::io
