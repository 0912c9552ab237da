#include "matrix/binding/forms.h"

namespace lumat::binding {
namespace {

std::vector<std::string> split_names(std::string_view list) {
  std::vector<std::string> names;
  while (!list.empty()) {
    const std::size_t comma = list.find(", ");
    names.emplace_back(list.substr(0, comma));
    list.remove_prefix(comma == std::string_view::npos ? list.size() : comma + 2);
  }
  return names;
}

std::string argument_list(const Operation& operation, bool with_inputs) {
  std::string text;
  const auto append = [&](const std::vector<std::string>& names) {
    for (const std::string& name : names) text += join(text.empty() ? "" : ", ", name);
  };
  if (with_inputs) append(operation.inputs);
  append(operation.parameters);
  return join(operation.name, "(", text, ")");
}

[[noreturn]] void reject_form(const Operation& operation, const std::string& problem) {
  std::string forms = join("lumat.", argument_list(operation, true));
  if (operation.inputs.size() == 1) {
    forms += join(" or ", operation.inputs[0], ":", argument_list(operation, false));
  }
  if (operation.kind != Kind::without_out) {
    forms += join(" for a new matrix, or out:", argument_list(operation, true), " to fill out");
  }
  fail(problem, "; use ", forms);
}

bool method_has_out(const Call& call, const Operation& operation) {
  if (operation.inputs.size() > 1) return true;
  const bool fits_short_form = call.count() <= 1 + static_cast<int>(operation.parameters.size());
  if (operation.kind == Kind::indexed && fits_short_form) return false;
  return operation.kind != Kind::without_out && call.argument(2, "").is_matrix();
}

struct Form : Function {
  const Operation* operation;
};

const Operation& operation_of(const Call& call) {
  return *static_cast<const Form&>(call.function()).operation;
}

bool is_out_form(const Call& call) { return method_has_out(call, operation_of(call)); }

template <bool kIsMethod>
int run_form(Call& call) {
  const Operation& operation = operation_of(call);
  return operation.body(Operands(call, operation, kIsMethod && is_out_form(call)));
}

struct Registry {
  explicit Registry(std::vector<Operation> declared) : operations(std::move(declared)) {
    for (const Operation& operation : operations) {
      const char* name = operation.name.c_str();
      functions.push_back({{name, Function::kAnyCount, run_form<false>}, &operation});
      methods.push_back({{name, Function::kAnyCount, run_form<true>, is_out_form}, &operation});
    }
  }

  std::vector<Operation> operations;
  std::vector<Form> functions;
  std::vector<Form> methods;
};

}  // namespace

Operation::Operation(std::string name, std::string_view inputs, std::string_view parameters,
                     Kind kind, std::function<int(const Operands&)> body)
    : name(std::move(name)),
      inputs(split_names(inputs)),
      parameters(split_names(parameters)),
      kind(kind),
      body(std::move(body)) {}

Operands::Operands(const Call& call, const Operation& operation, bool has_out)
    : call_(call), operation_(operation), out_(has_out ? &call.self() : nullptr) {
  const auto got = [&](int position) { return describe(call.lua(), position); };
  const bool takes_numbers =
      operation.kind == Kind::elementwise && !has_out && operation.inputs.size() > 1;
  int position = has_out ? 2 : 1;
  for (std::size_t k = 0; k < operation.inputs.size(); ++k, ++position) {
    const Argument input = call.argument(position, operation.inputs[k].c_str());
    if (takes_numbers) {
      inputs_[k] = input.matrix_or_number();
    } else if (const Box<Matrix>* box = input.box<Matrix>(); box != nullptr && *box) {
      inputs_[k] = **box;
    } else {
      reject_form(operation, join(operation.inputs[k], " must be a matrix, got ", got(position)));
    }
  }
  first_parameter_ = position;
  const int surplus = position + static_cast<int>(operation.parameters.size());
  if (call.count() >= surplus) {
    reject_form(operation, join("too many arguments, starting with ", got(surplus)));
  }
}

void enter_forms(lua_State* lua, std::vector<Operation> (*declare)()) {
  // Never destroyed, since a Lua state may be closed after the statics are.
  static const Registry& registry = *new Registry(declare());
  for (const Form& form : registry.functions) enter_function(lua, Table::module, form);
  for (const Form& form : registry.methods) enter_function(lua, Table::matrix_methods, form);

  lua_newtable(lua);
  int count = 0;
  for (const Operation& operation : registry.operations) {
    lua_pushstring(lua, operation.name.c_str());
    lua_rawseti(lua, -2, ++count);
  }
  lua_setfield(lua, static_cast<int>(Table::internal), "operations");
}

}  // namespace lumat::binding
