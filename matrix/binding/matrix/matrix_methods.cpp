// The methods that describe, read, view and copy a matrix.
#include "matrix/binding/call.h"
#include "matrix/print.h"

namespace lumat::binding {
namespace {

// LuaJIT's arrays end here.
constexpr Index kLongestList = Index{1} << 27;

// A position that Lua counts from 1, counted from 0.
Index position_within(const Call& call, int argument, const char* noun, Index count) {
  const double position = call.argument(argument, noun).number();
  if (position >= 1 && position <= static_cast<double>(count) && ops::is_int(position)) {
    return static_cast<Index>(position) - 1;
  }
  fail("a ", call.self().shape(), " matrix has no ", noun, " ", position,
       position == 0 ? " (indices count from 1)" : "");
}

Index row_at(const Call& call, int argument) {
  return position_within(call, argument, "row", call.self().rows());
}

Index col_at(const Call& call, int argument) {
  return position_within(call, argument, "column", call.self().cols());
}

struct Range {
  Index first;
  Index count;
};

// Both ends are included, so last = first - 1 is an empty range.
Range range_within(const Call& call, const char* noun, Index count) {
  const double first = call.argument(2, "first").number();
  const double last = call.argument(3, "last").number_or(static_cast<double>(count));
  const bool whole = ops::is_int(first) && ops::is_int(last);
  if (whole && first >= 1 && last >= first - 1 && last <= static_cast<double>(count)) {
    return {static_cast<Index>(first) - 1, static_cast<Index>(last - first) + 1};
  }
  fail("a ", call.self().shape(), " matrix has no ", noun, " ", first, " to ", last,
       first == 0 ? " (indices count from 1)" : "");
}

int get(Call& call) {
  const Index i = row_at(call, 2);
  return call.push(ops::element(call.self(), i, col_at(call, 3)));
}

int set(Call& call) {
  const Index i = row_at(call, 2);
  const Matrix element = call.self().block(i, col_at(call, 3), {1, 1});
  ops::fill(element, call.argument(4, "the value").number());
  return call.push_self();
}

int item(Call& call) {
  if (call.self().size() != 1) fail("needs a 1x1 matrix, got ", call.self().shape());
  return call.push(ops::element(call.self(), 0, 0));
}

int totable(Call& call) {
  const Matrix& self = call.self();
  if (std::max(self.rows(), self.cols()) >= kLongestList) {
    fail("a ", self.shape(), " matrix does not fit Lua lists, which hold fewer than 2^27 values");
  }
  const Matrix values = ops::to(self, {DType::float64, &Device::cpu()});
  const In<double> elements = values.view();
  lua_State* lua = call.lua();
  lua_createtable(lua, static_cast<int>(elements.rows), 0);
  for (int i = 0; i < elements.rows; ++i) {
    lua_createtable(lua, static_cast<int>(elements.cols), 0);
    for (int j = 0; j < elements.cols; ++j) {
      lua_pushnumber(lua, elements.at(i, j));
      lua_rawseti(lua, -2, j + 1);
    }
    lua_rawseti(lua, -2, i + 1);
  }
  return 1;
}

int rows(Call& call) {
  const Matrix& self = call.self();
  const Range range = range_within(call, "rows", self.rows());
  return call.push(self.block(range.first, 0, {range.count, self.cols()}));
}

int cols(Call& call) {
  const Matrix& self = call.self();
  const Range range = range_within(call, "columns", self.cols());
  return call.push(self.block(0, range.first, {self.rows(), range.count}));
}

int reshape(Call& call) {
  const Matrix& self = call.self();
  return call.push(
      self.reshaped({call.argument(2, "nrow").size(), call.argument(3, "ncol").size()}));
}

int fill(Call& call) {
  const Matrix& self = call.self();
  ops::fill(self, call.argument(2, "the value").number());
  return call.push_self();
}

int copy(Call& call) {
  const Matrix& self = call.self();
  ops::copy(self, call.argument(2, "src").matrix());
  return call.push_self();
}

int to(Call& call) {
  const Matrix& self = call.self();
  const Options options(call.argument(2, "opts"), {"dtype", "device"});
  const Placement placement = options.placement_or(self.placement());
  return placement == self.placement() ? call.push_self() : call.push(ops::to(self, placement));
}

int free(Call& call) {
  const Argument self = call.argument(1, "self");
  Box<Matrix>* box = self.box<Matrix>();
  if (box == nullptr) self.reject("a matrix");
  box->reset();
  return 0;
}

int tostring(Call& call) {
  const Box<Matrix>* box = call.argument(1, "self").box<Matrix>();
  return call.push(box != nullptr && !*box ? "freed matrix" : printed(call.self()));
}

constexpr Function kMethods[] = {
    {"nrow", 1, [](Call& call) { return call.push(call.self().rows()); }},
    {"ncol", 1, [](Call& call) { return call.push(call.self().cols()); }},
    {"shape", 1, [](Call& call) { return call.push(call.self().rows(), call.self().cols()); }},
    {"dtype", 1, [](Call& call) { return call.push(to_text(call.self().dtype())); }},
    {"device", 1, [](Call& call) { return call.push(call.self().device().name()); }},
    {"get", 3, get},
    {"set", 4, set, always},
    {"item", 1, item},
    {"totable", 1, totable},
    {"row", 2, [](Call& call) { return call.push(call.self().row(row_at(call, 2))); }},
    {"col", 2, [](Call& call) { return call.push(call.self().col(col_at(call, 2))); }},
    {"rows", 3, rows},
    {"cols", 3, cols},
    {"reshape", 3, reshape},
    {"create", 1,
     [](Call& call) { return call.push(Matrix(call.self().shape(), call.self().placement())); }},
    {"clone", 1, [](Call& call) { return call.push(ops::clone(call.self())); }},
    {"detach", 1, [](Call& call) { return call.push(call.self().detached()); }},
    {"fill", 2, fill, always},
    {"copy", 2, copy, always},
    {"to", 2, to},
    {"free", 1, free, always},
};

constexpr Function kToString{"__tostring", 1, tostring};
constexpr Function kIsMatrix{
    "is_matrix", 1, [](Call& call) { return call.push(call.argument(1, "v").is_matrix()); }};
constexpr Function kHolders{"holders", 1,
                            [](Call& call) { return call.push(call.self().holders()); }};

}  // namespace

void enter_matrix_methods(lua_State* lua) {
  enter_functions(lua, Table::matrix_methods, kMethods);
  enter_function(lua, Table::matrix_metatable, kToString);
  enter_function(lua, Table::module, kIsMatrix);
  enter_function(lua, Table::internal, kHolders);
}

}  // namespace lumat::binding
