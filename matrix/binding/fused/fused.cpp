#include "matrix/binding/fused/fused.h"

#include <climits>

#include "matrix/ops/fused/fused.h"
#include "matrix/ops/fused/program_builder.h"

namespace lumat::binding {
namespace {

// program(input count, constants, steps). A step lists a name and its operands, counted from 1.
int program(Call& call) {
  ProgramBuilder builder(static_cast<int>(call.argument(1, "inputs").whole(0, INT_MAX)));
  for_entries(call, call.argument(2, "constants"), "a constant",
              [&](const Argument& constant) { builder.add_constant(constant.number()); });
  for_entries(call, call.argument(3, "steps"), "a step", [&](const Argument& step) {
    std::optional<std::string_view> name;
    std::vector<int> operands;
    for_entries(call, step, "a part of a step", [&](const Argument& part) {
      if (name) return operands.push_back(static_cast<int>(part.whole(1, INT_MAX)) - 1);
      name = part.text();
    });
    builder.add_step(name.value_or(""), operands);
  });
  return push_owned(call.lua(), std::move(builder).finish());
}

// A kernel is a table whose first entry is its program. Its arguments follow it.
class KernelCall {
 public:
  KernelCall(const Call& call, int position) : program_(program_at(call, position)) {
    static constexpr std::array<const char*, Program::kMaxInputs> kNames{
        "argument 1",  "argument 2",  "argument 3",  "argument 4",  "argument 5",  "argument 6",
        "argument 7",  "argument 8",  "argument 9",  "argument 10", "argument 11", "argument 12",
        "argument 13", "argument 14", "argument 15", "argument 16", "argument 17"};
    if (call.count() - position != program_.inputs) {
      fail("the kernel takes ", program_.inputs, program_.inputs == 1 ? " argument" : " arguments",
           ", got ", call.count() - position);
    }
    for (int k = 0; k < program_.inputs; ++k) {
      inputs_[k] = call.argument(position + 1 + k, kNames[k]).matrix_or_number();
    }
  }

  Matrix map(ops::Target out) const { return ops::fused_map(out, program_, inputs()); }
  Matrix sum(ops::Axis axis) const { return ops::fused_sum(axis, program_, inputs()); }
  Index compile(int architecture) const {
    return ops::compile_for_cuda(program_, inputs(), architecture);
  }

 private:
  static const Program& program_at(const Call& call, int position) {
    const Argument kernel = call.argument(position, "self (call methods with a colon)");
    if (kernel.type() == LUA_TTABLE) {
      lua_rawgeti(call.lua(), position, 1);
      if (Box<Program>* box = to_owned<Program>(call.lua(), lua_gettop(call.lua()))) return **box;
    }
    kernel.reject("a kernel");
  }

  std::span<const ops::Input> inputs() const { return std::span(inputs_).first(program_.inputs); }

  const Program& program_;
  std::array<ops::Input, Program::kMaxInputs> inputs_;
};

int new_result(Call& call) { return call.push(KernelCall(call, 1).map(nullptr)); }

// `out` comes first, where the tape looks for what a call changes.
int into(Call& call) {
  const KernelCall kernel(call, 2);
  kernel.map(&call.argument(1, "out").matrix());
  return call.push_self();
}

template <ops::Axis kAxis>
int sum(Call& call) {
  return call.push(KernelCall(call, 1).sum(kAxis));
}

// (architecture, kernel, arguments...), for specs on a machine without a GPU.
int compile(Call& call) {
  const auto architecture = static_cast<int>(call.argument(1, "architecture").whole(0, INT_MAX));
  return call.push(KernelCall(call, 2).compile(architecture));
}

constexpr Function kFusedInternal[] = {
    {"program", 3, program},
    {"kernel", Function::kAnyCount, new_result},
    {"kernel:compile", Function::kAnyCount, compile},
    {"kernel:into", Function::kAnyCount, into, always},
    {"kernel:rowsum", Function::kAnyCount, sum<ops::Axis::each_row>},
    {"kernel:colsum", Function::kAnyCount, sum<ops::Axis::each_col>},
    {"kernel:allsum", Function::kAnyCount, sum<ops::Axis::all>},
};

}  // namespace

void enter_fused(lua_State* lua) {
  define_owned<Program>(lua);
  enter_functions(lua, Table::internal, kFusedInternal);
}

}  // namespace lumat::binding
