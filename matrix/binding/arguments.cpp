#include "matrix/binding/arguments.h"

#include <algorithm>

#include "kernels/elements.h"

namespace lumat::binding {
namespace {

constexpr std::size_t kLongestQuote = 60;

std::string_view string_at(lua_State* lua, int position) {
  std::size_t length = 0;
  const char* text = lua_tolstring(lua, position, &length);
  return {text, length};
}

template <class Names>
std::string one_of(const Names& names) {
  std::string text;
  std::size_t left = names.size();
  for (const auto& name : names) {
    --left;
    text += join("\"", name, "\"", left == 0 ? "" : (left == 1 ? " or " : ", "));
  }
  return text;
}

}  // namespace

std::string describe(lua_State* lua, int position) {
  switch (lua_type(lua, position)) {
    case LUA_TNONE:
    case LUA_TNIL: return "nil";
    case LUA_TNUMBER: return to_text(lua_tonumber(lua, position));
    case LUA_TBOOLEAN: return lua_toboolean(lua, position) != 0 ? "true" : "false";
    case LUA_TSTRING: {
      const std::string_view text = string_at(lua, position);
      return join("\"", text.substr(0, kLongestQuote),
                  text.size() > kLongestQuote ? "...\"" : "\"");
    }
    default: break;
  }
  if (const Box<Matrix>* box = to_box<Matrix>(lua, position)) {
    return *box ? join("a ", (*box)->shape(), " matrix") : "a matrix that has been freed";
  }
  if (const Box<ops::Stats>* box = to_box<ops::Stats>(lua, position)) {
    return *box ? "statistics" : "statistics that have been freed";
  }
  return join("a ", luaL_typename(lua, position));
}

void Argument::reject(std::string_view expected) const {
  fail(name_, " must be ", expected, ", got ", given() ? describe(lua_, position_) : "nil");
}

const Matrix& Argument::matrix() const {
  const Box<Matrix>* found = box<Matrix>();
  if (found == nullptr || !*found) reject("a matrix");
  return **found;
}

ops::Stats& Argument::stats() const {
  Box<ops::Stats>* found = box<ops::Stats>();
  if (found == nullptr || !*found) reject("statistics from colstats, normalize or lumat.stats");
  return **found;
}

ops::Input Argument::matrix_or_number() const {
  if (type() == LUA_TNUMBER) return number();
  const Box<Matrix>* found = box<Matrix>();
  if (found == nullptr || !*found) reject("a matrix or a number");
  return **found;
}

Matrix Argument::indices() const {
  if (type() == LUA_TUSERDATA) return matrix();
  if (type() != LUA_TTABLE) reject("a list or a matrix of indices");
  Matrix row({1, list_length()}, {DType::float64, &Device::cpu()});
  read_numbers(lua_, position_, row, 0, name_);
  return row;
}

std::vector<Matrix> Argument::matrix_list() const {
  std::vector<Matrix> matrices;
  const Index count = list_length();
  for (int i = 1; i <= count; ++i) {
    lua_rawgeti(lua_, position_, i);
    const std::string name = join("entry ", i, " of ", name_);
    matrices.push_back(Argument(lua_, session_, lua_gettop(lua_), name.c_str()).matrix());
    lua_pop(lua_, 1);
  }
  return matrices;
}

ops::Lengths Argument::lengths() const {
  if (!given()) return {};
  std::vector<Index> lengths(list_length());
  const std::string name = join("each entry of ", name_);
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    lua_rawgeti(lua_, position_, static_cast<int>(i + 1));
    lengths[i] = Argument(lua_, session_, lua_gettop(lua_), name.c_str()).size();
    lua_pop(lua_, 1);
  }
  return lengths;
}

double Argument::number() const {
  if (type() != LUA_TNUMBER) reject("a number");
  return lua_tonumber(lua_, position_);
}

