// A worker's thread. It gives way to its host, takes none of the host's signals, and is stopped
// before the process exits. A forked child has no such thread, and there the jobs end.
#pragma once

#include <pthread.h>

#include <functional>

#include "serve/queue.h"

namespace lumat::serve {

class Thread {
 public:
  // It must return soon after the queue is closed. What it throws becomes the error of every job.
  using Work = std::function<void(Queue&)>;

  static std::shared_ptr<Thread> start(std::size_t capacity, Work work);
  Thread(std::size_t capacity, Work work) : queue_(capacity), work_(std::move(work)) {}

  Queue& queue() { return queue_; }
  bool is_left_in_parent() const { return is_left_in_parent_; }

  // Closes the queue, and waits for the thread to end.
  void stop();

 private:
  static void watch_exit_and_forks();
  static void stop_all();
  static void leave_all_in_parent();

  void run();

  Queue queue_;
  Work work_;
  pthread_t thread_{};
  std::once_flag joining_;
  bool is_left_in_parent_ = false;
};

}  // namespace lumat::serve
