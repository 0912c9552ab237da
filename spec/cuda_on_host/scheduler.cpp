#include "spec/cuda_on_host/scheduler.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstdlib>
#include <string_view>

#include "spec/cuda_on_host/device_memory.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace lumat::cuda {
alignas(32) LUMAT_FOR_KERNELS unsigned char block_shared_memory[cuda_on_host::kMaxSharedBytes];
}

namespace cuda_on_host {
namespace {

using boost::context::fiber;

constexpr int kWarp = 32;
constexpr std::size_t kStackBytes = std::size_t{64} << 10;

enum class Status { ready, at_shuffle, at_barrier, finished };

struct Thread {
  fiber context;    // its own while it waits
  fiber scheduler;  // while it runs
  dim3 index;
  Status status;
  int barrier_line;
  unsigned shuffle_mask;
  int source_lane;
  std::uint64_t offered;
  std::uint64_t received;
};

// Fibers are reused by every block, and never unwound.
Thread* const threads = new Thread[kMaxThreadsPerBlock];
Thread* running = nullptr;
const std::function<void()>* body = nullptr;

const bool kReverse = [] {
  const char* order = std::getenv("LUMAT_HOST_ORDER");
  return order != nullptr && std::string_view(order) == "reverse";
}();

unsigned in_order(unsigned turn, unsigned count) { return kReverse ? count - 1 - turn : turn; }

dim3 position_in(dim3 size, unsigned number) {
  return {number % size.x, number / size.x % size.y, number / size.x / size.y};
}

void wait(Status status) {
  Thread& self = *running;
  self.status = status;
  self.scheduler = std::move(self.scheduler).resume();
}

fiber serve(fiber&& scheduler) {
  running->scheduler = std::move(scheduler);
  for (;;) {
    (*body)();
    wait(Status::finished);
  }
}

void resume(Thread& thread) {
  if (!thread.context) {
    thread.context =
        fiber(std::allocator_arg, boost::context::protected_fixedsize_stack(kStackBytes), serve);
  }
  running = &thread;
  threadIdx = thread.index;
  thread.context = std::move(thread.context).resume();
}

// Completes the shuffle that lanes wait at, if there is one.
bool complete_shuffle(std::span<Thread> lanes) {
  unsigned waiting = 0;
  for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
    if (lanes[lane].status == Status::at_shuffle) waiting |= 1U << lane;
  }
  if (waiting == 0) return false;
  for (Thread& lane : lanes) {
    if (lane.status != Status::at_shuffle) continue;
    if ((waiting >> lane.source_lane & 1) == 0) fault("a shuffle reads a lane that is absent");
    if (lane.shuffle_mask != waiting) fault("a shuffle's mask is not the lanes that reach it");
    lane.received = lanes[lane.source_lane].offered;
    lane.status = Status::ready;
  }
  return true;
}

void run_warp(std::span<Thread> lanes) {
  do {
    for (unsigned turn = 0; turn < lanes.size(); ++turn) {
      Thread& lane = lanes[in_order(turn, lanes.size())];
      if (lane.status == Status::ready) resume(lane);
    }
  } while (complete_shuffle(lanes));
}

void run_block(std::span<Thread> block) {
  const unsigned warps = (block.size() + kWarp - 1) / kWarp;
  do {
    for (Thread& thread : block) thread.status = Status::ready;
    for (unsigned turn = 0; turn < warps; ++turn) {
      const std::size_t first = std::size_t{in_order(turn, warps)} * kWarp;
      run_warp(block.subspan(first, std::min<std::size_t>(kWarp, block.size() - first)));
    }
    for (const Thread& thread : block) {
      const bool same_barrier = thread.barrier_line == block[0].barrier_line;
      if (thread.status != block[0].status ||
          (thread.status == Status::at_barrier && !same_barrier)) {
        fault("a barrier is not reached by all threads of the block");
      }
    }
  } while (block[0].status == Status::at_barrier);
}

int source_lane(Shuffle kind, int lane, int operand, int width) {
  const int first = lane / width * width;
  switch (kind) {
    case Shuffle::index: return first + operand % width;
    case Shuffle::up: return lane - operand < first ? lane : lane - operand;
    case Shuffle::butterfly: break;
  }
  return (lane ^ operand) < first + width ? lane ^ operand : lane;
}

}  // namespace

int thread_number() { return static_cast<int>(running - threads); }

void barrier(int line) {
  running->barrier_line = line;
  wait(Status::at_barrier);
}

std::uint64_t exchange(Shuffle kind, unsigned mask, std::uint64_t bits, int operand, int width) {
  if (width < 1 || width > kWarp || (width & (width - 1)) != 0) {
    fault("a shuffle's width is not a power of two up to 32");
  }
  Thread& self = *running;
  self.shuffle_mask = mask;
  self.source_lane = source_lane(kind, thread_number() % kWarp, operand, width);
  self.offered = bits;
  wait(Status::at_shuffle);
  return self.received;
}

void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread_body) {
  gridDim = config.gridDim;
  blockDim = config.blockDim;
  body = &thread_body;
  const std::span block(threads, std::size_t{blockDim.x} * blockDim.y * blockDim.z);
  for (unsigned number = 0; number < block.size(); ++number) {
    block[number].index = position_in(blockDim, number);
  }
  unsigned char* shared = lumat::cuda::block_shared_memory;
  ASAN_POISON_MEMORY_REGION(shared, kMaxSharedBytes);
  ASAN_UNPOISON_MEMORY_REGION(shared, config.dynamicSmemBytes);

  const unsigned blocks = gridDim.x * gridDim.y * gridDim.z;
  for (unsigned turn = 0; turn < blocks; ++turn) {
    blockIdx = position_in(gridDim, in_order(turn, blocks));
    std::memset(shared, 0xff, config.dynamicSmemBytes);
    run_block(block);
  }
}

}  // namespace cuda_on_host
