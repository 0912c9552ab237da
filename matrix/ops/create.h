// New matrices with given contents.
#pragma once

#include "matrix/matrix.h"

namespace lumat::ops {

Matrix full(Shape shape, Placement placement, double value);
Matrix eye(Index size, Placement placement);
// One row: first, first + 1, ... up to last.
Matrix arange(double first, double last, Placement placement);

// Each of these uses up one draw of the key.
Matrix random(Shape shape, Placement placement, Distribution distribution, RandomKey& key);
Matrix randperm(Index count, Placement placement, RandomKey& key);

}  // namespace lumat::ops
