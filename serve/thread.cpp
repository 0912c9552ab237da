#include "serve/thread.h"

#include <sched.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>

namespace lumat::serve {
namespace {

// The host then gets nine tenths of a core that it shares with the worker. With the lowest
// priority, other programs could starve the worker, even while it holds a lock that the host needs.
constexpr int kNiceness = 10;

using Threads = std::vector<std::shared_ptr<Thread>>;

Threads& running() {
  static auto& threads = *new Threads;  // hosts close their Lua states until the very end
  return threads;
}

Threads take_running() {
  const auto lock = lock_all();
  return std::exchange(running(), {});
}

// The threads that compute for this one inherit both settings. Either may be refused, at no harm.
void give_way_to_host() {
  const sched_param no_priority{};
  sched_setscheduler(0, SCHED_BATCH, &no_priority);  // waking up takes nobody's core
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + kNiceness);
}

// nginx, for one, relies on a signal interrupting its own thread. A fault's handlers still run.
int create_without_signals(pthread_t* thread, void* (*start)(void*), void* argument) {
  sigset_t blocked{}, before{};
  sigfillset(&blocked);
  for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  const int error = pthread_create(thread, nullptr, start, argument);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return error;
}

}  // namespace

std::shared_ptr<Thread> Thread::start(std::size_t capacity, Work work) {
  watch_exit_and_forks();
  auto started = std::make_shared<Thread>(capacity, std::move(work));
  const auto run = [](void* erased) -> void* {
    static_cast<Thread*>(erased)->run();
    return nullptr;
  };
  const auto lock = lock_all();
  running().push_back(started);
  if (const int error = create_without_signals(&started->thread_, run, started.get())) {
    running().pop_back();
    fail("cannot start a thread: ", std::strerror(error));
  }
  return started;
}

void Thread::run() {
  pthread_setname_np(pthread_self(), "lumat");
  give_way_to_host();
  try {
    work_(queue_);
  } catch (const std::exception& error) {
    queue_.close({Outcome::Kind::failed, error.what()});
  }
}

void Thread::stop() {
  if (is_left_in_parent_) return;
  queue_.close({Outcome::Kind::closed});
  std::call_once(joining_, [&] { pthread_join(thread_, nullptr); });
  const auto lock = lock_all();
  std::erase_if(running(), [&](const auto& thread) { return thread.get() == this; });
}

void Thread::stop_all() {
  const Threads threads = take_running();
  for (const auto& thread : threads) thread->queue_.close({Outcome::Kind::closed});
  for (const auto& thread : threads) thread->stop();
}

void Thread::leave_all_in_parent() {
  for (const auto& thread : take_running()) {
    thread->is_left_in_parent_ = true;
    thread->queue_.close({Outcome::Kind::forked});
  }
}

void Thread::watch_exit_and_forks() {
  // The libraries that a worker opens later, such as CUDA, clean up before this one's exit handler
  // runs. A thread_local is destroyed before them all, but only the first thread's ends with exit.
  struct StopsAll {
    ~StopsAll() { stop_all(); }
  };
  if (gettid() == getpid()) thread_local const StopsAll at_exit;

  static std::once_flag once;
  static thread_local std::mutex* held = nullptr;
  std::call_once(once, [] {
    std::atexit(stop_all);
    pthread_atfork([] { held = lock_all().release(); }, [] { held->unlock(); },
                   [] {
                     held->unlock();
                     leave_all_in_parent();
                   });
  });
}

}  // namespace lumat::serve
