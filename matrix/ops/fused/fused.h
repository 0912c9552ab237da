// Runs a kernel written in Lua. Its inputs broadcast, a column with a row included.
#pragma once

#include "kernels/common/fused/program.h"
#include "matrix/ops/elementwise/elementwise.h"
#include "matrix/ops/reduce/reduce.h"

namespace lumat::ops {

// All take as many inputs as the program has.
Matrix fused_map(Target out, const Program& program, std::span<const Input> inputs);
Matrix fused_sum(Axis axis, const Program& program, std::span<const Input> inputs);

// Compiles every form that a GPU could run for such inputs, and returns the bytes of code.
Index compile_for_cuda(const Program& program, std::span<const Input> inputs, int architecture);

}  // namespace lumat::ops
