// Work is cut into tasks by the shape alone, never by the thread count, so that results have the
// same bits however many threads run.
#pragma once

#include <algorithm>

#include "kernels/view.h"

namespace lumat::cpu {

// The elements of cheap work that are worth handing to another thread.
inline constexpr Index kTaskElements = 16384;

// Both concern the calling thread, and BLAS follows them too.
void set_thread_count(int count);
int thread_count();

void prepare_threads_for_fork();

// Gives each thread one run of the tasks 0 to count - 1.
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

// Calls work(row, col, rows, cols) on runs of whole rows, or on pieces of very long ones.
template <class Work>
void for_blocks(Index rows, Index cols, const Work& work) {
  if (cols < 2 * kTaskElements) {
    return for_runs(rows, cols, [&](Index first, Index end) { work(first, 0, end - first, cols); });
  }
  const Index pieces = ceil_div(cols, kTaskElements);
  for_tasks(rows * pieces, [&](Index task) {
    const Index col = task % pieces * kTaskElements;
    work(task / pieces, col, 1, std::min(kTaskElements, cols - col));
  });
}

}  // namespace lumat::cpu
