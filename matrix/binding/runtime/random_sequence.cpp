#include "matrix/binding/runtime/random_sequence.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <random>
#include <vector>

#include "kernels/error.h"

namespace lumat::binding {
namespace {

std::atomic<std::uint64_t> fork_count = 0;
thread_local std::uint64_t fork_number = 0;

// For each generation, the number of the fork that led on towards this process.
std::vector<std::uint64_t>& ancestry() {
  static auto& numbers = *new std::vector<std::uint64_t>;
  return numbers;
}

RandomKey key_from_bits(std::uint64_t bits) { return {bits % RandomSequence::kLargestSeed, 0}; }

RandomKey key_from_system() {
  std::uint64_t bits = 0;
  if (getentropy(&bits, sizeof bits) != 0) {
    fail("the system gives no seed (", std::strerror(errno), "); call lumat.seed first");
  }
  return key_from_bits(bits);
}

// The standard fixes what seed_seq gives, so a child's numbers are the same everywhere.
RandomKey key_of_child(RandomKey parent, std::uint64_t number) {
  std::seed_seq mixer{parent.seed, parent.seed >> 32, parent.draw, parent.draw >> 32, number};
  std::array<std::uint32_t, 2> words{};
  mixer.generate(words.begin(), words.end());
  return key_from_bits(std::uint64_t{words[0]} << 32 | words[1]);
}

}  // namespace

void RandomSequence::watch_forks() {
  static std::once_flag once;
  std::call_once(once, [] {
    ancestry();
    pthread_atfork([] { fork_number = ++fork_count; }, nullptr,
                   [] {
                     ancestry().push_back(fork_number);
                     fork_count = 0;
                     ++process_generation;
                   });
  });
}

void RandomSequence::restart_at(RandomKey key) {
  watch_forks();
  key_ = key;
  is_from_system_ = false;
  generation_ = process_generation;
  earlier_forks_ = fork_count;
}

void RandomSequence::catch_up() {
  if (generation_ == kUnseeded) {
    restart_at(key_from_system());
    is_from_system_ = true;
  }
  for (; generation_ < process_generation; ++generation_) {
    key_ = key_of_child(key_, ancestry()[generation_] - earlier_forks_);
    earlier_forks_ = 0;
  }
}

}  // namespace lumat::binding
