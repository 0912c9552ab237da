// Tasks of unequal cost, which need scratch memory.
#pragma once

#include <atomic>
#include <vector>

#include "kernels/cpu/runtime/backend.h"
#include "kernels/cpu/runtime/threads.h"

namespace lumat::cpu {

// Each worker starts on its own run of the tasks, as in for_tasks, and then helps with the others'.
// That takes an atomic step for each task, which is why the thread pool itself claims whole runs.
template <class T>
class Workers {
 public:
  // `cost` is the work of all tasks, in elements. Each worker gets `scratch_size` elements.
  Workers(Index tasks, double cost, Index scratch_size)
      : tasks_(tasks),
        runs_(cost < 2 * kTaskElements ? 1 : std::min<Index>(tasks, thread_count())),
        scratch_size_(round_up(scratch_size, kCacheLine / sizeof(T))),
        scratch_(scratch_pool(), std::ssize(runs_) * scratch_size_) {}

  // Calls work(task, scratch) for each task. It must not throw.
  template <class Work>
  void run(const Work& work) {
    const Index count = std::ssize(runs_);
    for (Index k = 0; k < count; ++k) {
      runs_[k].next = tasks_ * k / count;
      runs_[k].end = tasks_ * (k + 1) / count;
    }
    for_tasks(count, [&](Index worker) {
      T* scratch = scratch_.data() + worker * scratch_size_;
      for (Index step = 0; step < count; ++step) {
        Run& run = runs_[(worker + step) % count];
        for (Index task = run.next++; task < run.end; task = run.next++) work(task, scratch);
      }
    });
  }

 private:
  static constexpr Index kCacheLine = 64;

  struct alignas(kCacheLine) Run {
    std::atomic<Index> next;
    Index end;
  };

  Index tasks_;
  std::vector<Run> runs_;
  Index scratch_size_;
  Buffer<T> scratch_;
};

}  // namespace lumat::cpu
