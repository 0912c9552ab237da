// Rotary positions.
#include "kernels/backend.h"

namespace lumat::cuda {

void install_rope(KernelTable&) {}

}  // namespace lumat::cuda
