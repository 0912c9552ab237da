// The yardsticks: reading and copying bytes on all threads, with nothing else to do.
#include <omp.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace {
constexpr std::size_t kWordsWorthThreads = 32768;
}

extern "C" std::uint32_t plain_read(const std::uint32_t* words, std::size_t count) {
  std::uint32_t bits = 0;
#pragma omp parallel for reduction(^ : bits) if (count >= kWordsWorthThreads)
  for (std::size_t i = 0; i < count; ++i) bits ^= words[i];
  return bits;
}

extern "C" void plain_copy(std::uint32_t* to, const std::uint32_t* from, std::size_t count) {
#pragma omp parallel if (count >= kWordsWorthThreads)
  {
    const std::size_t first = count * omp_get_thread_num() / omp_get_num_threads();
    const std::size_t end = count * (omp_get_thread_num() + 1) / omp_get_num_threads();
    std::memcpy(to + first, from + first, (end - first) * sizeof *from);
  }
}
