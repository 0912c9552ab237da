// Keeps released blocks for reuse: fresh memory costs more than the arithmetic that fills it.
#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "kernels/backend.h"

namespace lumat {

struct MemoryUse {
  Index in_use;
  Index cached;
  Index peak;  // of in_use
};

class Pool final : public Allocator {
 public:
  // A byte in use counts for 2^-pressure_shift bytes in memory_pressure().
  Pool(Backend& backend, std::string device_name, int pressure_shift);

  void* acquire(Index bytes) override;
  void release(void* block, Index bytes) noexcept override;

  void empty_cache();
  MemoryUse use();
  std::mutex& mutex() { return mutex_; }

 private:
  void count_use(Index bytes);
  void* allocate_fresh(Index bytes);
  void release_cached();

  Backend& backend_;
  std::string device_name_;
  int pressure_shift_;
  std::mutex mutex_;
  std::vector<std::vector<void*>> cached_by_class_;
  MemoryUse use_{};
};

// The weighted bytes in use in all pools. Lua's collector is run as this grows.
Index memory_pressure();

}  // namespace lumat
