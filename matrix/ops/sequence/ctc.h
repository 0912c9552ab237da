// Connectionist temporal classification.
#pragma once

#include "matrix/ops/sequence/sequences.h"

namespace lumat::ops {

// Classes count from 1.
struct CtcTargets {
  Matrix labels;  // of one target after another, on the CPU
  Lengths counts;
  Index blank;
};

struct CtcLosses {
  Matrix losses;  // a column: -log of each target's probability
  // In the rows of a sequence, the gradient of its own loss; zeros if that is infinite.
  std::optional<Matrix> grad;
};

CtcLosses ctc_loss(const Matrix& log_probs, const Lengths& lengths, const CtcTargets& targets,
                   bool wants_grad);

}  // namespace lumat::ops
