// Attention, and its gradient.
#include "kernels/backend.h"

namespace lumat::cpu {

void install_attention(KernelTable&) {}

}  // namespace lumat::cpu
