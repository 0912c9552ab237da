// The statistics object.
#include "matrix/binding/call.h"
#include "matrix/io/kaldi/cmvn.h"

namespace lumat::binding {
namespace {

ops::Stats& self(const Call& call) { return call.argument(1, "self").stats(); }

int update(Call& call) {
  self(call).update(call.argument(2, "x").matrix());
  return call.push_self();
}

int merge(Call& call) {
  self(call).merge(call.argument(2, "other").stats());
  return call.push_self();
}

int var(Call& call) { return call.push(self(call).var(call.argument(2, "ddof").number_or(1))); }

int stats_tostring(Call& call) {
  return call.push(
      join("statistics of ", self(call).count(), " rows of ", self(call).cols(), " columns"));
}

int new_stats(Call& call) {
  return call.push(ops::Stats(call.argument(1, "ncol").size(), call.session().default_device()));
}

int stats_from_kaldi(Call& call) {
  return call.push(io::stats_from_kaldi(call.argument(1, "matrix").matrix()));
}

// These two let lumat.dist move statistics between processes without losing a bit.
int stats_table(Call& call) { return call.push(self(call).table()); }

int restore_stats(Call& call) {
  const Matrix& table = self(call).table();
  ops::copy(table, call.argument(2, "the table").matrix());
  self(call) = ops::Stats(table, call.argument(3, "the count").size());
  return call.push_self();
}

constexpr Function kStatsMethods[] = {
    {"count", 1, [](Call& call) { return call.push(self(call).count()); }},
    {"ncol", 1, [](Call& call) { return call.push(self(call).cols()); }},
    {"mean", 1, [](Call& call) { return call.push(self(call).mean()); }},
    {"var", 2, var},
    {"min", 1, [](Call& call) { return call.push(self(call).min()); }},
    {"max", 1, [](Call& call) { return call.push(self(call).max()); }},
    {"to_kaldi", 1, [](Call& call) { return call.push(io::to_kaldi(self(call))); }},
    {"update", 2, update},
    {"merge", 2, merge},
};

constexpr Function kStatsInternal[] = {{"stats_table", 1, stats_table},
                                       {"restore_stats", 3, restore_stats}};
constexpr Function kStatsToString{"__tostring", 1, stats_tostring};
constexpr Function kStatsConstructors[] = {{"stats", 1, new_stats},
                                           {"stats_from_kaldi", 1, stats_from_kaldi}};

}  // namespace

void enter_stats(lua_State* lua) {
  enter_functions(lua, Table::stats_methods, kStatsMethods);
  enter_functions(lua, Table::internal, kStatsInternal);
  enter_function(lua, Table::stats_metatable, kStatsToString);
  enter_functions(lua, Table::module, kStatsConstructors);
}

}  // namespace lumat::binding
