// Attention of bfloat16 factors whose rows are aligned to 16 bytes, on a card from sm_80 on.
#pragma once

#include "kernels/common/attention/attention.h"

namespace lumat::cuda {

void attend_on_tensor_cores(View out, const Attention& attention);
// `expected` has output·grad for each query and head.
void attention_grad_on_tensor_cores(const AttentionGrad& grad, const Attention& attention,
                                    View expected);

}  // namespace lumat::cuda
