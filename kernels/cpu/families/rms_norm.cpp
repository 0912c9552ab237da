// RMS normalization along each row, and its gradient.
#include "kernels/backend.h"

namespace lumat::cpu {

void install_rms_norm(KernelTable&) {}

}  // namespace lumat::cpu
