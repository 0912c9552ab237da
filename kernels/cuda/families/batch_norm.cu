// Batch normalization, and its gradient.
#include "kernels/backend.h"

namespace lumat::cuda {

void install_batch_norm(KernelTable&) {}

}  // namespace lumat::cuda
