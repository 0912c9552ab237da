// Attention, and its gradient.
#include "kernels/backend.h"

namespace lumat::cuda {

void install_attention(KernelTable&) {}

}  // namespace lumat::cuda
