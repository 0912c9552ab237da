// Writes a parameter file. nerv's scripts need not close theirs, so one that has chunks is also
// saved when it is destroyed, when its path is opened again, and when the process exits.
#pragma once

#include <set>
#include <thread>

#include "matrix/io/nerv/chunks.h"

namespace lumat::io {

class ChunkWriter {
 public:
  explicit ChunkWriter(const std::string& path);
  ChunkWriter(const ChunkWriter&) = delete;
  ChunkWriter& operator=(const ChunkWriter&) = delete;
  ~ChunkWriter();

  void write(std::string_view metadata, std::span<const Matrix> matrices);
  // The first call replaces the old file, and later chunks are added to the new one.
  void save();

  // Saves what this thread has written to that path without closing it.
  static void save_unclosed(const std::string& path);

 private:
  void save_unasked();
  void finish() noexcept;

  std::unique_ptr<OutputFile> file_;
  std::set<std::string> ids_;
  bool has_replaced_ = false;
  bool has_news_ = false;
  pid_t process_ = getpid();
  std::thread::id thread_ = std::this_thread::get_id();
};

}  // namespace lumat::io
