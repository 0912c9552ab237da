// The CTC loss, and its gradient. A thread takes whole sequences, and a vector takes neighbouring
// positions of the target.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/sequence/ctc.cpp"
#include "kernels/common/sequence/ctc.h"

#include <hwy/foreach_target.h>

#include "kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace lumat::cpu::HWY_NAMESPACE {

#define LUMAT_ON_DEVICE HWY_INLINE
#include "kernels/common/sequence/ctc.inc"

// The states of one sequence, in rows of scratch memory that have an element for each position.
template <class T>
class Lattice {
 public:
  static constexpr Index kN = kLanes<T>;

  static Index scratch_size(const Ctc& ctc) {
    const Index frames = ctc.grad.data != nullptr ? ctc.most_frames + 1 : 1;
    return (kFixedRows + 2 * frames) * stride_for(ctc.most_labels);
  }

  Lattice(const Ctc& ctc, Index number, T* scratch)
      : sequence_(ctc, number),
        blank_(ctc.blank),
        saves_(ctc.grad.data != nullptr),
        width_(round_up(sequence_.label_count + 1, kN)),
        stride_(stride_for(sequence_.label_count)),
        first_row_(scratch + kMargin) {
    for (Index u = 0; u < width_; ++u) row(kRepeats)[u] = sequence_.repeats(u);
  }

  HWY_NOINLINE T loss() const {
    fill_states(-kInfinity<T>);
    row(kBlanks)[0] = 0;
    T* label_log_probs = row(kSpare);
    double taken_off = 0;
    T largest = 0;
    for (Index t = 0; t < sequence_.frames(); ++t) {
      const T* frame = sequence_.log_probs.row(t);
      for (Index u = 0; u < sequence_.label_count; ++u)
        label_log_probs[u] = frame[sequence_.labels[u]] - largest;
      taken_off += largest;
      largest = step_forward(t, frame[blank_] - largest, label_log_probs);
    }
    step_forward(sequence_.frames(), 0, label_log_probs);
    return static_cast<T>(0 - taken_off - row(kBlanks)[sequence_.label_count]);
  }

  // After loss().
  HWY_NOINLINE void write_gradient() const {
    fill_states(0);
    row(kBlanks)[sequence_.label_count] = -1;
    const T* labels = row(kLabels);
    const T* to_label_before = row(kSpare);
    for (Index t = sequence_.frames() - 1; t >= 0; --t) {
      T* frame = sequence_.grad.row(t);
      frame[blank_] = step_backward(t + 1);
      for (Index u = 0; u < sequence_.label_count; ++u)
        frame[sequence_.labels[u]] += labels[u] + to_label_before[u + 1];
    }
  }

 private:
  // Two rows of fractions for each frame follow these.
  enum Row : std::uint8_t { kBlanks, kLabels, kSpare, kRepeats, kFixedRows };
  // Before each row, for the neighbours of the first and the last position.
  static constexpr Index kMargin = kPerLine<T>;

  static Index stride_for(Index labels) { return kMargin + round_up(labels + 1, kMargin); }

  T* row(Index number) const { return first_row_ + number * stride_; }
  T* fractions(Index t) const { return row(kFixedRows + (saves_ ? 2 * t : 0)); }
  void fill_states(T value) const { std::fill(first_row_ - kMargin, row(kRepeats), value); }

  // Returns the largest state. Going down, each vector reads its neighbour before that changes.
  HWY_NOINLINE T step_forward(Index t, T blank_log_prob, const T* label_log_probs) const {
    const auto [blanks, labels, repeats] = std::array{row(kBlanks), row(kLabels), row(kRepeats)};
    const auto [blanks_entered, labels_entered] = std::array{fractions(t), fractions(t) + stride_};
    Vec<T> largest(-kLargest<T>);
    for (Index u = width_ - kN; u >= 0; u -= kN) {
      const auto [log_sums, entered] =
          lattice::step_forward<Vec<T>>({load(blanks + u), load(labels + u)}, load(labels + u - 1),
                                        load(repeats + u) > Vec<T>(0));
      const Vec<T> blank = log_sums.blank + Vec<T>(blank_log_prob);
      const Vec<T> label = log_sums.label + load(label_log_probs + u);
      store(blank, blanks + u);
      store(label, labels + u);
      store(entered.blank, blanks_entered + u);
      store(entered.label, labels_entered + u);
      largest = select(blank > largest, blank, largest);
      largest = select(label > largest, label, largest);
    }
    return hn::GetLane(hn::MaxOfLanes(Tag<T>(), largest.raw));
  }

  // From the gradients of the states of frame t to those of the frame before. Returns the sum of
  // the blanks'.
  HWY_INLINE T step_backward(Index t) const {
    const auto [blanks, labels, repeats] = std::array{row(kBlanks), row(kLabels), row(kRepeats)};
    const auto [blanks_entered, labels_entered] = std::array{fractions(t), fractions(t) + stride_};
    T* to_label_before = row(kSpare);
    Vec<T> of_blanks(0);
    for (Index u = 0; u < width_; u += kN) {
      const auto [stayed, left] = lattice::step_backward<Vec<T>>(
          {load(blanks + u), load(labels + u) + load(to_label_before + u + 1)},
          {load(blanks_entered + u), load(labels_entered + u)}, load(repeats + u) > Vec<T>(0));
      store(stayed.blank, blanks + u);
      store(stayed.label, labels + u);
      store(left, to_label_before + u);
      of_blanks = of_blanks + stayed.blank;
    }
    return sum_of_lanes(of_blanks);
  }

  CtcSequence<T> sequence_;
  Index blank_;
  bool saves_;
  Index width_;
  Index stride_;
  T* first_row_;
};

template <class T>
void ctc_loss(Out<T> losses, const Ctc& ctc) {
  constexpr Index kCostPerPosition = 32;
  const Index cost = ctc.log_probs.rows * (ctc.most_labels + 1) * kCostPerPosition;
  const Index tasks = cost < kTaskElements ? 1 : std::min<Index>(losses.rows, thread_count());
  const Index size = Lattice<T>::scratch_size(ctc);
  const Buffer<T> scratch(scratch_pool(), tasks * size);
  for_tasks(tasks, [&](Index task) {
    for (Index number = task; number < losses.rows; number += tasks) {
      const Lattice<T> lattice(ctc, number, scratch.data() + task * size);
      const T loss = losses.at(number, 0) = lattice.loss();
      if (ctc.grad.data != nullptr && loss != kInfinity<T>) lattice.write_gradient();
    }
  });
}

void install_ctc(KernelTable& table) {
  table.for_reals([]<class T>(Kernels& kernels) { bind<ctc_loss<T>>(kernels.ctc_loss); });
}

}  // namespace lumat::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
LUMAT_DISPATCH(install_ctc)
#endif
