#include "kernels/cpu/threads.h"

#include <omp.h>
#include <pthread.h>

namespace lumat::cpu {

void set_thread_count(int count) { omp_set_num_threads(count); }
int thread_count() { return omp_get_max_threads(); }

// A child would wait forever for OpenMP workers that only its parent has. Dismissing them before
// the fork lets both processes start new ones.
void prepare_threads_for_fork() {
  pthread_atfork([] { omp_pause_resource_all(omp_pause_hard); }, nullptr, nullptr);
}

void run_tasks(Index count, void (*run)(const void* work, Index first, Index end),
               const void* work) {
#pragma omp parallel
  {
    const Index threads = omp_get_num_threads();
    const Index thread = omp_get_thread_num();
    const Index first = count * thread / threads;
    const Index end = count * (thread + 1) / threads;
    if (first < end) run(work, first, end);
  }
}

}  // namespace lumat::cpu
