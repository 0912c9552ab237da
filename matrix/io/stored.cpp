#include "matrix/io/stored.h"

#include <algorithm>

#include "kernels/elements.h"

namespace lumat::io {
namespace {

constexpr Index kChunkElements = 1 << 14;

struct Boolean {
  std::uint8_t byte;
};
struct Half {
  std::uint16_t bits;
};
struct BrainHalf {
  std::uint16_t bits;
};

auto value_of(auto number) { return number; }
int value_of(Boolean boolean) { return boolean.byte != 0 ? 1 : 0; }
float value_of(BrainHalf half) { return std::bit_cast<float>(std::uint32_t{half.bits} << 16); }

float value_of(Half half) {
  const std::uint32_t sign = (half.bits & 0x8000U) << 16;
  const std::uint32_t rest = (half.bits & 0x7FFFU) << 13;
  if ((half.bits & 0x7C00U) == 0x7C00U) return std::bit_cast<float>(sign | 0x7F800000U | rest);
  // The factor makes up for the exponents' different biases, for subnormal halves too.
  return std::bit_cast<float>(sign | rest) * 0x1p112F;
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
    case Kind::brain_real: return read_as<BrainHalf, To>;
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
  return {dtype == DType::int64 ? Kind::signed_int : Kind::real,
          static_cast<int>(element_size(dtype)), std::endian::native};
}

DType dtype_for(Stored stored, WantedDType wanted) {
  if (wanted) return *wanted;
  if (stored.kind != Kind::real && stored.kind != Kind::brain_real) return DType::int64;
  return stored.bytes == 8 ? DType::float64 : DType::float32;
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

void check_room(Shape shape, Stored stored, Index bytes) {
  if (shape.rows > 0 && shape.cols > bytes / stored.bytes / shape.rows) {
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

Matrix read_matrix(InputFile& file, Shape shape, Stored stored, WantedDType wanted) {
  check_room(shape, stored, file.remaining());
  Matrix matrix(shape, {dtype_for(stored, wanted), &Device::cpu()});
  read_elements(file, stored, matrix);
  return matrix;
}

}  // namespace lumat::io
