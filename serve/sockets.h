// Whoever waits for a job reads from a socket of its own, which gets a byte whenever there is news.
// Every host's event loop can wait for that, and a waiter that goes away closes its end.
#pragma once

#include <string>
#include <utility>

#include "matrix/io/descriptor.h"

namespace lumat::serve {

using io::Descriptor;

// The job's end of a waiter's socket.
class Waiter {
 public:
  // `client` is the connection for which the waiter works, or -1. It stays the host's.
  Waiter(Descriptor socket, int client) : socket_(std::move(socket)), client_(client) {}

  void wake() const;
  bool has_left() const;

 private:
  Descriptor socket_;
  int client_;
};

std::pair<Descriptor, Descriptor> socket_pair();

// Returns once a byte has come or the time is over, and discards what has come.
void await_news(const Descriptor& socket, int milliseconds);

// For nginx, which cannot adopt a socket, but can connect to a path. The socket's file is removed
// at once, and its path leads through /proc/self/fd, so no other process can connect.
class Listener {
 public:
  Listener();

  std::string path() const;
  // The other end of the connection that has just been made.
  Descriptor accept_latest() const;

 private:
  Descriptor socket_;
  Descriptor file_;
};

}  // namespace lumat::serve
