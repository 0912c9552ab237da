// One step of an LSTM or a GRU for one sequence, and its gradient, once for all devices. A back end
// includes this file after formulas.inc, where it has defined LUMAT_ON_DEVICE.
//
// `units` stands for one hidden unit on a GPU, and for a vector of them on the CPU. units.get(row,
// k) and units.set(row, k, value) reach their place in block k of a row.

namespace gates {

using formulas::sigmoid;
using formulas::sigmoid_grad;
using formulas::tanh;
using formulas::tanh_grad;

// Fills the first blocks of a row.
template <class Units, class T, class... Values>
LUMAT_ON_DEVICE void set_blocks(const Units& units, T* row, Values... values) {
  int block = 0;
  (units.set(row, block++, values), ...);
}

// Block k of h·weightᵀ + bias.
template <class Units, class T>
LUMAT_ON_DEVICE auto from_state(const Units& units, const Gates<T>& gates, Index sequence, int k) {
  const auto product = units.get(gates.recurrent.row(sequence), k);
  return gates.bias == nullptr ? product : product + units.get(gates.bias, k);
}

template <class Units, class T>
LUMAT_ON_DEVICE auto from_both(const Units& units, const Gates<T>& gates, Index sequence, Index row,
                               int k) {
  return units.get(gates.projected.row(row), k) + from_state(units, gates, sequence, k);
}

struct Lstm {
  template <class Units, class T>
  LUMAT_ON_DEVICE static void apply(const Units& units, const Gates<T>& gates, Index sequence,
                                    Index row) {
    T* state = gates.state.row(sequence);
    const auto input = sigmoid(from_both(units, gates, sequence, row, 0));
    const auto forget = sigmoid(from_both(units, gates, sequence, row, 1));
    const auto candidate = tanh(from_both(units, gates, sequence, row, 2));
    const auto output = sigmoid(from_both(units, gates, sequence, row, 3));
    const auto old_c = units.get(state, 1);
    if (gates.saved.data != nullptr) {
      set_blocks(units, gates.saved.row(row), units.get(state, 0), old_c, input, forget, candidate,
                 output);
    }
    const auto c = forget * old_c + input * candidate;
    const auto h = output * tanh(c);
    set_blocks(units, state, h, c);
    set_blocks(units, gates.out.row(row), h);
  }

  // The product then adds to the gradient of h what reaches it through the gates.
  template <class Units, class T>
  LUMAT_ON_DEVICE static void apply(const Units& units, const GatesGrad<T>& gates, Index sequence,
                                    Index row) {
    const T* saved = gates.saved.row(row);
    T* state_grad = gates.state_grad.row(sequence);
    using V = decltype(units.get(saved, 0));
    const V old_c = units.get(saved, 1);
    const V input = units.get(saved, 2);
    const V forget = units.get(saved, 3);
    const V candidate = units.get(saved, 4);
    const V output = units.get(saved, 5);
    const V squashed_c = tanh(forget * old_c + input * candidate);

    const V h_grad = units.get(state_grad, 0) + units.get(gates.out_grad.row(row), 0);
    const V c_grad = units.get(state_grad, 1) + tanh_grad(h_grad * output, squashed_c);
    const V input_grad = sigmoid_grad(c_grad * candidate, input);
    const V forget_grad = sigmoid_grad(c_grad * old_c, forget);
    const V candidate_grad = tanh_grad(c_grad * input, candidate);
    const V output_grad = sigmoid_grad(h_grad * squashed_c, output);
    set_blocks(units, gates.projected_grad.row(row), input_grad, forget_grad, candidate_grad,
               output_grad);
    set_blocks(units, gates.recurrent.row(sequence), input_grad, forget_grad, candidate_grad,
               output_grad);
    set_blocks(units, state_grad, V(0), c_grad * forget);
  }
};

struct Gru {
  template <class Units, class T>
  LUMAT_ON_DEVICE static void apply(const Units& units, const Gates<T>& gates, Index sequence,
                                    Index row) {
    T* state = gates.state.row(sequence);
    const auto reset = sigmoid(from_both(units, gates, sequence, row, 0));
    const auto update = sigmoid(from_both(units, gates, sequence, row, 1));
    const auto recalled = from_state(units, gates, sequence, 2);
    const auto candidate = tanh(units.get(gates.projected.row(row), 2) + reset * recalled);
    const auto old_h = units.get(state, 0);
    if (gates.saved.data != nullptr)
      set_blocks(units, gates.saved.row(row), old_h, reset, update, recalled, candidate);
    const auto h = candidate + update * (old_h - candidate);
    set_blocks(units, state, h);
    set_blocks(units, gates.out.row(row), h);
  }

  template <class Units, class T>
  LUMAT_ON_DEVICE static void apply(const Units& units, const GatesGrad<T>& gates, Index sequence,
                                    Index row) {
    const T* saved = gates.saved.row(row);
    T* state_grad = gates.state_grad.row(sequence);
    using V = decltype(units.get(saved, 0));
    const V old_h = units.get(saved, 0);
    const V reset = units.get(saved, 1);
    const V update = units.get(saved, 2);
    const V recalled = units.get(saved, 3);
    const V candidate = units.get(saved, 4);

    const V h_grad = units.get(state_grad, 0) + units.get(gates.out_grad.row(row), 0);
    const V candidate_grad = tanh_grad(h_grad * (V(1) - update), candidate);
    const V reset_grad = sigmoid_grad(candidate_grad * recalled, reset);
    const V update_grad = sigmoid_grad(h_grad * (old_h - candidate), update);
    const V recalled_grad = candidate_grad * reset;
    set_blocks(units, gates.projected_grad.row(row), reset_grad, update_grad, candidate_grad);
    set_blocks(units, gates.recurrent_grad.row(row), reset_grad, update_grad, recalled_grad);
    set_blocks(units, gates.recurrent.row(sequence), reset_grad, update_grad, recalled_grad);
    set_blocks(units, state_grad, h_grad * update);
  }
};

}  // namespace gates
