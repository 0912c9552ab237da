#include "matrix/binding/collector.h"

#include <unistd.h>

#include <algorithm>

namespace lumat::binding {
namespace {

// Enough to make the collection's 50 microseconds a small share of the work, and little enough
// that dropped blocks come back while they are still in cache.
constexpr Index kLeastGrowth = Index{12} << 20;
// A collection takes time in proportion to the Lua heap, so a large heap is collected less often.
constexpr Index kGrowthPerHeapByte = 16;

// The system may kill a process that takes more than it has, and never refuse a request.
Index most_growth() {
  static const Index bytes = Index{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE) / 8;
  return bytes;
}

bool is_running(lua_State* lua) { return lua_gc(lua, LUA_GCISRUNNING, 0) != 0; }

// Finalizers that run out of memory would otherwise each run the next, until the stack overflows.
thread_local bool is_retrying = false;

struct Retrying {
  Retrying() { is_retrying = true; }
  ~Retrying() { is_retrying = false; }
};

}  // namespace

void collect_if_due(lua_State* lua, Session& session) {
  const Index pressure = memory_pressure();
  session.lowest_pressure = std::min(session.lowest_pressure, pressure);
  const Index growth = pressure - session.lowest_pressure;
  if (growth < kLeastGrowth) return;
  const Index heap_bytes = Index{lua_gc(lua, LUA_GCCOUNT, 0)} * 1024;
  if (growth < std::min(kGrowthPerHeapByte * heap_bytes, most_growth()) || !is_running(lua)) return;
  lua_gc(lua, LUA_GCCOLLECT, 0);
  session.lowest_pressure = memory_pressure();
}

void collect_for_retry(lua_State* lua) {
  if (is_retrying) return;
  const Retrying retrying;
  const bool was_running = is_running(lua);
  // What a finalized object held is released only by the next cycle.
  lua_gc(lua, LUA_GCCOLLECT, 0);
  lua_gc(lua, LUA_GCCOLLECT, 0);
  if (!was_running) lua_gc(lua, LUA_GCSTOP, 0);
}

}  // namespace lumat::binding
