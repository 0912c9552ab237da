// Delimited text as lines and records.
#pragma once

#include <csv.h>

#include "matrix/io/common.h"

namespace lumat::io {

// As a delimiter, it stands for any run of spaces and tabs.
inline constexpr char kBlanks = ' ';

inline bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }

// A place in the text, at the start of a line. Lines end in LF, CRLF or CR.
struct Cursor {
  std::string_view rest;
  Index line = 1;

  bool at_end() const { return rest.empty(); }
  std::string_view take_line();
  // Moves past a line of this length, and its end.
  void skip_line(std::size_t length) {
    rest.remove_prefix(length);
    if (!rest.empty()) rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
    ++line;
  }
};

struct Record {
  Cursor start;
  Cursor end;
  std::vector<std::string> cells;  // without their quotes, and without blanks at either end
  bool has_open_quote = false;     // when the text ended

  Index count() const { return std::ssize(cells); }
  // Up to the last cell that is not empty.
  Index filled() const;
  std::string_view text() const {
    return start.rest.substr(0, start.rest.size() - end.rest.size());
  }
  // Nothing but delimiters, as a spreadsheet saves an empty row.
  bool is_blank() const { return filled() == 0 && trimmed(text()) != R"("")"; }
};

// A spreadsheet would run such a name as a formula, unless an apostrophe comes first.
inline bool needs_guard(std::string_view name) {
  return trimmed(name, "' \t\r\n").find_first_of("=+-@") == 0;
}
inline std::string guarded(const std::string& name) {
  return needs_guard(name) ? "'" + name : name;
}
inline std::string unguarded(const std::string& name) {
  return name.substr(name.starts_with('\'') && needs_guard(name) ? 1 : 0);
}

class Splitter {
 public:
  explicit Splitter(char delimiter);
  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;
  ~Splitter() { csv_free(&parser_); }

  // A record is one line, or more if a quoted cell goes on.
  void split(Cursor start, Record& record);

 private:
  bool try_split(Record& record, char quote);

  char delimiter_;
  csv_parser parser_{};
  std::string line_;
};

inline Record split_record(Cursor start, char delimiter) {
  Record record;
  Splitter(delimiter).split(start, record);
  return record;
}

}  // namespace lumat::io
