// A kernel written in Lua, as back ends see it: a list of steps over the elementwise formulas.
#pragma once

#include <string>
#include <vector>

#include "kernels/backend.h"

// Beside the formulas, a step can be one of these, from step_functions.inc.
#define LUMAT_STEP_FUNCTIONS(X) \
  X(sin, "a", "", reals)        \
  X(cos, "a", "", reals)        \
  X(erf, "a", "", reals)        \
  X(floor, "a", "", reals)      \
  X(power, "a, p", "", reals)

#define LUMAT_STEP_KINDS(X) LUMAT_FORMULAS(X) LUMAT_STEP_FUNCTIONS(X)

namespace lumat {

struct StepKind {
  std::string_view name;
  int operands;  // a formula's inputs, then its parameters
};

#define LUMAT_KIND(name, inputs, parameters, domain) \
  StepKind{#name, count_names(inputs) + count_names(parameters)},
inline constexpr std::array kStepKinds{LUMAT_STEP_KINDS(LUMAT_KIND)};
#undef LUMAT_KIND

// Values lie in numbered slots: the inputs, then the constants, then temporaries, which are reused.
// No step writes a slot that it reads, and the last step gives the result.
struct Program {
  static constexpr int kMaxInputs = 17;  // a kernel's 16, and the error that its gradient takes
  static constexpr int kMaxValues = 1 << 15;

  struct Step {
    int kind;  // in kStepKinds
    int result;
    std::array<int, MapArguments::kMaxInputs> operands;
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
