// Threads. A reduction is cut into tasks by the shape alone, never by the thread count, so that its
// result has the same bits however many threads run.
#pragma once

#include <algorithm>

#include "kernels/view.h"

namespace lumat::cpu {

// The elements of cheap work that are worth handing to another thread.
inline constexpr Index kTaskElements = 16384;

// With so many whole rows each, threads finish at nearly the same time.
inline constexpr Index kRowsPerThread = 8;

// Both concern the calling thread.
void set_thread_count(int count);
int thread_count();

void prepare_threads_for_fork();

// Cuts the tasks 0 to count - 1 into a run for each thread. One thread may get several runs.
void run_tasks(Index count, void (*run)(const void* work, Index first, Index end),
               const void* work);

// Calls work(first, end) on runs of tasks. It must not throw.
template <class Work>
void for_task_runs(Index count, const Work& work) {
  if (count == 1) return work(0, 1);
  const auto run = [](const void* erased, Index first, Index end) {
    (*static_cast<const Work*>(erased))(first, end);
  };
  run_tasks(count, run, &work);
}

template <class Work>
void for_tasks(Index count, const Work& work) {
  for_task_runs(count, [&](Index first, Index end) {
    for (Index task = first; task < end; ++task) work(task);
  });
}

// Calls work(first, end) on runs of independent items that take `cost` elements of work each.
template <class Work>
void for_runs(Index count, Index cost, const Work& work) {
  if (count * cost < 2 * kTaskElements) return work(0, count);
  for_task_runs(count, work);
}

// Calls work(row, first, end) on runs of the pieces of each row.
template <class Work>
void for_stretches(Index rows, Index pieces, const Work& work) {
  for_task_runs(rows * pieces, [&](Index first, Index end) {
    for (Index row = first / pieces; row * pieces < end; ++row) {
      work(row, std::max<Index>(first - row * pieces, 0), std::min(end - row * pieces, pieces));
    }
  });
}

// Calls work(row, col, rows, cols) on runs of whole rows, or on stretches of very long ones. Where
// a stretch ends depends on the thread count, so no result may.
template <class Work>
void for_blocks(Index rows, Index cols, const Work& work) {
  if (cols < 2 * kTaskElements || rows >= kRowsPerThread * thread_count()) {
    return for_runs(rows, cols, [&](Index first, Index end) { work(first, 0, end - first, cols); });
  }
  constexpr Index kPiece = 1024;
  for_stretches(rows, ceil_div(cols, kPiece), [&](Index row, Index first, Index end) {
    work(row, first * kPiece, 1, std::min(end * kPiece, cols) - first * kPiece);
  });
}

}  // namespace lumat::cpu
