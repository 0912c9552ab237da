// Tasks for threads that run at different speeds, as those of a shared machine do.
#pragma once

#include <array>
#include <atomic>

#include "kernels/cpu/threads.h"

namespace lumat::cpu {

// Calls work(task) for tasks of `cost` elements each. A thread that has finished its own run of
// them takes over the previous thread's from the end, until the two meet.
template <class Work>
void for_balanced_tasks(Index count, Index cost, const Work& work) {
  constexpr Index kMostPieces = 256;
  const Index pieces = std::min(count, kMostPieces);
  std::array<std::atomic<bool>, kMostPieces> is_taken{};
  const auto take = [&](Index piece) {
    if (is_taken[piece].exchange(true, std::memory_order_relaxed)) return false;
    for (Index task = count * piece / pieces; task < count * (piece + 1) / pieces; ++task)
      work(task);
    return true;
  };
  for_runs(pieces, cost * ceil_div(count, pieces), [&](Index first, Index end) {
    for (Index piece = first; piece < end && take(piece);) ++piece;
    for (Index back = 1; take((first + pieces - back) % pieces);) ++back;
  });
}

}  // namespace lumat::cpu
