// Turns a Program into CUDA C++.
#pragma once

#include "kernels/cuda/jit/nvrtc.h"
#include "kernels/program.h"

namespace lumat::cuda {

enum class FusedForm : std::uint8_t { map, row_sums, col_sums };

struct FusedVariant {
  FusedForm form;
  bool by_packs;
};

// The positions that a thread of the elementwise kernel takes.
constexpr int fused_per_thread(bool by_packs) { return by_packs ? 2 : 4; }

// The code depends on the program, the dtype and the kind of each input, never on its values.
Compilation fused_compilation(const Fused& fused, DType dtype,
                              std::span<const FusedVariant> kernels);

// The same for two calls if, and only if, their code is.
std::string fused_key(const Fused& fused, DType dtype, FusedVariant kernel);

}  // namespace lumat::cuda
