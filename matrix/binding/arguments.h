// Reads and checks Lua values. Nothing here runs Lua code or the collector, so a matrix that has
// been read stays valid until the call pushes its results.
#pragma once

#include <initializer_list>

#include "matrix/binding/session.h"
#include "matrix/ops/elementwise/elementwise.h"
#include "matrix/ops/sequence/sequences.h"

namespace lumat::binding {

// A value on the stack, with the name that errors call it by.
class Argument {
 public:
  static constexpr int kAbsent = 0;

  Argument(lua_State* lua, Session& session, int position, const char* name)
      : lua_(lua), session_(session), position_(position), name_(name) {}

  int position() const { return position_; }
  int type() const { return position_ == kAbsent ? LUA_TNIL : lua_type(lua_, position_); }
  bool given() const { return type() > LUA_TNIL; }

  // Null for a value of another type.
  template <class T>
  Box<T>* box() const {
    return position_ == kAbsent ? nullptr : to_box<T>(lua_, position_);
  }
  bool is_matrix() const { return box<Matrix>() != nullptr; }

  const Matrix& matrix() const;
  const Matrix* matrix_or_null() const { return given() ? &matrix() : nullptr; }
  ops::Stats& stats() const;
  ops::Input matrix_or_number() const;
  // A matrix as it is, or a Lua list as a row of doubles.
  Matrix indices() const;
  std::vector<Matrix> matrix_list() const;
  // A list of whole numbers from 0, or nil.
  ops::Lengths lengths() const;

  double number() const;
  double number_or(double fallback) const { return given() ? number() : fallback; }
  Index whole(Index least, Index most) const;
  Index size() const { return whole(0, kMaxSize); }
  bool boolean() const;
  bool boolean_or(bool fallback) const { return given() ? boolean() : fallback; }
  std::string_view text() const;
  // The position of the string among `names`.
  int choice(std::span<const std::string_view> names) const;
  DType dtype() const { return static_cast<DType>(choice(kDTypeNames)); }
  Device& device() const { return Device::named(text()); }

  // The length of a table, which must have no holes and no other keys.
  Index list_length() const;

  [[noreturn]] void reject(std::string_view expected) const;

 private:
  friend class Options;

  lua_State* lua_;
  Session& session_;
  int position_;
  const char* name_;
};

// A table of options, or nil. Unknown keys are errors. The values are left on the stack.
class Options {
 public:
  Options(const Argument& table, std::initializer_list<const char*> keys);

  Argument operator[](std::string_view key) const;

  // The options dtype and device, each of which falls back on the session's default or on
  // `fallback`.
  Placement placement() const;
  Placement placement_or(Placement fallback) const;

 private:
  static constexpr int kMaxKeys = 13;

  Argument table_;
  std::array<const char*, kMaxKeys> keys_{};
  std::array<int, kMaxKeys> positions_{};
};

// The value as errors show it, such as `nil`, `1.5`, `"text"` or `a 2x3 matrix`.
std::string describe(lua_State* lua, int position);

// Stores the numbers of the list at `position` in a row of a CPU matrix. `name` is for errors.
void read_numbers(lua_State* lua, int position, const Matrix& matrix, Index row,
                  std::string_view name);

}  // namespace lumat::binding
