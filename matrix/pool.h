// Keeps released blocks for reuse: fresh memory costs more than the arithmetic that fills it.
#pragma once

#include <atomic>
#include <limits>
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

// What every call reads, without a lock, to decide whether to run Lua's collector.
struct Pressure {
  std::atomic<Index> in_use = 0;  // in coarse steps
  // How far `in_use` may grow between collections.
  std::atomic<Index> most_growth = std::numeric_limits<Index>::max();
};

inline Pressure cpu_pressure;
inline Pressure gpu_pressure;  // of all GPUs together

class Pool final : public Allocator {
 public:
  Pool(Backend& backend, std::string device_name, bool is_cpu);

  void* acquire(Index bytes) override;
  void release(void* block, Index bytes) noexcept override;

  // For the CPU: the most that garbage and cached blocks may hold together.
  void set_garbage_limit(Index bytes);
  // Until it is undone, and unless the script has chosen the limit, the cache may also hold what
  // the use has fallen by from its peak. A step of training needs all of that again in the next.
  void widen_cache(bool is_widening);
  // Tells the pool that none of the blocks now in use is garbage.
  void note_collection();

  void empty_cache();
  MemoryUse use();
  std::mutex& mutex() { return mutex_; }

 private:
  // The cached blocks of one size.
  struct Bin {
    std::vector<void*> blocks;
    Index block_bytes = 0;
    Index last_release = 0;
  };

  void count_use(Index bytes);
  void* allocate_fresh(Bin& bin);
  Index possible_garbage() const { return use_.in_use - lowest_use_; }
  Index cache_limit(Index bytes_to_come) const;
  void shrink_cache(Index most_bytes);

  Backend& backend_;
  std::string device_name_;
  bool is_cpu_;
  Pressure& pressure_;
  std::mutex mutex_;
  std::vector<Bin> bins_;
  MemoryUse use_{};
  Index limit_ = 0;  // on a GPU, known from the first allocation on
  Index releases_ = 0;
  Index lowest_use_ = 0;    // since the last collection
  Index deepest_fall_ = 0;  // of the use from its peak
  int widenings_ = 0;

  // A loop whose results are too large for the cache would get fresh memory in every round. So
  // unless the script has chosen the limit, a size that is asked for again after it went back to
  // the system may keep one block beyond the limit.
  bool is_limit_chosen_ = false;
  const Bin* last_too_large_ = nullptr;
  const Bin* exempt_ = nullptr;
};

}  // namespace lumat
