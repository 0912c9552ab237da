#include "matrix/binding/runtime/collector.h"

#include <cmath>
#include <ctime>

#include "matrix/device.h"

namespace lumat::binding {
namespace {

// A collection of a small heap takes about one unit, and seldom more than the cheap time.
constexpr double kUnitSeconds = 100e-6;
constexpr double kCheapSeconds = 250e-6;
// The growth that is allowed between cheap collections: little enough that dropped blocks are
// reused while they are still in the processor's cache, or in the L2 cache of a recent GPU.
constexpr double kCpuAllowance = 12 << 20;
constexpr double kGpuAllowance = 24 << 20;

// Unlike the time of day, this does not grow when the machine is busy.
double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

bool is_running(lua_State* lua) { return lua_gc(lua, LUA_GCISRUNNING, 0) != 0; }

void tell_pools() {
  for (Device* device : Device::opened()) device->pool().note_collection();
}

// Finalizers that run out of memory would otherwise each run the next, until the stack overflows.
thread_local bool is_retrying = false;

struct Retrying {
  Retrying() { is_retrying = true; }
  ~Retrying() { is_retrying = false; }
};

}  // namespace

// Garbage grows with the allowance, and the time spent collecting with cost / allowance. Whatever
// weights the two are given, their sum is least at a multiple of the square root of the cost.
Index Collector::cpu_threshold() const {
  return cpu_pressure.in_use + static_cast<Index>(kCpuAllowance * std::sqrt(cost_));
}

// A GPU fills memory so fast that only an allowance in proportion to the cost keeps it busy.
Index Collector::gpu_threshold() const {
  return gpu_pressure.in_use + static_cast<Index>(kGpuAllowance * cost_);
}

void Collector::collect(lua_State* lua) {
  if (!is_running(lua)) return;
  const double start = thread_seconds();
  lua_gc(lua, LUA_GCCOLLECT, 0);
  const double excess = std::max(0.0, thread_seconds() - start - kCheapSeconds);
  // The estimate rises slowly, since a few slow collections may only have had much to free.
  cost_ = std::min(1 + excess / kUnitSeconds, 2 * cost_);
  cpu_ = {cpu_threshold(), cpu_pressure.in_use};
  gpu_ = {gpu_threshold(), gpu_pressure.in_use};
  tell_pools();
}

void Collector::forget_earlier_use() {
  cpu_.threshold = std::min(cpu_.threshold, cpu_threshold());
  gpu_.threshold = std::min(gpu_.threshold, gpu_threshold());
}

void collect_for_retry(lua_State* lua) {
  if (is_retrying) return;
  const Retrying retrying;
  const bool was_running = is_running(lua);
  // What a finalized object held is released only by the next cycle.
  lua_gc(lua, LUA_GCCOLLECT, 0);
  lua_gc(lua, LUA_GCCOLLECT, 0);
  if (!was_running) lua_gc(lua, LUA_GCSTOP, 0);
  tell_pools();
}

}  // namespace lumat::binding
