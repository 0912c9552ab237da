#include "matrix/binding/forms.h"

#include <algorithm>

namespace lumat::binding {
namespace {

// Removes the text up to the separator, and the separator, and returns that text.
std::string_view take_until(std::string_view& text, std::string_view separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + separator.size()));
  return taken;
}

std::vector<Declared> parse_list(std::string_view list, std::string_view default_type) {
  std::vector<Declared> entries;
  while (!list.empty()) {
    std::string_view entry = take_until(list, ", ");
    std::string_view name = take_until(entry, ": ");
    const bool is_optional = name.ends_with('?');
    entries.push_back({std::string(take_until(name, "?")),
                       std::string(entry.empty() ? default_type : entry), is_optional});
  }
  return entries;
}

std::string argument_list(const Operation& operation, bool with_inputs) {
  std::string text;
  const auto append = [&](const std::vector<Declared>& list) {
    for (const Declared& entry : list) text += join(text.empty() ? "" : ", ", entry.name);
  };
  if (with_inputs) append(operation.inputs);
  append(operation.parameters);
  return join(operation.name, "(", text, ")");
}

[[noreturn]] void reject_form(const Operation& operation, const std::string& problem) {
  std::string forms = join("lumat.", argument_list(operation, true));
  if (operation.inputs.size() == 1) {
    forms += join(" or ", operation.inputs[0].name, ":", argument_list(operation, false));
  }
  if (operation.kind != Kind::without_out) {
    forms += join(" for a new matrix, or out:", argument_list(operation, true), " to fill out");
  }
  fail(problem, "; use ", forms);
}

bool method_has_out(const Call& call, const Operation& operation) {
  if (operation.inputs.size() > 1) return true;
  if (operation.kind == Kind::without_out || !call.argument(2, "").is_matrix()) return false;
  // Indices may be a matrix too, and then only the count of the arguments tells the form.
  const bool is_indexed =
      !operation.parameters.empty() && operation.parameters[0].type == "Indices";
  return !is_indexed || call.count() > 1 + std::ssize(operation.parameters);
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

struct Forms {
  Forms() {
    for (const Operation& operation : catalogue()) {
      const char* name = operation.name.c_str();
      functions.push_back({{name, Function::kAnyCount, run_form<false>}, &operation});
      methods.push_back({{name, Function::kAnyCount, run_form<true>, is_out_form}, &operation});
    }
  }

  std::vector<Form> functions;
  std::vector<Form> methods;
};

// Appends the entries to the Lua list on top of the stack.
void append_declared(const Call& call, const std::vector<Declared>& entries) {
  lua_State* lua = call.lua();
  for (const Declared& entry : entries) {
    lua_createtable(lua, 0, 3);
    call.push(entry.name, entry.type, entry.is_optional);
    lua_setfield(lua, -4, "is_optional");
    lua_setfield(lua, -3, "type");
    lua_setfield(lua, -2, "name");
    lua_rawseti(lua, -2, static_cast<int>(lua_objlen(lua, -2)) + 1);
  }
}

// declaration(name) gives an operation's lumat.Declaration. Kept in Lua, they would all add to the
// cost of every collection.
int declaration(Call& call) {
  static constexpr std::array<std::string_view, 3> kKinds{"plain", "elementwise", "without_out"};
  const std::string_view name = call.argument(1, "name").text();
  const auto operation = std::find_if(catalogue().begin(), catalogue().end(),
                                      [&](const Operation& known) { return known.name == name; });
  if (operation == catalogue().end()) fail("there is no operation \"", name, "\"");
  lua_State* lua = call.lua();
  lua_createtable(lua, 0, 4);
  call.push(kKinds[static_cast<int>(operation->kind)], operation->inputs.size());
  lua_setfield(lua, -3, "input_count");
  lua_setfield(lua, -2, "kind");
  lua_newtable(lua);
  append_declared(call, operation->inputs);
  append_declared(call, operation->parameters);
  lua_setfield(lua, -2, "arguments");
  lua_newtable(lua);
  append_declared(call, operation->results);
  lua_setfield(lua, -2, "results");
  return 1;
}

constexpr Function kDeclaration{"declaration", 1, declaration};

}  // namespace

Operation::Operation(std::string name, std::string_view inputs, std::string_view parameters,
                     std::string_view results, Kind kind, std::function<int(const Operands&)> body)
    : name(std::move(name)),
      inputs(parse_list(inputs, "Matrix")),
      parameters(parse_list(parameters, "number")),
      results(parse_list(results, "Matrix")),
      kind(kind),
      body(std::move(body)) {}

Operands::Operands(const Call& call, const Operation& operation, bool has_out)
    : call_(call), operation_(operation), out_(has_out ? &call.self() : nullptr) {
  const auto got = [&](int position) { return describe(call.lua(), position); };
  const bool takes_numbers =
      operation.kind == Kind::elementwise && !has_out && operation.inputs.size() > 1;
  int position = has_out ? 2 : 1;
  for (std::size_t k = 0; k < operation.inputs.size(); ++k, ++position) {
    const Argument input = call.argument(position, operation.inputs[k].name.c_str());
    if (takes_numbers) {
      inputs_[k] = input.matrix_or_number();
    } else if (const Box<Matrix>* box = input.box<Matrix>(); box != nullptr && *box) {
      inputs_[k] = **box;
    } else if (operation.inputs[k].type == "Matrix") {
      reject_form(operation,
                  join(operation.inputs[k].name, " must be a matrix, got ", got(position)));
    }
  }
  first_parameter_ = position;
  const int surplus = position + static_cast<int>(operation.parameters.size());
  if (call.count() >= surplus) {
    reject_form(operation, join("too many arguments, starting with ", got(surplus)));
  }
}

void enter_operations(lua_State* lua) {
  // Never destroyed, since a Lua state may be closed after the statics are.
  static const Forms& forms = *new Forms;
  for (const Form& form : forms.functions) enter_function(lua, Table::module, form);
  for (const Form& form : forms.methods) enter_function(lua, Table::matrix_methods, form);
  enter_function(lua, Table::internal, kDeclaration);

  lua_newtable(lua);
  int count = 0;
  for (const Operation& operation : catalogue()) {
    lua_pushstring(lua, operation.name.c_str());
    lua_rawseti(lua, -2, ++count);
  }
  lua_setfield(lua, static_cast<int>(Table::internal), "operations");
}

}  // namespace lumat::binding
