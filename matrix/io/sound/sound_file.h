// A sound file as one channel, with all its parts one after the other.
#pragma once

#include "matrix/io/sound/decoder.h"

namespace lumat::io {

class SoundFile {
 public:
  // Channels count from 0. Without one, all are averaged.
  SoundFile(const std::string& path, std::optional<Index> channel);

  const std::string& path() const { return path_; }
  Index file_size() const { return file_->size(); }
  // Of each part.
  const std::vector<SoundFormat>& formats() const { return formats_; }

  bool has_ended() const { return current_ == parts_.size(); }
  // Of the next samples. Neither this nor read() may be called at the end.
  int rate() const { return formats_[current_].rate; }
  // Puts the next samples into a row of doubles on the CPU, and returns their number. They fill it
  // unless the file ends, or a part of another rate follows.
  Index read(const Matrix& samples);

 private:
  std::unique_ptr<SoundDecoder> open_part(std::size_t number) const;

  std::string path_;
  std::optional<Index> channel_;
  std::unique_ptr<InputFile> file_;  // which the decoder points to, also after a move
  std::vector<SoundPart> parts_;
  std::vector<SoundFormat> formats_;
  std::size_t current_ = 0;
  std::unique_ptr<SoundDecoder> decoder_;
};

}  // namespace lumat::io