Index Argument::whole(Index least, Index most) const {
  if (type() == LUA_TNUMBER && ops::is_int(number())) {
    const auto value = static_cast<Index>(number());
    if (value >= least && value <= most) return value;
  }
  reject(join("a whole number from ", least, " to ", most == kMaxSize ? "2^48" : to_text(most)));
}

bool Argument::boolean() const {
  if (type() != LUA_TBOOLEAN) reject("true or false");
  return lua_toboolean(lua_, position_) != 0;
}

std::string_view Argument::text() const {
  if (type() != LUA_TSTRING) reject("a string");
  return string_at(lua_, position_);
}

int Argument::choice(std::span<const std::string_view> names) const {
  const auto found =
      type() == LUA_TSTRING ? std::find(names.begin(), names.end(), text()) : names.end();
  if (found == names.end()) reject(one_of(names));
  return static_cast<int>(found - names.begin());
}

Index Argument::list_length() const {
  if (type() != LUA_TTABLE) reject("a list");
  const auto length = static_cast<double>(lua_objlen(lua_, position_));
  double count = 0;
  for (lua_pushnil(lua_); lua_next(lua_, position_) != 0; lua_pop(lua_, 1), ++count) {
    const double key = lua_type(lua_, -2) == LUA_TNUMBER ? lua_tonumber(lua_, -2) : 0;
    if (key >= 1 && key <= length && key == std::trunc(key)) continue;
    fail(name_, " must be a list without holes, but has the key ",
         describe(lua_, lua_gettop(lua_) - 1));
  }
  if (count != length) fail(name_, " must be a list without holes, but has a nil in it");
  return static_cast<Index>(length);
}

Options::Options(const Argument& table, std::initializer_list<const char*> keys) : table_(table) {
  std::copy(keys.begin(), keys.end(), keys_.begin());
  if (!table.given()) return;
  if (table.type() != LUA_TTABLE) table.reject("a table of options");
  lua_State* lua = table.lua_;
  for (lua_pushnil(lua); lua_next(lua, table.position_) != 0;) {
    const auto is_this_key = [&](const char* key) {
      return lua_type(lua, -2) == LUA_TSTRING && string_at(lua, -2) == key;
    };
    const auto* known = std::find_if(keys.begin(), keys.end(), is_this_key);
    if (known == keys.end()) {
      fail("unknown option ", describe(lua, lua_gettop(lua) - 1), "; expected ", one_of(keys));
    }
    lua_insert(lua, -2);
    positions_[known - keys.begin()] = lua_gettop(lua) - 1;
  }
}

Argument Options::operator[](std::string_view key) const {
  int slot = 0;
  while (keys_.at(slot) != key) ++slot;
  return {table_.lua_, table_.session_, positions_[slot], keys_[slot]};
}

Placement Options::placement() const {
  Session& session = table_.session_;
  return placement_or(
      {session.default_dtype, (*this)["device"].given() ? nullptr : &session.default_device()});
}

Placement Options::placement_or(Placement fallback) const {
  const Argument dtype = (*this)["dtype"];
  const Argument device = (*this)["device"];
  return {dtype.given() ? dtype.dtype() : fallback.dtype,
          device.given() ? &device.device() : fallback.device};
}

void read_numbers(lua_State* lua, int position, const Matrix& matrix, Index row,
                  std::string_view name) {
  with_element_type(matrix.dtype(), [&]<class T>() {
    for (int j = 1; j <= matrix.cols(); ++j) {
      lua_rawgeti(lua, position, j);
      const bool is_number = lua_type(lua, -1) == LUA_TNUMBER;
      const double value = is_number ? lua_tonumber(lua, -1) : 0;
      if (!is_number || (std::is_integral_v<T> && !ops::is_int(value))) {
        fail("entry ", j, " of ", name, " must be a ", std::is_integral_v<T> ? "whole " : "",
             "number, got ", describe(lua, lua_gettop(lua)));
      }
      matrix.data<T>()[row * matrix.stride() + j - 1] = convert_element<T>(value);
      lua_pop(lua, 1);
    }
  });
}

}  // namespace lumat::binding
