// The CTC loss, and its gradient, in one launch. A block takes a sequence, and its threads take the
// positions of the target. Each frame ends in a reduction over the block, which is also the barrier
// before the next frame reads what this one wrote.
#include "kernels/common/sequence/ctc.h"
#include "kernels/cuda/elementwise/formulas.cuh"
#include "kernels/cuda/normalize/exponentiate.cuh"
#include "kernels/cuda/runtime/launch.cuh"

namespace lumat::cuda {
namespace {

#define LUMAT_ON_DEVICE __device__ inline
#include "kernels/common/sequence/ctc.inc"

using lattice::BackwardStep;
using lattice::Position;

// Chains the positions of a class, so that one thread can add up its gradient in a fixed order.
struct Link {
  Index next;  // or the number of labels
  bool is_first;
};

// Each has a column for each position. Those with two rows for a sequence use them in turn.
template <class T>
struct Scratch {
  Out<Position<T>> log_sums;  // two rows for each sequence
  // The rest is for the gradient.
  Out<Position<T>> entered;    // a row for each frame, and one more for each sequence
  Out<BackwardStep<T>> grads;  // two rows for each sequence
  Out<Link> links;             // a row for each sequence

  __device__ Scratch of(Index sequence, Index first_frame) const {
    if (entered.data == nullptr) return {log_sums.some_rows(2 * sequence, 2)};
    return {log_sums.some_rows(2 * sequence, 2),
            entered.some_rows(first_frame + sequence, entered.rows - first_frame - sequence),
            grads.some_rows(2 * sequence, 2), links.some_rows(sequence, 1)};
  }
};

template <class T>
__device__ T loss_of(const CtcSequence<T>& sequence, Index blank, const Scratch<T>& scratch) {
  const Index last = sequence.label_count;
  for (Index u = lane_in_group(); u <= last; u += group_size())
    scratch.log_sums.at(0, u) = {u == 0 ? 0 : -kInfinity<T>, -kInfinity<T>};
  __syncthreads();
  CompensatedSum<T> taken_off{};
  T largest = 0;
  for (Index t = 0; t <= sequence.frames(); ++t) {
    const Position<T>* old = scratch.log_sums.row(t % 2);
    const T* frame = t < sequence.frames() ? sequence.log_probs.row(t) : nullptr;
    T next_largest = -kLargest<T>;
    for (Index u = lane_in_group(); u <= last; u += group_size()) {
      auto [now, entered] = lattice::step_forward(old[u], u > 0 ? old[u - 1].label : -kInfinity<T>,
                                                  sequence.repeats(u));
      if (frame != nullptr) {
        now.blank += frame[blank] - largest;
        now.label += u < last ? frame[sequence.labels[u]] - largest : -kInfinity<T>;
      }
      scratch.log_sums.at(1 - t % 2, u) = now;
      if (scratch.entered.data != nullptr) scratch.entered.at(t, u) = entered;
      next_largest = std::fmax(next_largest, std::fmax(now.blank, now.label));
    }
    if (frame != nullptr) taken_off.add(largest);
    largest = merge_group<Maximum<T>>(next_largest);
  }
  return 0 - taken_off.value() - scratch.log_sums.at(1 - sequence.frames() % 2, last).blank;
}

template <class T>
__device__ Link link_of(const CtcSequence<T>& sequence, Index u) {
  const Index* labels = sequence.labels;
  Index next = u + 1;
  while (next < sequence.label_count && labels[next] != labels[u]) ++next;
  Index first = 0;
  while (labels[first] != labels[u]) ++first;
  return {next, first == u};
}

// Writes the gradient of the blank. That of each label at frame t replaces its fraction in row t +
// 1 of `entered`, which has then been used.
template <class T>
__device__ void follow_back(const CtcSequence<T>& sequence, Index blank,
                            const Scratch<T>& scratch) {
  const Index last = sequence.label_count;
  const auto of_label = [last](const BackwardStep<T>* grads, Index u) {
    return u < last ? grads[u].stayed.label + grads[u + 1].to_label_before : 0;
  };
  for (Index u = lane_in_group(); u <= last; u += group_size())
    scratch.grads.at(sequence.frames() % 2, u) = {{u == last ? T{-1} : T{0}, 0}, 0};
  __syncthreads();
  for (Index t = sequence.frames() - 1; t >= 0; --t) {
    const BackwardStep<T>* later = scratch.grads.row(1 - t % 2);
    BackwardStep<T>* now = scratch.grads.row(t % 2);
    T of_blanks = 0;
    for (Index u = lane_in_group(); u <= last; u += group_size()) {
      now[u] = lattice::step_backward<T>({later[u].stayed.blank, of_label(later, u)},
                                         scratch.entered.at(t + 1, u), sequence.repeats(u));
      of_blanks += now[u].stayed.blank;
    }
    of_blanks = merge_group<Plus<T>>(of_blanks);
    if (lane_in_group() == 0) sequence.grad.at(t, blank) = of_blanks;
    for (Index u = lane_in_group(); u < last; u += group_size())
      scratch.entered.at(t + 1, u).label = of_label(now, u);
  }
}

// Apart from the frames' loop, since there each frame would wait for the commonest class.
template <class T>
__device__ void sum_by_class(const CtcSequence<T>& sequence, const Scratch<T>& scratch) {
  const Index last = sequence.label_count;
  Link* links = scratch.links.data;
  for (Index u = lane_in_group(); u < last; u += group_size()) links[u] = link_of(sequence, u);
  __syncthreads();
  for (Index u = 0; u < last; ++u) {
    if (!links[u].is_first) continue;
    for (Index t = lane_in_group(); t < sequence.frames(); t += group_size()) {
      T sum = 0;
      for (Index same = u; same < last; same = links[same].next)
        sum += scratch.entered.at(t + 1, same).label;
      sequence.grad.at(t, sequence.labels[u]) = sum;
    }
  }
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    ctc_kernel(Out<T> losses, Ctc ctc, Scratch<T> of_all) {
  const Index number = blockIdx.x;
  const CtcSequence<T> sequence(ctc, number);
  const Scratch<T> scratch = of_all.of(number, ctc.frame_starts[number]);
  const T loss = loss_of(sequence, ctc.blank, scratch);
  if (lane_in_group() == 0) losses.at(number, 0) = loss;
  if (ctc.grad.data == nullptr || loss == kInfinity<T>) return;
  follow_back(sequence, ctc.blank, scratch);
  sum_by_class(sequence, scratch);
}

template <class T>
void ctc_loss(Out<T> losses, const Ctc& ctc) {
  const Index width = ctc.most_labels + 1;
  const Index count = losses.rows;
  const Index with_grad = ctc.grad.data != nullptr ? count : 0;
  const Index frames = ctc.grad.data != nullptr ? ctc.log_probs.rows + count : 0;
  const Buffer<Position<T>> log_sums(scratch_pool(), 2 * count * width);
  const Buffer<Position<T>> entered(scratch_pool(), frames * width);
  const Buffer<BackwardStep<T>> grads(scratch_pool(), 2 * with_grad * width);
  const Buffer<Link> links(scratch_pool(), with_grad * width);
  // With more than one warp, a reduction is a barrier.
  launch(ctc_kernel<T>, groups_of(power_of_two_for(width, 2 * kWarp, kBlockThreads), count), losses,
         ctc,
         Scratch<T>{{log_sums.data(), 2 * count, width, width},
                    {entered.data(), frames, width, width},
                    {grads.data(), 2 * with_grad, width, width},
                    {links.data(), with_grad, width, width}});
}

}  // namespace

void install_ctc(KernelTable& table) {
  table.for_reals([&]<class T>(Kernels& kernels) { bind<ctc_loss<T>>(kernels.ctc_loss); });
}

}  // namespace lumat::cuda
