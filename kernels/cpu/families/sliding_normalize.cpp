// Normalization over a sliding window of rows, and its gradient.
#include "kernels/backend.h"

namespace lumat::cpu {

void install_sliding_normalize(KernelTable&) {}

}  // namespace lumat::cpu
