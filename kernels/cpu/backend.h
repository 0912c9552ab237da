// The CPU as a device.
#pragma once

#include <string>
#include <vector>

#include "kernels/backend.h"

namespace lumat::cpu {

Backend& backend();

// The instruction set that the kernels use, such as "AVX2", then the lesser ones that they could.
std::vector<std::string> instruction_sets();

// Where kernels take scratch memory.
Allocator& scratch_pool();

// Each file of kernels enters those for the best instruction set at hand.
void install_map(KernelTable& table);
void install_rearrange(KernelTable& table);
void install_random(KernelTable& table);
void install_row_reductions(KernelTable& table);
void install_column_reductions(KernelTable& table);
void install_softmax(KernelTable& table);
void install_cumsum(KernelTable& table);
void install_sort(KernelTable& table);
void install_product(KernelTable& table);
void install_cross_entropy(KernelTable& table);
void install_layer_norm(KernelTable& table);
void install_updates(KernelTable& table);
void install_fused(KernelTable& table);

}  // namespace lumat::cpu
