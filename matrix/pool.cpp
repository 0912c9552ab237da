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
constexpr Index kAlwaysCacheable = Index{64} << 20;
constexpr Index kPressureStep = 64 << 10;

std::atomic<Index> pressure = 0;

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

Index memory_pressure() { return pressure.load(std::memory_order_relaxed); }

Pool::Pool(Backend& backend, std::string device_name, int pressure_shift)
    : backend_(backend),
      device_name_(std::move(device_name)),
      pressure_shift_(pressure_shift),
      cached_by_class_(kClassCount) {}

void* Pool::acquire(Index bytes) {
  if (bytes == 0) return nullptr;
  const SizeClass size = size_class(bytes);
  const std::lock_guard lock(mutex_);
  std::vector<void*>& cached = cached_by_class_[size.number];
  void* block = nullptr;
  if (cached.empty()) {
    block = allocate_fresh(size.bytes);
  } else {
    block = cached.back();  // the latest is the likeliest to be in cache
    cached.pop_back();
    use_.cached -= size.bytes;
  }
  count_use(size.bytes);
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

void Pool::release(void* block, Index bytes) noexcept {
  if (block == nullptr) return;
  const SizeClass size = size_class(bytes);
  ASAN_POISON_MEMORY_REGION(block, bytes);
  const std::lock_guard lock(mutex_);
  count_use(-size.bytes);
  try {
    cached_by_class_[size.number].push_back(block);
    use_.cached += size.bytes;
  } catch (const std::bad_alloc&) {
    backend_.deallocate(block);
  }
}

// The pressure moves in coarse steps, which spares most small blocks an atomic addition.
void Pool::count_use(Index bytes) {
  const auto share = [&] { return use_.in_use >> pressure_shift_ & -kPressureStep; };
  const Index before = share();
  use_.in_use += bytes;
  use_.peak = std::max(use_.peak, use_.in_use);
  if (share() != before) pressure.fetch_add(share() - before, std::memory_order_relaxed);
}

void* Pool::allocate_fresh(Index bytes) {
  // A cache larger than the program ever needed at once holds sizes that it has stopped using.
  if (use_.cached > std::max(kAlwaysCacheable, use_.peak)) release_cached();
  void* block = backend_.allocate(bytes);
  if (block == nullptr) {
    release_cached();
    block = backend_.allocate(bytes);
  }
  if (block == nullptr) {
    throw OutOfMemory(join("out of memory on ", device_name_, ": cannot get ", bytes,
                           " bytes, with ", use_.in_use, " in use"));
  }
  ASAN_POISON_MEMORY_REGION(block, bytes);
  return block;
}

void Pool::release_cached() {
  for (std::vector<void*>& cached : cached_by_class_) {
    for (void* block : cached) backend_.deallocate(block);
    cached.clear();
  }
  use_.cached = 0;
}

void Pool::empty_cache() {
  const std::lock_guard lock(mutex_);
  release_cached();
}

MemoryUse Pool::use() {
  const std::lock_guard lock(mutex_);
  return use_;
}

}  // namespace lumat
