// The one place that decides the precision of a product, and that rounds its factors.
#pragma once

#include <vector>

#include "matrix/matrix.h"

namespace lumat::ops {

// It serves one call. Under lumat.grad it then serves that call's gradient too, so it keeps the
// copies that it rounds, and a factor that both passes need is rounded once.
class Factors {
 public:
  Factors(bool allows_bfloat16, bool allows_tf32, bool is_for_gradient)
      : allows_bfloat16_(allows_bfloat16),
        allows_tf32_(allows_tf32),
        is_for_gradient_(is_for_gradient) {}

  bool allows_bfloat16() const { return allows_bfloat16_; }

  // Of a product in the placement of x, whose result has so many rows.
  Precision precision(const Matrix& x, Index rows = kMaxSize) const;

  // What a kernel multiplies in place of the matrix. For bfloat16 on a GPU that is a rounded copy
  // whose rows start at multiples of 16 bytes. The CPU rounds as it packs, and needs no copy.
  Matrix prepare(const Matrix& matrix, Precision precision);

  // For the backward pass, whose products share the incoming gradient and nothing else that is new.
  void keep_only_views_of(const Matrix& gradient) { kept_storage_ = gradient.storage(); }

 private:
  struct Copy {
    Matrix source;
    Matrix rounded;
  };

  bool allows_bfloat16_;
  bool allows_tf32_;
  bool is_for_gradient_;
  const void* kept_storage_ = nullptr;  // null for any
  std::vector<Copy> copies_;
};

}  // namespace lumat::ops
