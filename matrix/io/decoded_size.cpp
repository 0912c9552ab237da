#include "matrix/io/decoded_size.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "matrix/ops/copy.h"

namespace lumat::io {
namespace {

constexpr Index kFreeBytes = 1'000'000'000;
constexpr Index kMostExpansion = 100;
constexpr Index kNotChosen = -1;

std::atomic<Index> chosen_limit = kNotChosen;

std::string megabytes_text(double bytes) { return join(std::round(bytes / 1e3) / 1e3, " MB"); }

}  // namespace

void set_decoded_limit(std::optional<Index> bytes) { chosen_limit = bytes.value_or(kNotChosen); }

void DecodedSize::check(double bytes) const {
  if (!file_bytes_) return;
  const Index chosen = chosen_limit;
  const auto limit = static_cast<double>(
      chosen == kNotChosen ? std::max(kFreeBytes, kMostExpansion * *file_bytes_) : chosen);
  if (bytes_ + bytes <= limit) return;
  fail("it decodes to at least ", megabytes_text(bytes_ + bytes), ", past the limit of ",
       megabytes_text(limit), "; if you trust the file, raise that with lumat.set_decoded_limit");
}

void DecodedSize::add(Shape shape, DType dtype) {
  const double bytes = double(shape.rows) * double(shape.cols) * double(element_size(dtype));
  check(bytes);
  bytes_ += bytes;
}

Matrix DecodedSize::converted(const Matrix& matrix, WantedDType wanted) {
  if (!wanted || wanted == matrix.dtype()) return matrix;
  add(matrix.shape(), *wanted);
  return ops::to(matrix, matrix.placement_as(*wanted));
}

}  // namespace lumat::io
