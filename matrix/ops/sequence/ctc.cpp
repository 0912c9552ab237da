#include "matrix/ops/sequence/ctc.h"

#include <algorithm>

#include "kernels/common/sequence/ctc.h"
#include "matrix/ops/create.h"
#include "matrix/ops/rearrange/indices.h"

namespace lumat::ops {
namespace {

Index longest(const std::vector<Index>& starts) {
  Index length = 0;
  for (std::size_t k = 1; k < starts.size(); ++k)
    length = std::max(length, starts[k] - starts[k - 1]);
  return length;
}

}  // namespace

CtcLosses ctc_loss(const Matrix& log_probs, const Lengths& lengths, const CtcTargets& targets,
                   bool wants_grad) {
  check_real(log_probs.dtype());
  const Matrix labels = checked_indices(targets.labels, log_probs.cols(), Device::cpu());
  const std::vector<Index> frame_starts = sequence_starts(lengths, log_probs.rows());
  const std::vector<Index> label_starts = sequence_starts(targets.counts, labels.size());
  const Index count = std::ssize(frame_starts) - 1;
  if (label_starts.size() != frame_starts.size()) {
    fail("needs a target for each of the sequences, ", count, " in all, got ",
         label_starts.size() - 1);
  }

  // In one matrix, which reaches a GPU in one copy.
  std::vector<Index> numbers = frame_starts;
  numbers.insert(numbers.end(), label_starts.begin(), label_starts.end());
  for (Index k = 0; k < labels.size(); ++k) numbers.push_back(labels.data<Index>()[k] - 1);
  const Matrix tables = int_row(numbers, log_probs.device());
  const Index* table = tables.data<Index>();

  CtcLosses result{Matrix({count, 1}, log_probs.placement())};
  if (wants_grad) result.grad = full(log_probs.shape(), log_probs.placement(), 0);
  if (count == 0) return result;
  log_probs.kernels().ctc_loss(
      result.losses.view(),
      {log_probs.view(), wants_grad ? result.grad->view() : View{}, table, table + count + 1,
       table + 2 * (count + 1), targets.blank - 1, longest(frame_starts), longest(label_starts)});
  return result;
}

}  // namespace lumat::ops
