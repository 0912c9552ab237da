// What layer_norm on the CPU derives from the moments of a row.
#pragma once

#include "kernels/common/reduce/summary.h"

namespace lumat {

// (x - centre)·gain + offset is (x - mean) / sqrt(variance + epsilon). The mean does not fit a T,
// so the offset carries what the centre misses.
template <class T>
LUMAT_ANY_DEVICE Scaling<T> standardizing(Moments row, double epsilon) {
  const double gain = 1 / std::sqrt(row.squared_deviations() / row.count + epsilon);
  const T centre = static_cast<T>(row.pivot + row.mean_offset());
  return {centre, static_cast<T>(gain),
          static_cast<T>((centre - row.pivot - row.mean_offset()) * gain)};
}

}  // namespace lumat
