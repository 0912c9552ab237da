// A counter that threads wait on. One thread at a time advances it.
#pragma once

#include <hwy/cache_control.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <cstdint>

namespace lumat::cpu {

class EventCount {
 public:
  std::uint32_t current() const { return word_ & ~kHasSleepers; }

  void advance() {
    const std::uint32_t before = word_.exchange(current() + kStep);
    if ((before & kHasSleepers) != 0) futex(FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  // Polls for a while, because waking a thread takes longer than a small operation, and then
  // sleeps. Between polls it offers the core to any other thread that could use it.
  void wait_past(std::uint32_t seen) {
    const auto deadline = std::chrono::steady_clock::now() + kPollingTime;
    do {
      for (int poll = 0; poll < kPollsPerYield; ++poll, hwy::Pause()) {
        if (current() != seen) return;
      }
      sched_yield();
    } while (std::chrono::steady_clock::now() < deadline);
    while ((word_.fetch_or(kHasSleepers) & ~kHasSleepers) == seen) {
      futex(FUTEX_WAIT_PRIVATE, seen | kHasSleepers);
    }
  }

 private:
  static constexpr std::uint32_t kHasSleepers = 1;
  static constexpr std::uint32_t kStep = 2;
  static constexpr int kPollsPerYield = 128;
  static constexpr std::chrono::microseconds kPollingTime{300};

  void futex(int operation, std::uint32_t value) {
    syscall(SYS_futex, &word_, operation, value, nullptr);
  }

  std::atomic<std::uint32_t> word_ = 0;
};

}  // namespace lumat::cpu
