#include "serve/job.h"

#include <algorithm>

namespace lumat::serve {

std::unique_lock<std::mutex> lock_all() {
  static std::mutex mutex;
  return std::unique_lock(mutex);
}

Job::Waiters Job::waiters() const {
  const auto lock = lock_all();
  return waiters_;
}

bool Job::is_wanted() {
  const Waiters all = waiters();
  if (!all.empty() && std::ranges::all_of(all, &Waiter::has_left)) end({Outcome::Kind::abandoned});
  return !has_ended_;
}

std::string Job::take_request() {
  const auto lock = lock_all();
  return std::move(request_);
}

Job::News Job::take_news() {
  const auto lock = lock_all();
  return std::exchange(news_, {});
}

void Job::add_waiter(Waiter waiter) {
  const auto shared = std::make_shared<const Waiter>(std::move(waiter));
  const auto lock = lock_all();
  if (!has_ended_) waiters_.push_back(shared);
}

void Job::send(std::string piece) {
  if (const auto lock = lock_all(); !has_ended_) news_.pieces.push_back(std::move(piece));
  for (const auto& waiter : waiters()) waiter->wake();
}

void Job::end(Outcome outcome) {
  Waiters dismissed;
  if (const auto lock = lock_all(); !has_ended_) {
    has_ended_ = true;
    news_.outcome = std::move(outcome);
    dismissed.swap(waiters_);
  }
  // Closing the sockets would not do, since a forked child may have them open too.
  for (const auto& waiter : dismissed) waiter->wake();
}

}  // namespace lumat::serve
