// The CTC loss, and its gradient.
#include "kernels/backend.h"

namespace lumat::cpu {

void install_ctc(KernelTable&) {}

}  // namespace lumat::cpu
