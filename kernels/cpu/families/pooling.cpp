// Pooling, and its gradient.
#include "kernels/backend.h"

namespace lumat::cpu {

void install_pooling(KernelTable&) {}

}  // namespace lumat::cpu
