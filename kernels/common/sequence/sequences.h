// Packed sequences as kernels see them: the rows of each follow those of the one before.
#pragma once

#include "kernels/view.h"

namespace lumat {

struct Sequences {
  // On the device: the first row of each, and then `rows`. Null if all are as long as the longest.
  const Index* starts;
  Index count;
  Index longest;
  Index rows;

  LUMAT_ANY_DEVICE Index start(Index sequence) const {
    return starts != nullptr ? starts[sequence] : sequence * longest;
  }
  LUMAT_ANY_DEVICE Index length(Index sequence) const {
    return start(sequence + 1) - start(sequence);
  }
  LUMAT_ANY_DEVICE Index of_row(Index row) const {
    if (starts == nullptr) return row / longest;
    return last_that([&](Index sequence) { return starts[sequence] <= row; });
  }

  // Work is shared out by cutting each sequence into blocks of `size` rows, and numbering all
  // blocks. So that this needs no table, a sequence's last block may lie beyond its end.
  struct Block {
    Index sequence;
    Index first;  // its first row within the sequence
  };

  LUMAT_ANY_DEVICE Index block_count(Index size) const {
    return starts != nullptr ? rows / size + count : count * ceil_div(longest, size);
  }
  LUMAT_ANY_DEVICE Index first_block(Index sequence, Index size) const {
    return starts != nullptr ? starts[sequence] / size + sequence
                             : sequence * ceil_div(longest, size);
  }
  LUMAT_ANY_DEVICE Block block(Index number, Index size) const {
    const Index sequence = starts == nullptr
                               ? number / ceil_div(longest, size)
                               : last_that([&](Index s) { return first_block(s, size) <= number; });
    return {sequence, (number - first_block(sequence, size)) * size};
  }

 private:
  template <class Condition>
  LUMAT_ANY_DEVICE Index last_that(Condition holds) const {
    Index low = 0;
    for (Index high = count; high - low > 1;) {
      const Index middle = (low + high) / 2;
      (holds(middle) ? low : high) = middle;
    }
    return low;
  }
};

}  // namespace lumat
