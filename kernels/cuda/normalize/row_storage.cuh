// Where a group keeps a row between its passes over it. A thread's part of the row is every
// group_size()-th Item. Each storage has:
//   shape_for(rows, items)   the launch for rows of up to that many items, if they fit
//   for_each(count, visit)   calls visit(item, number) for this thread's items among the first
//   count
#pragma once

#include <optional>

#include "kernels/cuda/runtime/launch.cuh"
#include "kernels/cuda/simd/group.cuh"

namespace lumat::cuda {

// Two such blocks fit a multiprocessor, so that one loads while the other computes.
inline constexpr int kHalfBlock = kMaxBlockThreads / 2;

template <class Item, int kItems, int kMostLanes = kHalfBlock>
struct InRegisters {
  Item items[kItems];

  static std::optional<LaunchShape> shape_for(Index rows, Index count) {
    const Index lanes = ceil_div(count, kItems);
    if (lanes > kMostLanes) return std::nullopt;
    if (lanes > kWarp) return groups_of(static_cast<int>(round_up(lanes, kWarp)), rows);
    // A lane keeps one of the row's edge elements at most.
    return groups_of(power_of_two_for(lanes, 2 * Item::kWidth - 1, kWarp), rows);
  }

  template <class Visit>
  __device__ void for_each(int count, Visit visit) {
    LUMAT_UNROLL
    for (int k = 0; k < kItems; ++k) {
      const int number = lane_in_group() + k * group_size();
      if (number < count) visit(items[k], number);
    }
  }
};

// A thread touches only its own items, so no barrier is needed.
template <class Item>
struct InSharedMemory {
  static std::optional<LaunchShape> shape_for(Index rows, Index count) {
    const Index bytes = kGroupScratchBytes + count * Index{sizeof(Item)};
    if (bytes > current_gpu().shared_memory_limit()) return std::nullopt;
    return LaunchShape{rows, kHalfBlock, 1, bytes};
  }

  template <class Visit>
  __device__ void for_each(int count, Visit visit) {
    Item* items = shared_array<Item>(kGroupScratchBytes);
    LUMAT_UNROLL_BY_4
    for (int number = lane_in_group(); number < count; number += kHalfBlock) {
      visit(items[number], number);
    }
  }
};

// Only for rows that fill the registers however they are aligned. The rest is in shared memory.
template <class Item>
struct InBoth {
  static constexpr int kItems = 5;
  static constexpr int kInRegisters = kItems * kHalfBlock;
  Item items[kItems];

  static std::optional<LaunchShape> shape_for(Index rows, Index count) {
    return InSharedMemory<Item>::shape_for(rows, count - kInRegisters);
  }

  template <class Visit>
  __device__ void for_each(int count, Visit visit) {
    InSharedMemory<Item>().for_each(count - kInRegisters,
                                    [&](Item& item, int k) { visit(item, kInRegisters + k); });
    LUMAT_UNROLL
    for (int k = 0; k < kItems; ++k) visit(items[k], lane_in_group() + k * kHalfBlock);
  }
};

// For rows of any length, which each pass reads again.
template <class Item>
struct NotHeld {
  static std::optional<LaunchShape> shape_for(Index rows, Index) {
    return groups_of(kHalfBlock, rows);
  }

  template <class Visit>
  __device__ void for_each(Index count, Visit visit) {
    LUMAT_UNROLL_BY_4
    for (Index number = lane_in_group(); number < count; number += kHalfBlock) {
      Item item;
      visit(item, number);
    }
  }
};

}  // namespace lumat::cuda
