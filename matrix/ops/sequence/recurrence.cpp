#include "matrix/ops/sequence/recurrence.h"

#include <numeric>

#include "matrix/ops/companion.h"

namespace lumat::ops {
namespace {

// A layer's sequences, in the kernels' order: from the longest to the shortest.
class Schedule {
 public:
  Schedule(const RecurrentLayer& layer, Index rows)
      : layer_(layer),
        rows_(rows),
        units_(layer.weight.cols()),
        count_(layer.lengths ? std::ssize(*layer.lengths) : 1),
        tables_(make_tables()) {
    check_real(layer.weight.dtype());
    if (layer.weight.empty()) fail("weight_hh must not be empty");
    check_companion("weight_hh", layer.weight, layer.weight, {gates_shape().cols, units_});
    precision_ = layer.factors.precision(layer.weight, count_);
    weight_ = layer.factors.prepare(layer.weight, precision_);
  }

  Shape gates_shape() const { return {rows_, blocks().gates * units_}; }
  Shape saved_shape() const { return {rows_, blocks().saved * units_}; }
  Shape state_shape() const { return {count_, blocks().state * units_}; }
  Shape result_shape() const { return {rows_ + blocks().state * count_, units_}; }

  // The two parts of a gap-free result, or of its gradient.
  Matrix outputs_in(const Matrix& result) const { return result.block(0, 0, {rows_, units_}); }
  Matrix state_in(const Matrix& result) const {
    return result.block(rows_, 0, {result.rows() - rows_, units_}).reshaped(state_shape());
  }

  // A copy in the kernels' order, or zeros for null.
  Matrix sorted(const Matrix* state) const {
    Matrix result(state_shape(), layer_.weight.placement());
    state != nullptr ? take_rows(result, *state, kOrder) : fill(result, 0);
    return result;
  }
  void unsort(const Matrix& out, const Matrix& state) const { take_rows(out, state, kRanks); }

  Recurrence recurrence(View saved) const {
    return {
        layer_.cell, weight_.view(), sorted_lengths_, table(kFirstRows), layer_.reverse ? -1 : 1,
        precision_,  saved};
  }

 private:
  // The first two count from 1.
  enum Table : std::uint8_t { kOrder, kRanks, kFirstRows, kTableCount };

  CellBlocks blocks() const { return blocks_of(layer_.cell); }
  const Index* table(Table which) const { return tables_.data<Index>() + which * count_; }

  void take_rows(const Matrix& out, const Matrix& in, Table rows) const {
    if (!out.empty()) in.kernels().take_rows(out.view(), in.view(), table(rows));
  }

  // In one matrix, which reaches a GPU in one copy.
  Matrix make_tables() {
    const std::vector<Index> starts = sequence_starts(layer_.lengths, rows_);
    const auto length_of = [&](Index sequence) { return starts[sequence + 1] - starts[sequence]; };
    std::vector<Index> order(count_);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](Index a, Index b) { return length_of(a) > length_of(b); });
    std::vector<Index> tables(kTableCount * count_);
    for (Index rank = 0; rank < count_; ++rank) {
      const Index sequence = order[rank];
      sorted_lengths_.push_back(length_of(sequence));
      tables[kOrder * count_ + rank] = sequence + 1;
      tables[kRanks * count_ + sequence] = rank + 1;
      tables[kFirstRows * count_ + rank] =
          layer_.reverse ? starts[sequence + 1] - 1 : starts[sequence];
    }
    return int_row(tables, layer_.weight.device());
  }

  const RecurrentLayer& layer_;
  Index rows_;
  Index units_;
  Index count_;
  std::vector<Index> sorted_lengths_;
  Matrix tables_;
  Precision precision_;
  Matrix weight_ = layer_.weight;
};

}  // namespace

RecurrentOutputs recur(const RecurrentLayer& layer, const Matrix* bias, const Matrix& projected,
                       const Matrix* first_state, bool saves) {
  const Matrix& weight = layer.weight;
  const Schedule schedule(layer, projected.rows());
  check_companion("the projected input", projected, weight, schedule.gates_shape());
  if (bias != nullptr) check_companion("bias_hh", *bias, weight, {1, weight.rows()});
  if (first_state != nullptr)
    check_companion("the state", *first_state, weight, schedule.state_shape());

  RecurrentOutputs outputs{Matrix(schedule.result_shape(), weight.placement())};
  if (saves) outputs.saved.emplace(schedule.saved_shape(), weight.placement());
  const Matrix state = schedule.sorted(first_state);
  Recurrence recurrence = schedule.recurrence(saves ? outputs.saved->view() : View{});
  recurrence.projected = projected.view();
  recurrence.bias = bias != nullptr ? bias->data() : nullptr;
  recurrence.state = state.view();
  recurrence.out = schedule.outputs_in(outputs.result).view();
  if (!projected.empty()) weight.kernels().recur(recurrence);
  schedule.unsort(schedule.state_in(outputs.result), state);
  return outputs;
}

RecurrentGradients recur_grad(const RecurrentLayer& layer, const Matrix& grad,
                              const Matrix& saved) {
  const Matrix& weight = layer.weight;
  const Schedule schedule(layer, saved.rows());
  check_companion("saved", saved, weight, schedule.saved_shape());
  check_companion("grad", grad, weight, schedule.result_shape());

  RecurrentGradients grads{Matrix(schedule.state_shape(), weight.placement()),
                           Matrix(schedule.gates_shape(), weight.placement())};
  if (layer.cell == Cell::gru) grads.recurrent.emplace(schedule.gates_shape(), weight.placement());
  const Matrix of_result = without_gaps(grad);
  const Matrix of_last_state = schedule.state_in(of_result);
  const Matrix of_state = schedule.sorted(&of_last_state);
  if (!saved.empty()) {
    weight.kernels().recur_grad(
        {schedule.outputs_in(of_result).view(), of_state.view(), grads.projected.view(),
         grads.recurrent.value_or(grads.projected).view()},
        schedule.recurrence(saved.view()));
  }
  schedule.unsort(grads.first_state, of_state);
  return grads;
}

}  // namespace lumat::ops
