#include "matrix/matrix.h"

#include <algorithm>
#include <atomic>

namespace lumat {
namespace {

class Storage {
 public:
  Storage(Device& device, Index bytes)
      : device_(device), bytes_(bytes), block_(device.pool().acquire(bytes)) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage() { device_.release(block_, bytes_); }

  void* block() const { return block_; }

 private:
  Device& device_;
  Index bytes_;
  void* block_;
};

// Puts a reference count in the first cache line of a block on the CPU, and the elements after it.
// That spares a small matrix a second allocation. At 32x10, column reductions take 11 to 14% longer
// without it, and other operations 3 to 10%.
template <class Count>
struct BeforeElements {
  using value_type = Count;
  static constexpr Index kHead = 64;

  Index bytes;
  void** elements;

  BeforeElements(Index size, void** where) : bytes(size), elements(where) {}
  template <class Other>
  explicit BeforeElements(const BeforeElements<Other>& other)
      : BeforeElements(other.bytes, other.elements) {}

  Count* allocate(std::size_t) const {
    static_assert(sizeof(Count) <= kHead);
    auto* block = static_cast<std::byte*>(Device::cpu().pool().acquire(kHead + bytes));
    *elements = block + kHead;
    return reinterpret_cast<Count*>(block);
  }
  void deallocate(Count* block, std::size_t) const { Device::cpu().release(block, kHead + bytes); }
};

constexpr Index kSmallBytes = 4000;

std::uintptr_t first_byte(const Matrix& matrix) {
  return reinterpret_cast<std::uintptr_t>(matrix.data());
}

std::uintptr_t end_byte(const Matrix& matrix) {
  const Index elements = (matrix.rows() - 1) * matrix.stride() + matrix.cols();
  return first_byte(matrix) + elements * element_size(matrix.dtype());
}

}  // namespace

std::string to_text(Shape shape) { return join(shape.rows, "x", shape.cols); }
std::string to_text(DType dtype) { return traits(dtype).name; }

Index size_product(Index a, Index b) {
  Index product = 0;
  if (__builtin_mul_overflow(a, b, &product) || std::max({a, b, product}) > kMaxSize) {
    fail(Shape{a, b}, " is too large: a matrix has at most 2^48 rows, columns and elements");
  }
  return product;
}

Matrix::Matrix(Shape shape, Placement placement)
    : device_(placement.device),
      view_{nullptr, shape.rows, shape.cols, shape.cols, placement.dtype} {
  const Index bytes = size_product(shape.rows, shape.cols) * element_size(placement.dtype);
  if (device_->is_cpu() && bytes > 0 && bytes <= kSmallBytes) {
    storage_ = std::allocate_shared<std::byte>(BeforeElements<std::byte>(bytes, &view_.data));
  } else {
    auto storage = std::make_shared<Storage>(*device_, bytes);
    view_.data = storage->block();
    storage_ = std::move(storage);
  }
}

Matrix::Matrix(View view, Device& device, std::shared_ptr<void> owner)
    : storage_(std::move(owner)), device_(&device), view_(view) {}

Matrix Matrix::viewed_as(View view) const {
  Matrix result = *this;
  result.view_ = view;
  return result;
}

Matrix Matrix::detached() const {
  static std::atomic<Index> lineages = 0;
  Matrix result = *this;
  result.lineage_ = ++lineages;
  return result;
}

Matrix Matrix::block(Index row, Index col, Shape shape) const {
  const bool has_elements = shape.rows > 0 && shape.cols > 0;
  const Index offset = has_elements ? (row * stride() + col) * element_size(dtype()) : 0;
  return viewed_as({data<char>() + offset, shape.rows, shape.cols, stride(), dtype()});
}

Matrix Matrix::diagonal() const {
  return viewed_as({data(), std::min(rows(), cols()), 1, stride() + 1, dtype()});
}

Matrix Matrix::reshaped(Shape shape) const {
  if (size_product(shape.rows, shape.cols) != size()) {
    fail("a ", this->shape(), " matrix cannot become ", shape, ": the element counts differ");
  }
  if (!gap_free())
    fail("this ", this->shape(), " view has gaps between its rows; clone() it first");
  return viewed_as({data(), shape.rows, shape.cols, shape.cols, dtype()});
}

bool Matrix::same_view(const Matrix& other) const {
  return data() == other.data() && shape() == other.shape() && placement() == other.placement() &&
         (rows() <= 1 || stride() == other.stride());
}

bool Matrix::may_overlap(const Matrix& other) const {
  if (empty() || other.empty() || device_ != other.device_) return false;
  return first_byte(*this) < end_byte(other) && first_byte(other) < end_byte(*this);
}

}  // namespace lumat
