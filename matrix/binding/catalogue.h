// The catalogue: one declaration of each operation. Its Lua forms, lumat.fn, the editor's types and
// the specs' random calls all follow from it.
#pragma once

#include "matrix/binding/forms.h"

namespace lumat::binding {

using Operations = std::vector<Operation>;

// For the usual operation, whose one result is the matrix that compute(operands) returns.
template <class Compute>
Operation returning(std::string name, std::string_view inputs, std::string_view parameters,
                    Compute compute, Kind kind = Kind::plain) {
  return {std::move(name), inputs, parameters,
          "result",        kind,   [compute](const Operands& x) { return x.result(compute(x)); }};
}

// Each is in the file of its name. operations.cpp has the rest.
Operations attention_operations();
Operations batch_norm_operations();
Operations convolution_operations();
Operations normalize_operations();
Operations pooling_operations();
Operations product_operations();
Operations training_operations();

}  // namespace lumat::binding
