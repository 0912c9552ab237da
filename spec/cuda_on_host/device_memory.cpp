#include "spec/cuda_on_host/device_memory.h"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <cstdio>
#include <cstdlib>
#include <map>

namespace cuda_on_host {

struct Arena {
  static constexpr std::size_t kCapacity = std::size_t{16} << 30;
  static constexpr std::size_t kAlignment = 256;
  // Huge pages keep opening and closing cheap.
  static constexpr std::size_t kHugePage = std::size_t{2} << 20;

  char* start;
  std::size_t extent = 0;                     // the part that has ever been used
  std::map<std::size_t, std::size_t> blocks;  // from the offset to the size

  Arena() {
    void* mapping = mmap(nullptr, kCapacity + kHugePage, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) fault("no address space for device memory");
    start = static_cast<char*>(mapping) + -reinterpret_cast<std::uintptr_t>(mapping) % kHugePage;
    madvise(start, kCapacity, MADV_HUGEPAGE);
  }

  void protect(int protection) const { mprotect(start, extent, protection); }
};

namespace {

std::mutex device_mutex;

Arena& current_arena() {
  static auto* const arenas = new Arena[kDeviceCount];
  return arenas[current_device()];
}

std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

}  // namespace

void fault(const char* problem) {
  std::fprintf(stderr, "CUDA stand-in: %s\n", problem);
  std::abort();
}

DeviceAccess::DeviceAccess() : lock_(device_mutex), arena_(current_arena()) {
  arena_.protect(PROT_READ | PROT_WRITE);
}

DeviceAccess::~DeviceAccess() { arena_.protect(PROT_NONE); }

bool DeviceAccess::is_on_device(const void* address) const {
  return address >= arena_.start && address < arena_.start + arena_.extent;
}

void DeviceAccess::check_on_device(std::initializer_list<const void*> addresses) const {
  for (const void* address : addresses) {
    if (!is_on_device(address)) fault("a pointer is not to the current device's memory");
  }
}

// First fit, with a gap after each block for AddressSanitizer to guard.
void* DeviceAccess::allocate(std::size_t bytes) const {
  if (bytes > Arena::kCapacity) return nullptr;
  const std::size_t padded = round_up(bytes, Arena::kAlignment) + Arena::kAlignment;
  std::size_t offset = Arena::kAlignment;
  for (const auto& [taken, size] : arena_.blocks) {
    if (offset + padded <= taken) break;
    offset = taken + size;
  }
  if (offset + padded > Arena::kCapacity) return nullptr;
  if (offset + padded > arena_.extent) {
    const std::size_t extent = round_up(offset + padded, Arena::kHugePage);
    ASAN_POISON_MEMORY_REGION(arena_.start + arena_.extent, extent - arena_.extent);
    arena_.extent = extent;
    arena_.protect(PROT_READ | PROT_WRITE);
  }
  arena_.blocks[offset] = padded;
  ASAN_UNPOISON_MEMORY_REGION(arena_.start + offset, bytes);
  return std::memset(arena_.start + offset, 0xff, bytes);
}

bool DeviceAccess::release(void* block) const {
  const auto found = arena_.blocks.find(static_cast<char*>(block) - arena_.start);
  if (found == arena_.blocks.end()) return false;
  ASAN_POISON_MEMORY_REGION(block, found->second);
  arena_.blocks.erase(found);
  return true;
}

}  // namespace cuda_on_host

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  const cuda_on_host::DeviceAccess access;
  *free = *total = cuda_on_host::Arena::kCapacity;
  for (const auto& [offset, size] : cuda_on_host::current_arena().blocks) *free -= size;
  return cudaSuccess;
}
