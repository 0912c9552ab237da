// Instructions for narrow numbers that only some processors have, and that Highway does not offer.
#pragma once

#include <cstdint>

namespace lumat::cpu {

enum class Extension : std::uint8_t { amx, avx512_bf16, avx512_vnni, avx_vnni, dot_product };

// Whether kernels may use it. LUMAT_EXTENSIONS can narrow the choice, and so can LUMAT_SIMD.
bool can_use(Extension extension);

// Fails if LUMAT_EXTENSIONS has an unknown name.
void check_requested_extensions();

}  // namespace lumat::cpu
