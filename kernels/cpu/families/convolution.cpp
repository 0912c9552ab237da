// Convolution, and its gradients.
#include "kernels/backend.h"

namespace lumat::cpu {

void install_convolution(KernelTable&) {}

}  // namespace lumat::cpu
