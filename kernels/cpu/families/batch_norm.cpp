// Batch normalization, and its gradient.
#include "kernels/backend.h"

namespace lumat::cpu {

void install_batch_norm(KernelTable&) {}

}  // namespace lumat::cpu
