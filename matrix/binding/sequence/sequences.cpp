// The native steps of recurrent layers and of the CTC loss. While lumat.grad records, each has a
// second result, which is what its gradient rule needs.
#include "matrix/binding/call.h"
#include "matrix/ops/sequence/ctc.h"
#include "matrix/ops/sequence/recurrence.h"

namespace lumat::binding {
namespace {

int push_with(const Call& call, Matrix result, std::optional<Matrix> saved) {
  return saved ? call.push(std::move(result), std::move(*saved)) : call.push(std::move(result));
}

// The first four arguments of recur and of recur_grad.
ops::RecurrentLayer read_layer(const Call& call) {
  static constexpr std::array<std::string_view, 2> kCells{"LSTM", "GRU"};
  return {static_cast<Cell>(call.argument(1, "cell").choice(kCells)),
          call.argument(2, "lengths").lengths(), call.argument(3, "reverse").boolean(),
          call.argument(4, "weight_hh").matrix(), call.factors()};
}

int recur(Call& call) {
  auto [result, saved] =
      ops::recur(read_layer(call), call.argument(5, "bias_hh").matrix_or_null(),
                 call.argument(6, "projected").matrix(), call.argument(7, "state").matrix_or_null(),
                 call.session().is_recording);
  return push_with(call, std::move(result), std::move(saved));
}

int recur_grad(Call& call) {
  auto [state, projected, recurrent] = ops::recur_grad(
      read_layer(call), call.argument(5, "grad").matrix(), call.argument(6, "saved").matrix());
  return call.push(std::move(state)) + push_with(call, std::move(projected), std::move(recurrent));
}

int ctc_loss(Call& call) {
  const Matrix& log_probs = call.argument(1, "log_probs").matrix();
  auto [losses, grad] = ops::ctc_loss(
      log_probs, call.argument(2, "lengths").lengths(),
      {call.argument(3, "labels").indices(), call.argument(4, "label counts").lengths(),
       call.argument(5, "blank").whole(1, log_probs.cols())},
      call.session().is_recording);
  return push_with(call, std::move(losses), std::move(grad));
}

constexpr Function kSequencesInternal[] = {
    {"recur", 7, recur},
    {"recur_grad", 6, recur_grad},
    {"ctc_loss", 5, ctc_loss},
};

}  // namespace

void enter_sequences(lua_State* lua) { enter_functions(lua, Table::internal, kSequencesInternal); }

}  // namespace lumat::binding
