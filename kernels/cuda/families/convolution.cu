// Convolution, and its gradients.
#include "kernels/backend.h"

namespace lumat::cuda {

void install_convolution(KernelTable&) {}

}  // namespace lumat::cuda
