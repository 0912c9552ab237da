#include "matrix/ops/fused/program_builder.h"

#include <algorithm>
#include <numeric>

#include "kernels/common/elementwise/formula_table.h"

namespace lumat {
namespace {

std::span<int> operands_of(Program::Step& step) {
  return std::span(step.operands).first(info(step.formula).operands);
}

// The slot that was freed last is taken first, since it is still in cache.
void reuse_temporaries(Program& program) {
  const int values = program.steps.back().result + 1;
  std::vector<int> reads_left(values);
  for (Program::Step& step : program.steps) {
    for (const int value : operands_of(step)) ++reads_left[value];
  }
  std::vector<int> slot_of(values);
  std::iota(slot_of.begin(), slot_of.end(), 0);
  std::vector<int> free_slots;
  program.slots = program.first_temporary();
  for (Program::Step& step : program.steps) {
    if (free_slots.empty()) free_slots.push_back(program.slots++);
    step.result = slot_of[step.result] = free_slots.back();
    free_slots.pop_back();
    for (int& operand : operands_of(step)) {
      const bool is_spent = --reads_left[operand] == 0 && operand >= program.first_temporary();
      operand = slot_of[operand];
      if (is_spent) free_slots.push_back(operand);
    }
  }
}

template <class T>
std::string_view bytes_of(const std::vector<T>& list) {
  return {reinterpret_cast<const char*>(list.data()), list.size() * sizeof(T)};
}

}  // namespace

ProgramBuilder::ProgramBuilder(int inputs) {
  if (inputs < 1 || inputs > Program::kMaxInputs) {
    fail("a program has 1 to ", Program::kMaxInputs, " inputs, got ", inputs);
  }
  program_.inputs = inputs;
}

int ProgramBuilder::next_value() const {
  const int value = program_.first_temporary() + static_cast<int>(program_.steps.size());
  if (value == Program::kMaxValues) fail("a program has at most ", Program::kMaxValues, " values");
  return value;
}

void ProgramBuilder::add_constant(double value) {
  if (next_value() != program_.first_temporary()) fail("constants must come before the steps");
  program_.constants.push_back(value);
}

void ProgramBuilder::add_step(std::string_view name, std::span<const int> operands) {
  const auto* row = std::find_if(kFormulas.begin(), kFormulas.end(),
                                 [&](const FormulaInfo& known) { return known.name == name; });
  if (row == kFormulas.end()) fail("there is no formula \"", name, "\"");
  if (std::ssize(operands) != row->operands) {
    fail(name, " takes ", row->operands, " operands, got ", operands.size());
  }
  Program::Step step{row->formula, next_value(), {}};
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (operands[k] < 0 || operands[k] >= step.result) fail(name, " reads a value not yet made");
    step.operands[k] = operands[k];
  }
  program_.steps.push_back(step);
}

Program ProgramBuilder::finish() && {
  if (program_.steps.empty()) fail("a program needs a step");
  reuse_temporaries(program_);
  program_.identity = join(program_.inputs, " ", program_.constants.size(), " ",
                           bytes_of(program_.constants), bytes_of(program_.steps));
  return std::move(program_);
}

}  // namespace lumat
