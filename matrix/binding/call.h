// The one way from Lua into C++: it paces the collector, counts arguments, repeats a call that ran
// out of memory, and turns exceptions into Lua errors.
#pragma once

#include "matrix/binding/arguments.h"
#include "matrix/ops/product/factors.h"

namespace lumat::binding {

class Call;

struct Function {
  static constexpr int kAnyCount = -1;

  const char* name;
  int max_arguments;
  // Returns how many results it pushed.
  int (*body)(Call&);
  // Whether a call changes the matrix that is its first argument. Null if none does.
  bool (*changes_self)(const Call&) = nullptr;
};

inline bool always(const Call&) { return true; }

class Call {
 public:
  Call(lua_State* lua, Session& session, const Function& function, int count)
      : lua_(lua), session_(session), function_(function), count_(count) {}

  lua_State* lua() const { return lua_; }
  Session& session() const { return session_; }
  const Function& function() const { return function_; }
  int count() const { return count_; }

  Argument argument(int position, const char* name) const {
    return {lua_, session_, position <= count_ ? position : Argument::kAbsent, name};
  }
  // The value on top of the stack.
  Argument top(const char* name) const { return {lua_, session_, lua_gettop(lua_), name}; }
  // The receiver of a method.
  const Matrix& self() const { return argument(1, "self (call methods with a colon)").matrix(); }
  // For the call's products, in the precision of lumat.autocast.
  ops::Factors& factors() const;
  // Hands them to Lua for the gradient, unless the call has no product under autocast.
  bool push_factors() const;

  // Pushes the values and returns their number.
  template <class... Values>
  int push(Values&&... values) const {
    (push_one(std::forward<Values>(values)), ...);
    return sizeof...(Values);
  }
  // Pushes a function that keeps the value on top of the stack, in place of that value. Its body
  // finds the value at kept_position(). The Function must outlive the Lua state.
  int push_closure(const Function& function) const;
  static int kept_position() { return lua_upvalueindex(3); }
  int push_self() const { return push(argument(1, "self")); }

 private:
  template <class T>
  void push_boxed(T&& value, int metatable) const {
    push_userdata(lua_, std::forward<T>(value));
    lua_rawgeti(lua_, LUA_REGISTRYINDEX, metatable);
    lua_setmetatable(lua_, -2);
  }
  void add_top_to_scope() const;
  void push_one(Matrix matrix) const {
    push_boxed(std::move(matrix), session_.matrix_metatable);
    if (session_.scopes.is_in_use()) add_top_to_scope();
  }
  void push_one(ops::Stats stats) const { push_boxed(std::move(stats), session_.stats_metatable); }
  void push_one(const Argument& argument) const { lua_pushvalue(lua_, argument.position()); }
  void push_one(std::string_view text) const { lua_pushlstring(lua_, text.data(), text.size()); }
  template <class Number>
  requires std::is_arithmetic_v<Number>
  void push_one(Number number) const {
    if constexpr (std::is_same_v<Number, bool>) {
      lua_pushboolean(lua_, number);
    } else {
      lua_pushnumber(lua_, static_cast<double>(number));
    }
  }

  lua_State* lua_;
  Session& session_;
  const Function& function_;
  int count_;
  mutable std::optional<ops::Factors> factors_;
};

// The Lua tables that functions are entered in, in the order of their positions on the stack while
// the module opens. The session is at position 1.
enum class Table : std::uint8_t {
  module = 2,
  internal,  // for lumat's own Lua code
  matrix_methods,
  matrix_metatable,
  stats_methods,
  stats_metatable,
};

// The functions must outlive the Lua state.
void enter_function(lua_State* lua, Table table, const Function& function);
void enter_functions(lua_State* lua, Table table, std::span<const Function> functions);

// Each file of the binding enters its own.
void enter_constructors(lua_State* lua);
void enter_matrix_methods(lua_State* lua);
void enter_operations(lua_State* lua);
void enter_operators(lua_State* lua);
void enter_recording(lua_State* lua);
void enter_autocast(lua_State* lua);
void enter_product(lua_State* lua);
void enter_training(lua_State* lua);
void enter_attention(lua_State* lua);
void enter_convolution(lua_State* lua);
void enter_pooling(lua_State* lua);
void enter_batch_norm(lua_State* lua);
void enter_sequences(lua_State* lua);
void enter_normalize(lua_State* lua);
void enter_sound(lua_State* lua);
void enter_stats(lua_State* lua);
void enter_runtime(lua_State* lua);
void enter_loading(lua_State* lua);
void enter_saving(lua_State* lua);
void enter_foreign_memory(lua_State* lua);
void enter_memory(lua_State* lua);
void enter_element_access(lua_State* lua);

}  // namespace lumat::binding
