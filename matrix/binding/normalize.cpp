// normalize and colstats.
#include "matrix/ops/normalize.h"

#include "matrix/binding/catalogue.h"

namespace lumat::binding {
namespace {

int normalize(const Operands& x) {
  static constexpr std::array<std::string_view, 3> kModes{"mean", "meanvar", "minmax"};
  const Options options(x.parameter(0), {"mode", "ddof", "stats"});
  const NormalizeMode mode = options["mode"].given()
                                 ? static_cast<NormalizeMode>(options["mode"].choice(kModes))
                                 : NormalizeMode::meanvar;
  const double ddof = options["ddof"].number_or(1);
  const Argument given = options["stats"];
  ops::Stats stats = given.given() ? given.stats() : ops::Stats(x.matrix());
  x.result(ops::normalize(x.out(), x.matrix(), stats, mode, ddof));
  return 1 + (given.given() ? x.call().push(given) : x.call().push(std::move(stats)));
}

int colstats(const Operands& x) { return x.call().push(ops::Stats(x.matrix())); }

}  // namespace

Operations normalize_operations() {
  return {
      {"normalize", "x", "opts?: NormalizeOptions", "result, stats: Stats", Kind::plain, normalize},
      {"colstats", "x", "", "stats: Stats", Kind::without_out, colstats},
  };
}

void enter_normalize(lua_State*) {}

}  // namespace lumat::binding
