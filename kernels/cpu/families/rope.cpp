// Rotary positions.
#include "kernels/backend.h"

namespace lumat::cpu {

void install_rope(KernelTable&) {}

}  // namespace lumat::cpu
