// A sound file of any format that libsndfile reads, as one channel.
#pragma once

#include <memory>

#include "matrix/io/common.h"

namespace lumat::io {

class SoundFile {
 public:
  // Channels count from 0. Without one, all are averaged.
  SoundFile(const std::string& path, std::optional<Index> channel);
  SoundFile(SoundFile&&) noexcept;
  ~SoundFile();

  const std::string& path() const { return path_; }
  int rate() const;
  // The next samples as a row of doubles, with fewer than `count` only at the end.
  Matrix read(Index count);

 private:
  struct Decoder;

  std::string path_;
  std::optional<Index> channel_;
  std::unique_ptr<Decoder> decoder_;
  Index samples_read_ = 0;
};

}  // namespace lumat::io
