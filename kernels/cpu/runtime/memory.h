// Memory from the system, for the CPU's pool.
#pragma once

#include "kernels/view.h"

namespace lumat::cpu {

// Aligned to at least 64 bytes. Null when memory has run out.
void* allocate_block(Index bytes);
void free_block(void* block, Index bytes) noexcept;

Index physical_memory();

// Makes malloc return to the system the small blocks that have been freed.
void trim_heap();

}  // namespace lumat::cpu
