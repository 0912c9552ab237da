// normalize and colstats.
#include "matrix/ops/normalize/normalize.h"

#include "matrix/binding/catalogue.h"
#include "matrix/ops/normalize/sliding_normalize.h"

namespace lumat::binding {
namespace {

Options options_of(const Argument& table) {
  return {table, {"mode", "ddof", "stats", "window", "center", "min_window"}};
}

NormalizeMode mode_of(const Options& options) {
  static constexpr std::array<std::string_view, 3> kModes{"mean", "meanvar", "minmax"};
  return options["mode"].given() ? static_cast<NormalizeMode>(options["mode"].choice(kModes))
                                 : NormalizeMode::meanvar;
}

ops::WindowOptions window_of(const Options& options) {
  constexpr Index kMinWindow = 100;
  if (options["stats"].given()) fail("a window has its own statistics; give window or stats");
  return {options["window"].whole(1, kMaxSize),
          options["center"].given() && options["center"].boolean(),
          options["min_window"].given() ? options["min_window"].whole(1, kMaxSize) : kMinWindow,
          mode_of(options), options["ddof"].number_or(1)};
}

int normalize(const Operands& x) {
  const Options options = options_of(x.parameter(0));
  if (options["window"].given()) {
    return x.result(ops::sliding_normalize(x.out(), x.matrix(), window_of(options)));
  }
  if (options["center"].given() || options["min_window"].given()) {
    fail("center and min_window need a window, such as window = 600");
  }
  const NormalizeMode mode = mode_of(options);
  const double ddof = options["ddof"].number_or(1);
  const Argument given = options["stats"];
  ops::Stats stats = given.given() ? given.stats() : ops::Stats(x.matrix());
  x.result(ops::normalize(x.out(), x.matrix(), stats, mode, ddof));
  return 1 + (given.given() ? x.call().push(given) : x.call().push(std::move(stats)));
}

int sliding_normalize_grad(Call& call) {
  const ops::WindowOptions window = window_of(options_of(call.argument(3, "opts")));
  return call.push(ops::sliding_normalize_grad(call.argument(1, "grad").matrix(),
                                               call.argument(2, "x").matrix(), window));
}

int colstats(const Operands& x) { return x.call().push(ops::Stats(x.matrix())); }

}  // namespace

Operations normalize_operations() {
  return {
      {"normalize", "x", "opts?: NormalizeOptions", "result, stats: Stats", Kind::plain, normalize},
      {"colstats", "x", "", "stats: Stats", Kind::without_out, colstats},
  };
}

void enter_normalize(lua_State* lua) {
  static constexpr Function kGradient{"sliding_normalize_grad", 3, sliding_normalize_grad};
  enter_function(lua, Table::internal, kGradient);
}

}  // namespace lumat::binding
