#include "matrix/pool.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <bit>

#include "kernels/error.h"

namespace lumat {
namespace {

constexpr Index kGranule = 64;
constexpr int kClassesPerDoubling = 8;
constexpr int kClassCount = 64 * kClassesPerDoubling;
constexpr Index kPressureStep = 64 << 10;
constexpr Index kDefaultCpuLimit = Index{256} << 20;
constexpr Index kGpuMemoryPerLimit = 8;

// Garbage may take this much of a limit. The rest is always open to the cache.
Index garbage_part(Index limit) { return limit - limit / 4; }

struct SizeClass {
  int number;
  Index bytes;
};

// Rounds up by at most an eighth, or to a multiple of 64 bytes.
SizeClass size_class(Index bytes) {
  const std::uint64_t granules = (bytes - 1) / kGranule;
  const int shift = static_cast<int>(std::bit_width(granules / 2 / kClassesPerDoubling));
  const int steps = static_cast<int>(granules >> shift);
  return {shift * kClassesPerDoubling + steps, (Index{steps + 1} << shift) * kGranule};
}

}  // namespace

Pool::Pool(Backend& backend, std::string device_name, bool is_cpu)
    : backend_(backend),
      device_name_(std::move(device_name)),
      is_cpu_(is_cpu),
      pressure_(is_cpu ? cpu_pressure : gpu_pressure),
      bins_(kClassCount) {
  if (!is_cpu) return;
  limit_ = kDefaultCpuLimit;
  pressure_.most_growth = garbage_part(limit_);
}

void* Pool::acquire(Index bytes) {
  if (bytes == 0) return nullptr;
  const SizeClass size = size_class(bytes);
  const std::lock_guard lock(mutex_);
  Bin& bin = bins_[size.number];
  void* block = nullptr;
  if (bin.blocks.empty()) {
    bin.block_bytes = size.bytes;
    block = allocate_fresh(bin);
  } else {
    block = bin.blocks.back();  // the latest is the likeliest to be in the processor's cache
    bin.blocks.pop_back();
    use_.cached -= size.bytes;
  }
  count_use(size.bytes);
  use_.peak = std::max(use_.peak, use_.in_use);
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

void Pool::release(void* block, Index bytes) noexcept {
  if (block == nullptr) return;
  const SizeClass size = size_class(bytes);
  ASAN_POISON_MEMORY_REGION(block, bytes);
  const std::lock_guard lock(mutex_);
  count_use(-size.bytes);
  lowest_use_ = std::min(lowest_use_, use_.in_use);
  deepest_fall_ = std::max(deepest_fall_, use_.peak - use_.in_use);
  Bin& bin = bins_[size.number];
  if (is_cpu_ && size.bytes >= limit_ && &bin != exempt_) {
    last_too_large_ = &bin;
    return backend_.deallocate(block, size.bytes);
  }
  try {
    bin.blocks.push_back(block);
  } catch (const std::bad_alloc&) {
    return backend_.deallocate(block, size.bytes);
  }
  bin.last_release = ++releases_;
  use_.cached += size.bytes;
  if (use_.cached > limit_ / 4) shrink_cache(cache_limit(0));
}

// The pressure moves in coarse steps, which spares most small blocks an atomic addition.
void Pool::count_use(Index bytes) {
  const Index before = use_.in_use & -kPressureStep;
  use_.in_use += bytes;
  const Index change = (use_.in_use & -kPressureStep) - before;
  if (change != 0) pressure_.in_use.fetch_add(change, std::memory_order_relaxed);
}

void* Pool::allocate_fresh(Bin& bin) {
  const Index bytes = bin.block_bytes;
  if (!is_cpu_ && limit_ == 0) {
    limit_ = backend_.total_memory() / kGpuMemoryPerLimit;
    pressure_.most_growth = std::min(pressure_.most_growth.load(), garbage_part(limit_));
  }
  if (&bin == last_too_large_ && !is_limit_chosen_) exempt_ = &bin;
  // A cache well beyond the most that was ever released at once holds sizes that are out of use.
  const Index worth_keeping = std::max(limit_ / 4, deepest_fall_ + deepest_fall_ / 2);
  shrink_cache(std::min(worth_keeping, cache_limit(bytes)));

  void* block = backend_.allocate(bytes);
  // If there may be enough garbage, the caller should collect it before the cache is given up.
  if (block == nullptr && possible_garbage() < bytes) {
    shrink_cache(0);
    block = backend_.allocate(bytes);
  }
  if (block == nullptr) {
    throw OutOfMemory(join("out of memory on ", device_name_, ": cannot get ", bytes,
                           " bytes, with ", use_.in_use, " in use"));
  }
  ASAN_POISON_MEMORY_REGION(block, bytes);
  return block;
}

// A GPU's cache has no limit, because freeing a block there waits for all queued work.
Index Pool::cache_limit(Index bytes_to_come) const {
  if (!is_cpu_) return std::numeric_limits<Index>::max();
  const Index garbage = std::min(possible_garbage() + bytes_to_come, garbage_part(limit_));
  const bool has_exempt_block = exempt_ != nullptr && !exempt_->blocks.empty();
  const bool is_widened = widenings_ > 0 && !is_limit_chosen_;
  const Index fall = is_widened ? use_.peak - use_.in_use - bytes_to_come : 0;
  return limit_ - garbage + std::max(fall, has_exempt_block ? exempt_->block_bytes : 0);
}

// Starts with the size that has gone unused for longest.
void Pool::shrink_cache(Index most_bytes) {
  const auto age = [&](const Bin& bin) {
    return bin.blocks.empty() ? -1 : releases_ - bin.last_release;
  };
  while (use_.cached > most_bytes) {
    Bin& oldest = *std::ranges::max_element(bins_, {}, age);
    while (use_.cached > most_bytes && !oldest.blocks.empty()) {
      backend_.deallocate(oldest.blocks.back(), oldest.block_bytes);
      oldest.blocks.pop_back();
      use_.cached -= oldest.block_bytes;
    }
  }
}

void Pool::set_garbage_limit(Index bytes) {
  const std::lock_guard lock(mutex_);
  limit_ = bytes;
  pressure_.most_growth = garbage_part(limit_);
  is_limit_chosen_ = true;
  exempt_ = nullptr;
  shrink_cache(cache_limit(0));
}

void Pool::widen_cache(bool is_widening) {
  const std::lock_guard lock(mutex_);
  widenings_ += is_widening ? 1 : -1;
}

void Pool::note_collection() {
  const std::lock_guard lock(mutex_);
  lowest_use_ = use_.in_use;
}

void Pool::empty_cache() {
  const std::lock_guard lock(mutex_);
  last_too_large_ = exempt_ = nullptr;
  shrink_cache(0);
}

MemoryUse Pool::use() {
  const std::lock_guard lock(mutex_);
  return use_;
}

}  // namespace lumat
