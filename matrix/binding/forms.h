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
  elementwise,  // outside the out form, inputs may be numbers
  indexed,      // the first parameter may be a matrix, so the form follows from the argument count
  without_out,  // the results are two, or are not matrices
};

struct Operation {
  // `inputs` and `parameters` are lists of names such as "a, b".
  Operation(std::string name, std::string_view inputs, std::string_view parameters, Kind kind,
            std::function<int(const Operands&)> body);

  std::string name;
  std::vector<std::string> inputs;
  std::vector<std::string> parameters;
  Kind kind;
  std::function<int(const Operands&)> body;  // returns how many results it pushed
};

// A call's arguments, whichever form it has.
class Operands {
 public:
  Operands(const Call& call, const Operation& operation, bool has_out);

  const Call& call() const { return call_; }
  ops::Target out() const { return out_; }
  ops::Input input(int k) const { return inputs_[k]; }
  std::span<const ops::Input> inputs() const { return {inputs_.data(), operation_.inputs.size()}; }
  const Matrix& matrix(int k = 0) const { return *inputs_[k].matrix; }
  Argument parameter(int k) const {
    return call_.argument(first_parameter_ + k, operation_.parameters[k].c_str());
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

// Enters each operation in the module and among the methods, and lists their names in
// internal.operations. `declare` is called once in the process.
void enter_forms(lua_State* lua, std::vector<Operation> (*declare)());

}  // namespace lumat::binding
