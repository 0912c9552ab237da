// Pooling, and its gradient.
#include "kernels/backend.h"

namespace lumat::cuda {

void install_pooling(KernelTable&) {}

}  // namespace lumat::cuda
