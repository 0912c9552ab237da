// OpenBLAS takes a buffer for each call that runs at one time, and keeps it for later calls. If it
// cannot map one it tries again for ever, and with too many it ends the process. So the buffers are
// made here, ahead of the calls, and no more calls run at once than there are buffers.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <thread>

#include "kernels/error.h"

// Null with another BLAS.
extern "C" __attribute__((weak)) void* blas_memory_alloc(int kind);
extern "C" __attribute__((weak)) void blas_memory_free(void* buffer);

namespace lumat::cpu {

// The right to make count() calls of BLAS at once, held for a scope.
class BlasBuffers {
 public:
  // Gets from one to `wanted`, or throws OutOfMemory.
  explicit BlasBuffers(int wanted) {
    const std::lock_guard turn(turnstile);
    const int missing = std::min(wanted - idle, kMost - made);
    if (missing > 0 && has_room_for_one()) make(missing);
    if (made == 0) throw OutOfMemory("out of memory on cpu: BLAS needs 128 MB of address space");
    wait_until_idle(1);
    count_ = std::min<int>(wanted, idle);
    idle -= count_;
  }
  BlasBuffers(const BlasBuffers&) = delete;
  BlasBuffers& operator=(const BlasBuffers&) = delete;
  ~BlasBuffers() { idle += count_; }

  int count() const { return count_; }

  // For a fork, whose child would inherit the locks and buffers of calls that never end there.
  static void stop_calls() {
    turnstile.lock();
    wait_until_idle(made);
  }
  static void resume_calls() { turnstile.unlock(); }

 private:
  static constexpr int kMost = 64;
  static constexpr std::size_t kBytes = std::size_t{129} << 20;

  static void wait_until_idle(int count) {
    while (idle < count) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }

  static bool has_room_for_one() {
    if (blas_memory_alloc == nullptr) return true;
    void* trial = mmap(nullptr, kBytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial != MAP_FAILED && munmap(trial, kBytes) == 0;
  }

  // OpenBLAS maps a new buffer only while all the others are taken.
  static void make(int missing) {
    wait_until_idle(made);
    std::array<void*, kMost> taken{};
    int count = 0;
    for (; count < made || (count < made + missing && has_room_for_one()); ++count) {
      if (blas_memory_alloc != nullptr) taken[count] = blas_memory_alloc(0);
    }
    for (void* buffer : taken) {
      if (buffer != nullptr) blas_memory_free(buffer);
    }
    idle = made = count;
  }

  static inline std::mutex turnstile;
  static inline int made = 0;
  static inline std::atomic<int> idle = 0;

  int count_;
};

}  // namespace lumat::cpu
