#include "kernels/cpu/runtime/memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <limits>

namespace lumat::cpu {
namespace {

constexpr Index kCacheLine = 64;
constexpr Index kHugePage = Index{2} << 20;

// Larger blocks get a mapping each, because malloc would keep them after they are freed.
// AddressSanitizer guards only what comes from malloc.
#ifdef __SANITIZE_ADDRESS__
constexpr Index kLargestFromMalloc = std::numeric_limits<Index>::max();
#else
constexpr Index kLargestFromMalloc = Index{256} << 10;
#endif

char* map(Index bytes) {
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return block == MAP_FAILED ? nullptr : static_cast<char*>(block);
}

// Huge pages make the first touch several times cheaper. They must be aligned, so this maps one
// more than it needs and cuts off both ends.
char* map_huge_pages(Index bytes) {
  const Index page = getpagesize();
  const Index length = (bytes + page - 1) / page * page;
  char* mapping = map(length + kHugePage);
  if (mapping == nullptr) return nullptr;
  const auto head = static_cast<Index>(-reinterpret_cast<std::uintptr_t>(mapping) % kHugePage);
  char* block = mapping + head;
  if (head > 0) munmap(mapping, head);
  munmap(block + length, kHugePage - head);
  madvise(block, length, MADV_HUGEPAGE);
  return block;
}

}  // namespace

void* allocate_block(Index bytes) {
  if (bytes > kLargestFromMalloc) return bytes < kHugePage ? map(bytes) : map_huge_pages(bytes);
  void* block = nullptr;
  return posix_memalign(&block, kCacheLine, bytes) == 0 ? block : nullptr;
}

void free_block(void* block, Index bytes) noexcept {
  if (bytes > kLargestFromMalloc) {
    munmap(block, bytes);
  } else {
    std::free(block);
  }
}

Index physical_memory() { return Index{sysconf(_SC_PHYS_PAGES)} * getpagesize(); }

void trim_heap() { malloc_trim(0); }

}  // namespace lumat::cpu
