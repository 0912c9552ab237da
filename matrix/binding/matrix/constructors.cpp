// The functions of the module that make a matrix.
#include "matrix/binding/call.h"
#include "matrix/ops/create.h"
#include "matrix/ops/rearrange/indices.h"
#include "matrix/ops/rearrange/rearrange.h"

namespace lumat::binding {
namespace {

Options placement_options(const Call& call, int position) {
  return {call.argument(position, "opts"), {"dtype", "device"}};
}

Placement placement_at(const Call& call, int position) {
  return placement_options(call, position).placement();
}

Shape shape_of(const Call& call) {
  return {call.argument(1, "nrow").size(), call.argument(2, "ncol").size()};
}

Matrix from_lists(const Call& call, Placement on_cpu) {
  lua_State* lua = call.lua();
  const Index length = call.argument(1, "rows").list_length();
  lua_rawgeti(lua, 1, 1);
  if (!lua_istable(lua, -1)) {
    Matrix row({length > 0 ? 1 : 0, length}, on_cpu);
    read_numbers(lua, 1, row, 0, "the list");
    return row;
  }
  Matrix matrix({length, call.top("row 1").list_length()}, on_cpu);
  for (int i = 1; i <= length; ++i) {
    lua_rawgeti(lua, 1, i);
    const std::string name = join("row ", i);
    const Index cols = call.top(name.c_str()).list_length();
    if (cols != matrix.cols()) fail(name, " has ", cols, " values, but row 1 has ", matrix.cols());
    read_numbers(lua, lua_gettop(lua), matrix, i - 1, name);
    lua_pop(lua, 1);
  }
  return matrix;
}

int matrix(Call& call) {
  const Placement placement = placement_at(call, 2);
  return call.push(ops::to(from_lists(call, {placement.dtype, &Device::cpu()}), placement));
}

int empty(Call& call) {
  const Shape shape = shape_of(call);
  return call.push(Matrix(shape, placement_at(call, 3)));
}

template <int kValue>
int constant(Call& call) {
  const Shape shape = shape_of(call);
  return call.push(ops::full(shape, placement_at(call, 3), kValue));
}

int full(Call& call) {
  const Shape shape = shape_of(call);
  const double value = call.argument(3, "value").number();
  return call.push(ops::full(shape, placement_at(call, 4), value));
}

template <Distribution kDistribution>
int random(Call& call) {
  const Shape shape = shape_of(call);
  return call.push(
      ops::random(shape, placement_at(call, 3), kDistribution, call.session().random.key()));
}

// rand_at(nrow, ncol, opts, seed, draws) is what rand gives in that random state. The session's own
// sequence does not move.
int rand_at(Call& call) {
  constexpr Index kMost = RandomSequence::kLargestSeed;
  RandomKey key{static_cast<std::uint64_t>(call.argument(4, "the seed").whole(-kMost, kMost)),
                static_cast<std::uint64_t>(call.argument(5, "the draws").whole(0, kMost))};
  return call.push(ops::random(shape_of(call), placement_at(call, 3), Distribution::uniform, key));
}

int eye(Call& call) {
  const Index size = call.argument(1, "n").size();
  return call.push(ops::eye(size, placement_at(call, 2)));
}

int arange(Call& call) {
  const double first = call.argument(1, "first").number();
  const double last = call.argument(2, "last").number();
  return call.push(ops::arange(first, last, placement_at(call, 3)));
}

int randperm(Call& call) {
  const Index count = call.argument(1, "n").size();
  const Options options = placement_options(call, 2);
  const Placement placement = options.placement_or({DType::int64, options.placement().device});
  return call.push(ops::randperm(count, placement, call.session().random.key()));
}

// Labels on a GPU keep their one-hot rows there.
int onehot(Call& call) {
  const Matrix labels = call.argument(1, "idx").indices();
  const Index classes = call.argument(2, "n").size();
  const Options options = placement_options(call, 3);
  const Placement placement =
      labels.device().is_cpu()
          ? options.placement()
          : options.placement_or(labels.placement_as(call.session().default_dtype));
  return call.push(ops::onehot(labels, classes, placement));
}

template <auto kConcat>
int concat(Call& call) {
  return call.push(kConcat(call.argument(1, "the list").matrix_list()));
}

constexpr Function kConstructors[] = {
    {"matrix", 2, matrix},
    {"empty", 3, empty},
    {"zeros", 3, constant<0>},
    {"ones", 3, constant<1>},
    {"full", 4, full},
    {"rand", 3, random<Distribution::uniform>},
    {"randn", 3, random<Distribution::normal>},
    {"eye", 2, eye},
    {"arange", 3, arange},
    {"randperm", 2, randperm},
    {"onehot", 3, onehot},
    {"concat_rows", 1, concat<ops::concat_rows>},
    {"concat_cols", 1, concat<ops::concat_cols>},
};

}  // namespace

void enter_constructors(lua_State* lua) {
  static constexpr Function kRandAt{"rand_at", 5, rand_at};
  enter_functions(lua, Table::module, kConstructors);
  enter_function(lua, Table::internal, kRandAt);
}

}  // namespace lumat::binding
