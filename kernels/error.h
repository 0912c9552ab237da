// The exceptions that become Lua errors. The binding puts the name of the call in front.
#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <concepts>
#include <stdexcept>
#include <string>
#include <string_view>

namespace lumat {

struct __attribute__((visibility("default"))) Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The binding answers this one by collecting garbage and repeating the call, so it must be thrown
// before the call has changed anything.
struct __attribute__((visibility("default"))) OutOfMemory : Error {
  using Error::Error;
};

inline std::string to_text(std::string_view text) { return std::string(text); }
inline std::string to_text(std::integral auto number) { return std::to_string(number); }

// The shortest text that reads back as the number, in any locale.
inline std::string to_text(double number) {
  if (std::isnan(number)) return "nan";
  if (std::abs(number) < 1e15 && number == std::trunc(number)) {
    return std::to_string(static_cast<long long>(number));
  }
  std::array<char, 32> buffer{};
  return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), number).ptr};
}

template <class... Parts>
std::string join(const Parts&... parts) {
  return (to_text(parts) + ...);
}

template <class... Parts>
[[noreturn]] __attribute__((noinline, cold)) void fail(const Parts&... parts) {
  throw Error(join(parts...));
}

}  // namespace lumat
