// A kernel written in Lua, as back ends see it: a list of steps over the elementwise formulas.
#pragma once

#include <string>
#include <vector>

#include "kernels/backend.h"

namespace lumat {

// Values lie in numbered slots: the inputs, then the constants, then temporaries, which are reused.
// No step writes a slot that it reads, and the last step gives the result.
struct Program {
  static constexpr int kMaxInputs = 17;  // a kernel's 16, and the gradient of its result
  static constexpr int kMaxValues = 1 << 15;

  struct Step {
    Formula formula;
    int result;
    std::array<int, MapArguments::kMaxInputs> operands;  // its inputs, then its parameters
  };

  int inputs = 0;
  std::vector<double> constants;
  int slots = 0;
  std::vector<Step> steps;
  // The same for programs that compute the same in the same way.
  std::string identity;

  int first_temporary() const { return inputs + static_cast<int>(constants.size()); }
};

// A program with its inputs, which stretch to rows×cols.
struct Fused {
  const Program* program;
  Index rows;
  Index cols;
  std::array<Operand, Program::kMaxInputs> operands;

  std::span<const Operand> inputs() const { return std::span(operands).first(program->inputs); }
};

}  // namespace lumat
