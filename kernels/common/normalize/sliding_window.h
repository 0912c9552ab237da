// The rows by which sliding normalization measures each row.
#pragma once

#include "kernels/view.h"

namespace lumat {

struct RowRange {
  Index first;
  Index end;
};

// Each row's window holds that row, and neither end of a window moves back as the row advances.
struct SlidingWindow {
  Index rows;
  Index before;      // a window starts this many rows before its own,
  Index last_first;  // but never after this row
  Index after;       // and ends this many rows after the start of its own,
  Index first_end;   // but never before this row
  bool divides;      // by the standard deviation
  double ddof;

  LUMAT_ANY_DEVICE RowRange of(Index row) const {
    return {within(row - before, 0, last_first), within(row + after, first_end, rows)};
  }
  // The rows whose windows hold this one.
  LUMAT_ANY_DEVICE RowRange holding(Index row) const {
    return {row < first_end ? 0 : row - after + 1,
            row < last_first ? within(row + before + 1, 0, rows) : rows};
  }

 private:
  LUMAT_ANY_DEVICE static Index within(Index value, Index least, Index most) {
    return value < least ? least : (value > most ? most : value);
  }
};

}  // namespace lumat
