#include "serve/sockets.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <filesystem>

namespace lumat::serve {
namespace {

using io::check_errno;

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

std::string path_of(const Descriptor& file) { return join("/proc/self/fd/", file.number()); }

// Only this user can enter it.
class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "lumat-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) fail("cannot make ", path_, ": ", std::strerror(errno));
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace

// If the socket is full, the waiter has enough to wake it.
void Waiter::wake() const { send(socket_.number(), "!", 1, MSG_NOSIGNAL); }

// Once the host has closed the client, its number may be another file's. But by then the waiter's
// own socket is closed as well, so the answer is the same.
bool Waiter::has_left() const {
  std::array<pollfd, 2> ends{{{socket_.number(), POLLRDHUP}, {client_, POLLRDHUP}}};
  return poll(ends.data(), ends.size(), 0) > 0;
}

std::pair<Descriptor, Descriptor> socket_pair() {
  std::array<int, 2> ends{};
  check_errno(socketpair(AF_UNIX, SOCK_STREAM | kSocketFlags, 0, ends.data()) == 0);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void await_news(const Descriptor& socket, int milliseconds) {
  pollfd end{socket.number(), POLLIN};
  std::array<char, 1024> bytes;
  if (poll(&end, 1, milliseconds) > 0) recv(socket.number(), bytes.data(), bytes.size(), 0);
}

Listener::Listener() : socket_(socket(AF_UNIX, SOCK_STREAM | kSocketFlags, 0)) {
  check_errno(socket_.is_open());
  const TemporaryFolder temporary;
  const Descriptor folder(temporary.path(), O_PATH);  // whose own path may be too long to bind
  check_errno(folder.is_open());
  const std::string name = path_of(folder) + "/socket";
  sockaddr_un address{AF_UNIX};
  name.copy(address.sun_path, sizeof address.sun_path - 1);
  check_errno(bind(socket_.number(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);
  check_errno(listen(socket_.number(), SOMAXCONN) == 0);
  file_ = Descriptor(name, O_PATH);
  check_errno(file_.is_open());
}

std::string Listener::path() const { return path_of(file_); }

// Earlier connections are left over from calls that failed.
Descriptor Listener::accept_latest() const {
  for (Descriptor latest;;) {
    Descriptor next(accept4(socket_.number(), nullptr, nullptr, kSocketFlags));
    if (!next.is_open()) {
      check_errno(errno == EAGAIN && latest.is_open());
      return latest;
    }
    latest = std::move(next);
  }
}

}  // namespace lumat::serve
