#include "kernels/cpu/threads.h"

#include <omp.h>
#include <pthread.h>

#include <mutex>
#include <vector>

namespace lumat::cpu {
namespace {

// OpenMP keeps the workers of each thread's latest team, and starts only those that it lacks.
struct Team {
  int wanted = 1;
  int size = 1;
};
thread_local Team latest_team;

// How many more threads the system grants, up to `wanted`.
// They are not std::threads, whose call of free would reserve 64 MB for a heap of their own.
int startable_threads(int wanted) {
  std::vector<pthread_t> threads(wanted);
  std::mutex gate;
  const auto wait_at = [](void* closed) -> void* {
    const std::lock_guard passing(*static_cast<std::mutex*>(closed));
    return nullptr;
  };
  int count = 0;
  gate.lock();
  while (count < wanted && pthread_create(&threads[count], nullptr, wait_at, &gate) == 0) ++count;
  gate.unlock();
  for (int k = 0; k < count; ++k) pthread_join(threads[k], nullptr);
  return count;
}

// OpenMP ends the process if it cannot start a thread, while a smaller team gives the same results.
// Where threads are scarce, half are left to others.
int team_size() {
  const int wanted = thread_count();
  if (wanted == latest_team.wanted) return latest_team.size;
  const int missing = std::max(0, wanted - latest_team.size);
  const int granted = startable_threads(missing);
  latest_team = {wanted, granted == missing ? wanted : latest_team.size + granted / 2};
  return latest_team.size;
}

void dismiss_workers() {
  omp_pause_resource_all(omp_pause_hard);
  latest_team = {};
}

}  // namespace

void set_thread_count(int count) { omp_set_num_threads(count); }
int thread_count() { return omp_get_max_threads(); }

// A child would wait forever for OpenMP workers that only its parent has. Dismissing them before
// the fork lets both processes start new ones.
void prepare_threads_for_fork() { pthread_atfork(dismiss_workers, nullptr, nullptr); }

void run_tasks(Index count, void (*run)(const void* work, Index first, Index end),
               const void* work) {
  // OpenMP takes fresh memory for each team of one, and ends the process if there is none.
  const int team = team_size();
  if (team == 1) return count > 0 ? run(work, 0, count) : void();
#pragma omp parallel num_threads(team)
  {
    const Index threads = omp_get_num_threads();
    const Index thread = omp_get_thread_num();
    const Index first = count * thread / threads;
    const Index end = count * (thread + 1) / threads;
    if (first < end) run(work, first, end);
  }
}

}  // namespace lumat::cpu
