// A job as a host and a worker's thread share it. What they exchange are bytes, which only Lua
// reads.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "serve/sockets.h"

namespace lumat::serve {

// Guards all jobs, queues and the list of threads, so that a fork finds them whole by holding one
// lock. It is held only to move things.
std::unique_lock<std::mutex> lock_all();

struct Outcome {
  enum class Kind { finished, failed, cancelled, abandoned, closed, forked };

  Kind kind;
  std::string bytes;  // the results, or the error
};

class Job {
 public:
  struct News {
    std::list<std::string> pieces;
    std::optional<Outcome> outcome;
  };

  explicit Job(std::string request) : request_(std::move(request)) {}

  bool has_ended() const { return has_ended_; }
  // Ends the job if it had waiters and all have left.
  bool is_wanted();

  std::string take_request();
  News take_news();
  // A job that has ended closes the waiter's socket.
  void add_waiter(Waiter waiter);

  // Both do nothing once the job has ended.
  void send(std::string piece);
  void end(Outcome outcome);

 private:
  // They are shared so that their sockets can be used outside the lock.
  using Waiters = std::vector<std::shared_ptr<const Waiter>>;

  Waiters waiters() const;

  std::string request_;
  News news_;
  Waiters waiters_;
  std::atomic<bool> has_ended_ = false;
};

}  // namespace lumat::serve
