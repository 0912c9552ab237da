// The recursion of CTC and its derivative, once for all devices. A back end includes this file
// after formulas.inc, where it has defined LUMAT_ON_DEVICE. V is as it is there.
//
// Position u of a target has two states: the blank before label u, and that label. A further
// position has the last blank. Going forward, each state holds the logarithm of the probability of
// all paths that end in it. The largest of a frame is taken off the next, so that float keeps its
// precision in a long sequence. After the last frame, one more step gathers the complete paths in
// the last blank.
//
// Each step also gives the fraction of a state's probability that came from the state before it.
// The gradient follows these fractions back from the last blank, with no further logarithms.

namespace lattice {

using math::select;

template <class V>
struct Merged {
  V log_sum;
  V entered;  // the fraction that is from `entering`
};

template <class V>
LUMAT_ON_DEVICE Merged<V> merge(V staying, V entering) {
  // Two of -inf have no difference.
  const V ratio = math::exp(select(staying == entering, V(0), -math::abs(staying - entering)));
  const V sum = V(1) + ratio;
  const auto most_stays = staying > entering;
  return {select(most_stays, staying, entering) + math::log(sum),
          select(most_stays, ratio, V(1)) / sum};
}

template <class V>
struct Position {
  V blank;
  V label;
};

template <class V>
struct ForwardStep {
  Position<V> log_sums;  // before the frame's own log-probabilities are added
  Position<V> entered;
};

// A label can be entered from wherever its blank can, unless it repeats the label before.
template <class V, class Mask>
LUMAT_ON_DEVICE ForwardStep<V> step_forward(Position<V> old, V label_before, Mask repeats) {
  const Merged<V> blank = merge(old.blank, label_before);
  const Merged<V> label = merge(old.label, select(repeats, old.blank, blank.log_sum));
  return {{blank.log_sum, label.log_sum}, {blank.entered, label.entered}};
}

template <class V>
struct BackwardStep {
  Position<V> stayed;
  V to_label_before;
};

// Divides the gradient of a position among the states of the frame before.
template <class V, class Mask>
LUMAT_ON_DEVICE BackwardStep<V> step_backward(Position<V> grad, Position<V> entered, Mask repeats) {
  const V left_label = grad.label * entered.label;
  const V to_label_before = (grad.blank + select(repeats, V(0), left_label)) * entered.blank;
  return {{grad.blank + left_label - to_label_before, grad.label - left_label}, to_label_before};
}

}  // namespace lattice
