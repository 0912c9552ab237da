// An operation is declared once, and its three Lua forms follow:
//   lumat.op(inputs..., parameters...)   a new result
//   out:op(inputs..., parameters...)     into out
//   a:op(parameters...)                  a new result, if a is the only input
#pragma once

#include <functional>
#include <vector>

#include "matrix/binding/call.h"

namespace lumat::binding {

class Operands;

enum class Kind : std::uint8_t {
  plain,
  elementwise,  // outside the out form, inputs may be numbers; lumat.fn has the operation too
  without_out,  // the results are two, or are not matrices
};

// An input, a parameter or a result. Types are named as in lua/lumat/types/, less the "lumat.".
struct Declared {
  std::string name;
  std::string type;
  bool is_optional;
};

struct Operation {
  // The lists read like "a, b" or "idx: Indices, eps?". Without a type, a parameter is a number,
  // and an input or a result is a Matrix.
  Operation(std::string name, std::string_view inputs, std::string_view parameters,
            std::string_view results, Kind kind, std::function<int(const Operands&)> body);

  std::string name;
  std::vector<Declared> inputs;
  std::vector<Declared> parameters;
  std::vector<Declared> results;
  Kind kind;
  std::function<int(const Operands&)> body;  // returns how many results it pushed
};

// Every operation: see catalogue.h.
const std::vector<Operation>& catalogue();

// A call's arguments, whichever form it has.
class Operands {
 public:
  Operands(const Call& call, const Operation& operation, bool has_out);

  const Call& call() const { return call_; }
  ops::Target out() const { return out_; }
  ops::Input input(int k) const { return inputs_[k]; }
  std::span<const ops::Input> inputs() const { return {inputs_.data(), operation_.inputs.size()}; }
  const Matrix& matrix(int k = 0) const { return *inputs_[k].matrix; }
  // For an input that is declared with another type than Matrix.
  Argument raw_input(int k) const {
    return call_.argument(k + (out_ != nullptr ? 2 : 1), operation_.inputs[k].name.c_str());
  }
  Argument parameter(int k) const {
    return call_.argument(first_parameter_ + k, operation_.parameters[k].name.c_str());
  }

  // Pushes the new matrix, or `out` itself.
  int result(Matrix matrix) const {
    return out_ != nullptr ? call_.push_self() : call_.push(std::move(matrix));
  }

 private:
  const Call& call_;
  const Operation& operation_;
  ops::Target out_;
  std::array<ops::Input, MapArguments::kMaxInputs> inputs_;
  int first_parameter_;
};

}  // namespace lumat::binding
