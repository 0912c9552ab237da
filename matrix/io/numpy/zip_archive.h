// Zip archives, through libzip.
#pragma once

#include <exception>
#include <functional>

#include "matrix/io/input_file.h"
#include "matrix/io/numpy/libzip.h"

namespace lumat::io {

// An archive whose bytes go through `serve`. By itself libzip would use a stdio stream, which is
// not safe across a fork, and would not flush a saved file to disk.
class ZipArchive {
 public:
  // Carries out one of libzip's commands, as a zip_source_callback does, but may throw.
  using Serve = std::function<Index(zip_source_cmd_t command, void* data, Index bytes)>;

  ZipArchive(Serve serve, int flags);
  ZipArchive(const ZipArchive&) = delete;
  ZipArchive& operator=(const ZipArchive&) = delete;
  ~ZipArchive();

  zip_t* get() const { return archive_; }
  // Throws what `serve` threw, if it did, or else the archive's error or the given one.
  void check(bool succeeded, zip_error_t* error = nullptr);
  // Writes what has been added.
  void close();

 private:
  static zip_int64_t on_command(void* self, void* data, zip_uint64_t bytes,
                                zip_source_cmd_t command);

  Serve serve_;
  std::exception_ptr thrown_;
  zip_t* archive_ = nullptr;
};

struct ZipMember {
  std::string name;
  Index number;
  Index size;  // unpacked, as the archive claims
};

class ZipReader {
 public:
  explicit ZipReader(const std::string& path);

  Index file_size() const { return file_.size(); }
  // Without the folders.
  std::vector<ZipMember> members();

 private:
  friend class ZipStream;

  InputFile file_;
  ZipArchive archive_;
};

// One member's bytes, from start to end.
class ZipStream final : public ByteSource {
 public:
  ZipStream(ZipReader& reader, const ZipMember& member);

  Index remaining() const override { return remaining_; }
  void read(void* to, Index bytes, const char* part) override;
  // Also verifies the checksum.
  void expect_end();

 private:
  Index read_some(void* to, Index bytes);

  ZipArchive& archive_;
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_;
  Index remaining_;
};

// A member to save: a header, then the elements of a gap-free CPU matrix.
struct ZipContent {
  std::string name;
  std::string header;
  Matrix elements;
};

void save_zip(const std::string& path, const std::vector<ZipContent>& contents, bool compress);

}  // namespace lumat::io
