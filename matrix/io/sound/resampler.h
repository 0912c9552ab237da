// Changes the rate of a sound that comes in pieces, with libsamplerate's sinc filters.
#pragma once

#include <memory>

#include "matrix/matrix.h"

struct SRC_STATE_tag;

namespace lumat::io {

class Resampler {
 public:
  enum class Quality : std::uint8_t { best, medium, fastest };  // as libsamplerate numbers them

  Resampler(double from_rate, double to_rate, Quality quality);

  // Takes a row, and gives a row of floats on the CPU. The output lags until the last piece, after
  // which n samples have become ⌈n·to_rate / from_rate⌉.
  Matrix convert(const Matrix& piece, bool is_last);

 private:
  // Appends to the first `filled` samples of `output`, and returns how many it then has.
  Index feed(const float* input, Index count, const Matrix& output, Index filled);

  double from_rate_;
  double to_rate_;
  std::shared_ptr<SRC_STATE_tag> state_;
  Index taken_ = 0;
  Index given_ = 0;
};

}  // namespace lumat::io
