// The place of one Lua state in its sequence of random numbers.
#pragma once

#include <cstdint>

#include "kernels/parameters.h"

namespace lumat::binding {

// Until it is restarted, the system chooses the seed. In a forked child the seed changes, to one
// that the parent's key and the order of its forks decide.
class RandomSequence {
 public:
  // Lua's numbers hold every seed exactly.
  static constexpr Index kLargestSeed = Index{1} << 53;

  // Of the next draw. An operation that draws advances it.
  RandomKey& key() {
    if (generation_ != process_generation) catch_up();
    return key_;
  }
  void restart_at(RandomKey key);
  // Whether the script has neither seeded it nor drawn from it.
  bool is_untouched() { return key().draw == 0 && is_from_system_; }

 private:
  static constexpr Index kUnseeded = -1;

  // How many forks lie between the process that loaded lumat and this one.
  static inline Index process_generation = 0;

  static void watch_forks();
  void catch_up();

  RandomKey key_{};
  bool is_from_system_ = false;
  Index generation_ = kUnseeded;     // of the process that the key belongs to
  std::uint64_t earlier_forks_ = 0;  // of that process, before it had the key
};

}  // namespace lumat::binding
