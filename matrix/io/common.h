// What the readers and writers of all formats share.
#pragma once

#include <cstring>
#include <map>
#include <optional>

#include "matrix/matrix.h"

namespace lumat::io {

// Every reader makes its matrices on the CPU. Without a dtype, the file's elements choose it.
using WantedDType = std::optional<DType>;

struct NamedMatrix {
  std::string name;
  Matrix matrix;
};

using Metadata = std::map<std::string, std::string>;

// Runs the action, and puts the place in front of the message of its error.
template <class Action>
decltype(auto) at_place(std::string_view place, Action action) {
  try {
    return action();
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(join(place, ": ", error.what()));
  } catch (const Error& error) {
    fail(place, ": ", error.what());
  }
}

// Text from a file as errors show it: short, and harmless to a terminal.
inline std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 100;
  std::string shown(text.substr(0, kLongest));
  for (char& letter : shown) {
    if (static_cast<unsigned char>(letter) < ' ' || letter == '\x7f') letter = '?';
  }
  return join("\"", shown, text.size() > kLongest ? "...\"" : "\"");
}

inline std::string entry_place(std::string_view name) { return join("entry ", excerpt(name)); }

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
inline constexpr std::string_view kZeroByteInText =
    "there are zero bytes, so this is binary data or UTF-16; text must be saved as UTF-8";

// The name of standard input and output.
inline constexpr std::string_view kStandardStream = "-";

inline bool is_space(int byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

inline bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

inline std::string_view trimmed(std::string_view text, std::string_view blanks = " \t\r\n") {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

}  // namespace lumat::io
