// Reads a text file a run of whole lines at a time, so that the file is never all in memory.
#pragma once

#include <algorithm>

#include "matrix/io/input_file.h"

namespace lumat::io {

class TextWindow {
 public:
  explicit TextWindow(InputFile& file) : file_(file) {
    file.seek(0);
    file.skip(kByteOrderMark);
  }

  // `unread` is empty, or the end of the lines given last. This adds the lines that follow, and
  // returns false if there are none. Other views of the text become invalid.
  bool extend(std::string_view& unread) {
    if (file_.remaining() == 0) return false;
    buffer_.erase(0, lines_end_ - unread.size());
    do {
      read_more();
      // A CR in the last byte may be half of a CRLF.
      const std::string_view settled(buffer_.data(), buffer_.size() - (buffer_.back() == '\r'));
      lines_end_ = file_.remaining() == 0 ? buffer_.size() : settled.find_last_of("\r\n") + 1;
    } while (lines_end_ <= unread.size());
    unread = {buffer_.data(), lines_end_};
    return true;
  }

  DecodedSize& decoded() { return file_.decoded(); }

 private:
  static constexpr Index kFirstRead = 1 << 9;
  static constexpr Index kUsualRead = 1 << 18;

  // At least doubles the text, so that a long line or record takes linear time.
  void read_more() {
    const Index held = std::ssize(buffer_);
    const Index wanted = std::max(held, std::clamp(file_.position(), kFirstRead, kUsualRead));
    const Index bytes = std::min(wanted, file_.remaining());
    buffer_.resize(held + bytes);
    file_.read(buffer_.data() + held, bytes, "text");
    if (held > kUsualRead) check_cells();
  }

  // Long lines take far more than their bytes once each cell is a string, in a growing list.
  void check_cells() {
    const auto may_end_cell = [](char byte) { return std::strchr(",;\t |:", byte) != nullptr; };
    const auto cells = std::ranges::count_if(buffer_, may_end_cell);
    decoded().check(double(buffer_.size() + 2 * cells * sizeof(std::string)));
  }

  InputFile& file_;
  std::string buffer_;
  std::size_t lines_end_ = 0;
};

}  // namespace lumat::io
