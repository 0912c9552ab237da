// Each thread that calls lumat leads a team of workers. A job is cut into one run of tasks for each
// member, so that a core meets the same rows in one operation after another. A member that is done
// takes the runs that nobody has begun, so no job waits for a worker to be scheduled.
#include "kernels/cpu/runtime/threads.h"

#include <omp.h>
#include <pthread.h>

#include <array>
#include <memory>
#include <vector>

#include "kernels/cpu/runtime/event_count.h"

namespace lumat::cpu {
namespace {

constexpr std::size_t kCacheLine = 64;

struct Job {
  void (*run)(const void* work, Index first, Index end);
  const void* work;
  Index tasks;
};

// The team that a thread leads or works in. A thread_local one would be destroyed at exit, before
// a host's handlers have closed its Lua states.
pthread_key_t team_key;

// OMP_PROC_BIND confines the first thread to one place, which its workers must not inherit.
void bind_to_place(pthread_t thread, int number) {
  if (omp_get_num_places() == 0) return;
  const int place = number % omp_get_num_places();
  std::array<int, CPU_SETSIZE> processors{};
  const int count = omp_get_place_num_procs(place);
  if (count > CPU_SETSIZE) return;
  omp_get_place_proc_ids(place, processors.data());
  cpu_set_t allowed{};
  for (int k = 0; k < count; ++k) CPU_SET(processors[k], &allowed);
  pthread_setaffinity_np(thread, sizeof allowed, &allowed);
}

class Team {
 public:
  // A smaller team gives the same results. So where threads are scarce, half are left to others.
  explicit Team(int wanted) : wanted_(wanted), is_unclaimed_(wanted) {
    workers_.reserve(wanted - 1);
    if (start_workers(wanted - 1)) return;
    const int granted = size() - 1;
    dismiss_workers();
    start_workers(granted / 2);
  }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() { dismiss_workers(); }

  int wanted() const { return wanted_; }
  bool is_busy() const { return unfinished_runs_ > 0; }

  void run(const Job& job) {
    const std::uint32_t finished_before = finished_.current();
    job_ = job;
    runs_ = static_cast<int>(std::min<Index>(job.tasks, size()));
    unfinished_runs_.store(runs_, std::memory_order_relaxed);
    for (int run = 1; run < runs_; ++run) is_unclaimed_[run].store(true, std::memory_order_release);
    posted_.advance();
    if (!work_from(0)) finished_.wait_past(finished_before);
  }

 private:
  // Not a std::thread, whose call of free would reserve 64 MB for a heap of its own.
  struct Worker {
    Team* team;
    int run;
    pthread_t thread;
  };

  int size() const { return static_cast<int>(workers_.size()) + 1; }

  // Stops at the first thread that the system refuses.
  bool start_workers(int count) {
    const auto start = [](void* erased) -> void* {
      const auto* worker = static_cast<const Worker*>(erased);
      worker->team->serve(worker->run);
      return nullptr;
    };
    while (size() <= count) {
      Worker& worker = workers_.emplace_back(Worker{this, size()});
      if (pthread_create(&worker.thread, nullptr, start, &worker) != 0) {
        workers_.pop_back();
        return false;
      }
      bind_to_place(worker.thread, worker.run);
    }
    return true;
  }

  void dismiss_workers() {
    is_dismissed_ = true;
    posted_.advance();
    for (const Worker& worker : workers_) pthread_join(worker.thread, nullptr);
    workers_.clear();
    is_dismissed_ = false;
  }

  void serve(int own_run) {
    pthread_setspecific(team_key, this);
    for (std::uint32_t seen = posted_.current(); !is_dismissed_; seen = posted_.current()) {
      if (claim(own_run) && work_from(own_run)) finished_.advance();
      posted_.wait_past(seen);
    }
    pthread_setspecific(team_key, nullptr);  // the leader deletes it
  }

  bool claim(int run) { return is_unclaimed_[run] && is_unclaimed_[run].exchange(false); }

  // Does a claimed run and then the unclaimed ones. Returns whether that has finished the job.
  bool work_from(int own_run) {
    int done = 0;
    for (int step = 0; step < runs_; ++step) {
      const int run = (own_run + step) % runs_;
      if (run != own_run && !claim(run)) continue;
      job_.run(job_.work, job_.tasks * run / runs_, job_.tasks * (run + 1) / runs_);
      ++done;
    }
    return unfinished_runs_.fetch_sub(done) == done;
  }

  int wanted_;
  std::vector<Worker> workers_;
  std::vector<std::atomic<bool>> is_unclaimed_;
  std::atomic<bool> is_dismissed_ = false;

  // A worker may read the job only while it holds a claim.
  alignas(kCacheLine) EventCount posted_;
  Job job_{};
  int runs_ = 0;

  alignas(kCacheLine) EventCount finished_;
  std::atomic<int> unfinished_runs_ = 0;
};

Team* own_team() { return static_cast<Team*>(pthread_getspecific(team_key)); }

void dismiss_own_team() {
  delete own_team();
  pthread_setspecific(team_key, nullptr);
}

// Null if this thread is to work alone: by its settings, within a task, or for lack of memory.
Team* team_for_job() try {
  const int wanted = omp_in_parallel() != 0 ? 1 : std::min(thread_count(), omp_get_thread_limit());
  Team* current = own_team();
  if (wanted == 1 || (current != nullptr && current->is_busy())) return nullptr;
  if (current != nullptr && current->wanted() == wanted) return current;
  dismiss_own_team();
  auto team = std::make_unique<Team>(wanted);
  return pthread_setspecific(team_key, team.get()) == 0 ? team.release() : nullptr;
} catch (const std::bad_alloc&) {
  return nullptr;
}

}  // namespace

// OpenMP holds the count, since OpenBLAS and the host's own OpenMP code go by it too.
void set_thread_count(int count) { omp_set_num_threads(count); }
int thread_count() { return omp_get_max_threads(); }

// A child would have none of its parent's workers. Dismissing them lets both start new ones.
void prepare_threads_for_fork() {
  pthread_key_create(&team_key, [](void* team) { delete static_cast<Team*>(team); });
  pthread_atfork(dismiss_own_team, nullptr, nullptr);
}

void run_tasks(Index count, void (*run)(const void* work, Index first, Index end),
               const void* work) {
  if (count == 0) return;
  Team* team = team_for_job();
  if (team == nullptr) return run(work, 0, count);
  team->run({run, work, count});
}

}  // namespace lumat::cpu
