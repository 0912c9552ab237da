// Connectionist temporal classification over packed sequences. ctc.inc has the method.
#pragma once

#include "kernels/view.h"

namespace lumat {

// Classes and rows count from 0. There may be no frames, and no labels.
struct Ctc {
  View log_probs;             // frames × classes
  View grad;                  // likewise, filled with zeros; or with null data if it is not wanted
  const Index* frame_starts;  // for each sequence, and then the end
  const Index* label_starts;  // likewise
  const Index* labels;
  Index blank;
  Index most_frames;  // of one sequence
  Index most_labels;
};

template <class T>
struct CtcSequence {
  In<T> log_probs;
  Out<T> grad;
  const Index* labels;
  Index label_count;

  LUMAT_ANY_DEVICE CtcSequence(const Ctc& ctc, Index number)
      : log_probs(rows_of<const T>(ctc.log_probs, ctc.frame_starts + number)),
        grad(rows_of<T>(ctc.grad, ctc.frame_starts + number)),
        labels(ctc.labels + ctc.label_starts[number]),
        label_count(ctc.label_starts[number + 1] - ctc.label_starts[number]) {}

  LUMAT_ANY_DEVICE Index frames() const { return log_probs.rows; }
  LUMAT_ANY_DEVICE bool repeats(Index position) const {
    return position > 0 && position < label_count && labels[position] == labels[position - 1];
  }

 private:
  template <class Element>
  LUMAT_ANY_DEVICE static Strided<Element> rows_of(View all, const Index* starts) {
    return {static_cast<Element*>(all.data) + starts[0] * all.stride, starts[1] - starts[0],
            all.cols, all.stride};
  }
};

}  // namespace lumat
