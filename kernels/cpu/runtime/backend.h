// The CPU as a device.
#pragma once

#include <string>
#include <vector>

#include "kernels/backend.h"

namespace lumat::cpu {

Backend& backend();

// The instruction set that the kernels use, such as "AVX2", then the lesser ones that they could.
std::vector<std::string> instruction_sets();

// For a kernel that calls another.
const Kernels& kernels_of(DType dtype);

// Where kernels take scratch memory.
Allocator& scratch_pool();

// Each file of kernels enters those for the best instruction set at hand.
#include "kernels/families.inc"

}  // namespace lumat::cpu
