// cross_entropy and layer_norm, and the native steps that only the gradient rules, the layers and
// the optimizers take.
#include "matrix/ops/training/training.h"

#include "matrix/binding/catalogue.h"

namespace lumat::binding {
namespace {

Matrix cross_entropy(const Operands& x) {
  return ops::cross_entropy(x.out(), x.matrix(), x.parameter(0).indices());
}

Matrix layer_norm(const Operands& x) {
  return ops::layer_norm(x.out(), x.matrix(0), x.matrix(1), x.matrix(2),
                         x.parameter(0).number_or(ops::kLayerNormEpsilon));
}

int cross_entropy_grad(Call& call) {
  const Matrix labels = call.argument(3, "labels").indices();
  return call.push(ops::cross_entropy_grad(call.argument(1, "grad").matrix(),
                                           call.argument(2, "logits").matrix(), labels));
}

int layer_norm_grad(Call& call) {
  auto [of_a, of_gain] = ops::layer_norm_grad(
      call.argument(1, "grad").matrix(), call.argument(2, "a").matrix(),
      call.argument(3, "gain").matrix(), call.argument(4, "eps").number_or(ops::kLayerNormEpsilon),
      call.argument(5, "for the gain too").given());
  return call.push(std::move(of_a), std::move(of_gain));
}

int sgd_update(Call& call) {
  const Argument velocity = call.argument(3, "velocity");
  const Options step(call.argument(4, "step"), {"rate", "momentum", "weight_decay", "nesterov"});
  ops::sgd_update(call.self(), call.argument(2, "grad").matrix(), velocity.matrix_or_null(),
                  {step["rate"].number(), step["momentum"].number(), step["weight_decay"].number(),
                   step["nesterov"].boolean()});
  return 0;
}

int adam_update(Call& call) {
  const Options step(call.argument(5, "step"), {"rate", "beta1", "beta2", "epsilon",
                                                "root_correction", "weight_decay", "shrinkage"});
  ops::adam_update(call.self(), call.argument(2, "grad").matrix(),
                   call.argument(3, "mean").matrix(), call.argument(4, "mean_square").matrix(),
                   {step["rate"].number(), step["beta1"].number(), step["beta2"].number(),
                    step["epsilon"].number(), step["root_correction"].number(),
                    step["weight_decay"].number(), step["shrinkage"].number()});
  return 0;
}

// Makes a handle stand for another matrix, so that all who hold a parameter see it move.
int rebind(Call& call) {
  const Argument self = call.argument(1, "self");
  Box<Matrix>* box = self.box<Matrix>();
  if (box == nullptr) self.reject("a matrix");
  *box = call.argument(2, "the replacement").matrix();
  return 0;
}

constexpr Function kTrainingInternal[] = {
    {"cross_entropy_grad", 3, cross_entropy_grad},
    {"layer_norm_grad", 5, layer_norm_grad},
    {"sgd_update", 4, sgd_update, always},
    {"adam_update", 5, adam_update, always},
    {"rebind", 2, rebind, always},
};

}  // namespace

Operations training_operations() {
  return {
      returning("cross_entropy", "logits", "labels: Indices", cross_entropy),
      returning("layer_norm", "a, gain, bias", "eps?", layer_norm),
  };
}

void enter_training(lua_State* lua) { enter_functions(lua, Table::internal, kTrainingInternal); }

}  // namespace lumat::binding
