// Runs a kernel written in Lua. Its inputs broadcast, a column with a row included.
#pragma once

#include "kernels/program.h"
#include "matrix/ops/elementwise.h"
#include "matrix/ops/reduce.h"

namespace lumat::ops {

// Both take as many inputs as the program has.
Matrix fused_map(Target out, const Program& program, std::span<const Input> inputs);
Matrix fused_sum(Axis axis, const Program& program, std::span<const Input> inputs);

}  // namespace lumat::ops
