// A worker's unfinished jobs, of which there is a most.
#pragma once

#include <semaphore.h>

#include "serve/job.h"

namespace lumat::serve {

class Queue {
 public:
  using Jobs = std::vector<std::shared_ptr<Job>>;

  explicit Queue(std::size_t capacity);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  // Null if the queue is full. In a closed queue, the job ends at once.
  std::shared_ptr<Job> submit(std::string request);
  // Ends all jobs, also those to come. Only the first call counts.
  void close(const Outcome& outcome);

  bool is_closed() const { return is_closed_; }
  std::size_t count_unfinished();

  // For the worker's thread. It waits until there may be new jobs, or the queue is closed.
  void await_jobs();
  Jobs take_new_jobs();

 private:
  std::size_t capacity_;
  Jobs unfinished_;  // and some that have ended lately
  Jobs new_;
  Outcome closing_{};
  std::atomic<bool> is_closed_ = false;
  // Unlike a condition variable, this can be destroyed in a forked child, which lacks its waiter.
  sem_t changes_{};
};

}  // namespace lumat::serve
