// Fetches blocks of matrices into the second-level cache, a few rows at a time, so that the loads
// are spread over the work before them. The hardware does not foresee short rows far apart.
#pragma once

#include <array>

#include "kernels/view.h"

namespace lumat::cpu {

template <class T>
class Prefetcher {
 public:
  // At most kCapacity blocks may be waiting.
  void add(In<T> block) { blocks_[end_++] = block; }

  void advance() {
    constexpr Index kRows = 12;
    constexpr Index kPerLine = 64 / sizeof(T);
    if (next_ == end_) return;
    In<T>& block = blocks_[next_];
    const Index rows = block.rows < kRows ? block.rows : kRows;
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < block.cols; j += kPerLine) __builtin_prefetch(&block.at(i, j), 0, 2);
    }
    block = block.some_rows(rows, block.rows - rows);
    if (block.rows == 0) ++next_;
  }

 private:
  static constexpr int kCapacity = 8;

  std::array<In<T>, kCapacity> blocks_;
  int next_ = 0;
  int end_ = 0;
};

}  // namespace lumat::cpu
