#include "serve/queue.h"

namespace lumat::serve {
namespace {

void drop_ended(Queue::Jobs& jobs) {
  std::erase_if(jobs, [](const auto& job) { return job->has_ended(); });
}

}  // namespace

Queue::Queue(std::size_t capacity) : capacity_(capacity) { sem_init(&changes_, 0, 0); }

Queue::~Queue() { sem_destroy(&changes_); }

std::shared_ptr<Job> Queue::submit(std::string request) {
  auto job = std::make_shared<Job>(std::move(request));
  auto lock = lock_all();
  if (is_closed_) {
    lock.unlock();
    job->end(closing_);
    return job;
  }
  drop_ended(unfinished_);
  drop_ended(new_);
  if (unfinished_.size() >= capacity_) return nullptr;
  unfinished_.push_back(job);
  new_.push_back(job);
  lock.unlock();
  sem_post(&changes_);
  return job;
}

void Queue::close(const Outcome& outcome) {
  Jobs jobs;
  if (const auto lock = lock_all(); !is_closed_) {
    closing_ = outcome;
    is_closed_ = true;
    jobs.swap(unfinished_);
    new_.clear();
  }
  for (const auto& job : jobs) job->end(outcome);
  sem_post(&changes_);
}

std::size_t Queue::count_unfinished() {
  Jobs jobs;
  {
    const auto lock = lock_all();
    jobs = unfinished_;
  }
  return std::erase_if(jobs, [](const auto& job) { return job->is_wanted(); });
}

void Queue::await_jobs() {
  if (!is_closed_) sem_wait(&changes_);
}

Queue::Jobs Queue::take_new_jobs() {
  while (sem_trywait(&changes_) == 0) continue;
  const auto lock = lock_all();
  return std::exchange(new_, {});
}

}  // namespace lumat::serve
