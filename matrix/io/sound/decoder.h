// Turns one part of a sound file into samples.
#pragma once

#include <memory>

#include "matrix/io/sound/parts.h"

namespace lumat::io {

struct SoundFormat {
  int rate;
  int channels;
  Index length;  // as far as the header tells, or else 0
};

class SoundDecoder {
 public:
  virtual ~SoundDecoder() = default;

  virtual SoundFormat format() const = 0;
  // Gives up to `count` samples of each channel, interleaved, and returns their number: 0 only at
  // the end.
  virtual Index read(double* samples, Index count) = 0;
};

// The file must outlive the decoder.
std::unique_ptr<SoundDecoder> open_with_libsndfile(InputFile& file, const SoundPart& part);
std::unique_ptr<SoundDecoder> open_with_libmpg123(InputFile& file, const SoundPart& part,
                                                  bool is_first);

}  // namespace lumat::io
