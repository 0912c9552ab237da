// A handle on a two-dimensional view of shared storage. Positions count from 0 in C++.
#pragma once

#include <array>
#include <memory>
#include <string>

#include "kernels/error.h"
#include "matrix/device.h"

namespace lumat {

struct Shape {
  Index rows;
  Index cols;

  bool operator==(const Shape&) const = default;
};

struct Placement {
  DType dtype;
  Device* device;

  bool operator==(const Placement&) const = default;
};

inline constexpr auto kDTypeNames = [] {
  std::array<std::string_view, kDTypeCount> names;
  for (int k = 0; k < kDTypeCount; ++k) names[k] = kDTypes[k].name;
  return names;
}();

// The most rows, columns or elements of a matrix. Sums and products of sizes below it are checked
// without overflow.
inline constexpr Index kMaxSize = Index{1} << 48;

std::string to_text(Shape shape);
std::string to_text(DType dtype);

// a·b, or an error if it is beyond kMaxSize.
Index size_product(Index a, Index b);

class Matrix {
 public:
  // Uninitialized and gap-free.
  Matrix(Shape shape, Placement placement);
  // Over memory that `owner` keeps alive.
  Matrix(View view, Device& device, std::shared_ptr<void> owner);

  Index rows() const { return view_.rows; }
  Index cols() const { return view_.cols; }
  Index size() const { return rows() * cols(); }
  Index stride() const { return view_.stride; }
  Shape shape() const { return {rows(), cols()}; }
  bool empty() const { return size() == 0; }
  bool gap_free() const { return empty() || rows() == 1 || stride() == cols(); }

  DType dtype() const { return view_.dtype; }
  Device& device() const { return *device_; }
  Placement placement() const { return {dtype(), device_}; }
  Placement placement_as(DType other) const { return {other, device_}; }
  const Kernels& kernels() const { return device_->kernels(dtype()); }

  const View& view() const { return view_; }
  template <class T = void>
  T* data() const {
    return static_cast<T*>(view_.data);
  }
  // How many handles share the storage.
  Index holders() const { return storage_.use_count(); }
  const void* storage() const { return storage_.get(); }
  // Null unless the storage was given an owner whose deleter is a T.
  template <class T>
  const T* deleter() const {
    return std::get_deleter<T>(storage_);
  }

  // Views inherit their lineage, and lumat.grad follows a parameter only within its own.
  Index lineage() const { return lineage_; }
  // The same view, as the first of a new lineage.
  Matrix detached() const;

  // Views. The caller has checked that they lie within the matrix.
  Matrix block(Index row, Index col, Shape shape) const;
  Matrix row(Index i) const { return block(i, 0, {1, cols()}); }
  Matrix col(Index j) const { return block(0, j, {rows(), 1}); }
  Matrix diagonal() const;
  Matrix reshaped(Shape shape) const;

  bool same_view(const Matrix& other) const;
  // May also be true for views whose rows interleave without touching.
  bool may_overlap(const Matrix& other) const;

 private:
  Matrix viewed_as(View view) const;

  std::shared_ptr<void> storage_;
  Device* device_;
  View view_;
  Index lineage_ = 0;
};

}  // namespace lumat
