#include "matrix/io/stored.h"

#include <algorithm>

#include "kernels/elements.h"

namespace lumat::io {
namespace {

constexpr Index kChunkElements = 1 << 14;

struct Boolean {
  std::uint8_t byte;
};
struct Float8E4M3 {
  std::uint8_t bits;
};
struct Float8E5M2 {
  std::uint8_t bits;
};

auto value_of(auto number) { return number; }
int value_of(Boolean boolean) { return boolean.byte != 0 ? 1 : 0; }

// It is the upper byte of a half.
float value_of(Float8E5M2 number) { return to_float(Half{std::uint16_t(number.bits << 8)}); }

// It has no infinities, and only the largest code of each sign is NaN.
float value_of(Float8E4M3 number) {
  const std::uint32_t sign = (number.bits & 0x80U) << 24;
  const std::uint32_t rest = number.bits & 0x7FU;
  return rest == 0x7F ? NAN : std::bit_cast<float>(sign | rest << 20) * 0x1p120F;
}

template <class From, class To>
void read_as(ByteSource& source, std::endian order, To* to, Index count) {
  using Bytes = std::array<char, sizeof(From)>;
  std::vector<Bytes> chunk(std::min(count, kChunkElements));
  for (Index left = count; left > 0; left -= kChunkElements) {
    chunk.resize(std::min(left, kChunkElements));
    source.read(chunk.data(), static_cast<Index>(chunk.size() * sizeof(From)), "data");
    for (Bytes bytes : chunk) {
      if (order != std::endian::native) std::reverse(bytes.begin(), bytes.end());
      const auto value = value_of(std::bit_cast<From>(bytes));
      if constexpr (std::is_same_v<From, std::uint64_t> && std::is_integral_v<To>) {
        if (value >> 63 != 0) fail(value, R"( does not fit an int; load it with dtype = "double")");
      }
      *to++ = convert_element<To>(value);
    }
  }
}

template <class To>
auto reader_of(Stored stored) {
  const auto by_size = [&](auto... of_1_2_4_and_8_bytes) {
    return std::array{of_1_2_4_and_8_bytes...}.at(std::countr_zero<unsigned>(stored.bytes));
  };
  switch (stored.kind) {
    case Kind::boolean: return read_as<Boolean, To>;
    case Kind::bfloat16: return read_as<BFloat16, To>;
    case Kind::float8_e4m3: return read_as<Float8E4M3, To>;
    case Kind::float8_e5m2: return read_as<Float8E5M2, To>;
    case Kind::unsigned_int:
      return by_size(read_as<std::uint8_t, To>, read_as<std::uint16_t, To>,
                     read_as<std::uint32_t, To>, read_as<std::uint64_t, To>);
    case Kind::signed_int:
      return by_size(read_as<std::int8_t, To>, read_as<std::int16_t, To>, read_as<std::int32_t, To>,
                     read_as<std::int64_t, To>);
    case Kind::real: break;
  }
  if (stored.bytes == 2) return read_as<Half, To>;
  return stored.bytes == 4 ? read_as<float, To> : read_as<double, To>;
}

}  // namespace

Stored stored_as(DType dtype) {
  switch (dtype) {
    case DType::float32: return {Kind::real, 4};
    case DType::float64: return {Kind::real, 8};
    case DType::int64: return {Kind::signed_int, 8};
    case DType::float16: return {Kind::real, 2};
    case DType::bfloat16: return {Kind::bfloat16, 2};
  }
  __builtin_unreachable();
}

TensorType type_of(const Matrix& matrix) {
  return {stored_as(matrix.dtype()), {matrix.rows(), matrix.cols()}};
}

std::string name_of(Stored stored) {
  switch (stored.kind) {
    case Kind::boolean: return "bool";
    case Kind::unsigned_int: return join("uint", 8 * stored.bytes);
    case Kind::signed_int: return stored.bytes == 8 ? "int" : join("int", 8 * stored.bytes);
    case Kind::real: return stored.bytes == 2 ? "half" : to_text(dtype_for(stored, {}));
    case Kind::bfloat16: return "bfloat16";
    case Kind::float8_e4m3: return "float8_e4m3";
    case Kind::float8_e5m2: return "float8_e5m2";
  }
  __builtin_unreachable();
}

DType dtype_for(Stored stored, WantedDType wanted) {
  if (wanted) return *wanted;
  switch (stored.kind) {
    case Kind::boolean:
    case Kind::unsigned_int:
    case Kind::signed_int: return DType::int64;
    case Kind::real: return stored.bytes == 8 ? DType::float64 : DType::float32;
    case Kind::bfloat16:
    case Kind::float8_e4m3:
    case Kind::float8_e5m2: return DType::float32;
  }
  __builtin_unreachable();
}

Shape flattened(std::span<const Index> dimensions) {
  Shape shape{1, 1};
  for (std::size_t i = 0; i < dimensions.size(); ++i) {
    Index& size = i == 0 && dimensions.size() > 1 ? shape.rows : shape.cols;
    if (dimensions[i] < 0) fail("the header has the negative size ", dimensions[i]);
    if (__builtin_mul_overflow(size, dimensions[i], &size) || size > kMaxSize) {
      fail("the sizes in the header are too large");
    }
  }
  return shape;
}

std::string sizes_text(std::span<const Index> dimensions, std::string_view separator) {
  std::string text;
  for (const Index size : dimensions) text += join(text.empty() ? "" : separator, size);
  return text;
}

void check_room(Shape shape, Stored stored, ByteSource& source) {
  const bool overflows = shape.rows > 0 && shape.cols > kMaxSize / shape.rows;
  if (overflows || !source.has(shape.rows * shape.cols * stored.bytes)) {
    fail("the file is too short for the ", shape, " elements that its header announces");
  }
}

void read_elements(ByteSource& source, Stored stored, const Matrix& into) {
  if (stored == stored_as(into.dtype())) {
    return source.read(into.data(), into.size() * stored.bytes, "data");
  }
  with_element_type(into.dtype(), [&]<class To>() {
    reader_of<To>(stored)(source, stored.order, into.data<To>(), into.size());
  });
}

Matrix matrix_for(ByteSource& source, Shape shape, Stored stored, WantedDType wanted) {
  check_room(shape, stored, source);
  const DType dtype = dtype_for(stored, wanted);
  source.decoded().add(shape, dtype);
  return {shape, {dtype, &Device::cpu()}};
}

Matrix read_matrix(ByteSource& source, Shape shape, Stored stored, WantedDType wanted) {
  Matrix matrix = matrix_for(source, shape, stored, wanted);
  read_elements(source, stored, matrix);
  return matrix;
}

}  // namespace lumat::io
