// The CTC loss, and its gradient.
#include "kernels/backend.h"

namespace lumat::cuda {

void install_ctc(KernelTable&) {}

}  // namespace lumat::cuda
