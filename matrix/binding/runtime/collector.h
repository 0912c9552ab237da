// Lua's collector sees a matrix as a few bytes, so it is told when to run.
#pragma once

#include <algorithm>
#include <lua.hpp>

#include "matrix/pool.h"

namespace lumat::binding {

// Paces the collections of one Lua state.
class Collector {
 public:
  // Collects if native memory has grown enough to be worth it, unless the collector is stopped.
  void collect_if_due(lua_State* lua) {
    if (cpu_.is_due(cpu_pressure) || gpu_.is_due(gpu_pressure)) collect(lua);
  }

  // Counts growth from the present use, if that is lower than at the last collection.
  void forget_earlier_use();

 private:
  struct Gauge {
    // What the last collection left, plus an allowance. It does not follow the use downwards, so a
    // loop that frees its own matrices soon stops causing collections.
    Index threshold = 0;
    Index lowest = 0;  // since the last collection

    bool is_due(const Pressure& pressure) {
      const Index in_use = pressure.in_use.load(std::memory_order_relaxed);
      lowest = std::min(lowest, in_use);
      return in_use >= threshold ||
             in_use - lowest > pressure.most_growth.load(std::memory_order_relaxed);
    }
  };

  void collect(lua_State* lua);
  Index cpu_threshold() const;
  Index gpu_threshold() const;

  double cost_ = 1;  // of a collection, as a multiple of a small heap's
  Gauge cpu_{cpu_threshold()};
  Gauge gpu_{gpu_threshold()};
};

// Collects all that can be, and leaves a stopped collector stopped.
void collect_for_retry(lua_State* lua);

}  // namespace lumat::binding
