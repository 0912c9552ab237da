// Makes a Program from a list of values, and refuses any list that a back end could not run.
#pragma once

#include "kernels/common/fused/program.h"

namespace lumat {

// Values are numbered from 0 as they come: the inputs, then the constants, then the steps.
class ProgramBuilder {
 public:
  explicit ProgramBuilder(int inputs);

  void add_constant(double value);
  void add_step(std::string_view name, std::span<const int> operands);
  Program finish() &&;

 private:
  int next_value() const;

  // Until it is finished, each value has a slot of its own.
  Program program_;
};

}  // namespace lumat
