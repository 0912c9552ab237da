#include "matrix/io/sound/resampler.h"

#include <samplerate.h>

#include "matrix/io/optional_library.h"
#include "matrix/ops/copy.h"

namespace lumat::io {
namespace {

struct Libsamplerate {
  OptionalLibrary library{{"libsamplerate.so.0"},
                          "resampling needs libsamplerate; install the package libsamplerate0"};
  LUMAT_IMPORT(src_delete);
  LUMAT_IMPORT(src_is_valid_ratio);
  LUMAT_IMPORT(src_new);
  LUMAT_IMPORT(src_process);
  LUMAT_IMPORT(src_strerror);
};

const Libsamplerate& libsamplerate() {
  static const Libsamplerate kFunctions;
  return kFunctions;
}

void check(int status) {
  if (status != 0) fail("resampling failed: ", libsamplerate().src_strerror(status));
}

}  // namespace

Resampler::Resampler(double from_rate, double to_rate, Quality quality)
    : from_rate_(from_rate), to_rate_(to_rate) {
  if (libsamplerate().src_is_valid_ratio(to_rate / from_rate) == 0) {
    fail("cannot resample from ", from_rate, " to ", to_rate,
         " Hz, which differ by more than a factor of 256");
  }
  int status = 0;
  state_ = {libsamplerate().src_new(static_cast<int>(quality), 1, &status),
            libsamplerate().src_delete};
  check(status);
}

Index Resampler::feed(const float* input, Index count, const Matrix& output, Index filled) {
  constexpr Index kMostAtOnce = 1 << 20;  // libsamplerate counts in ints
  while (count > 0 && filled < output.cols()) {
    SRC_DATA data{.data_in = input,
                  .data_out = output.data<float>() + filled,
                  .input_frames = std::min(count, kMostAtOnce),
                  .output_frames = output.cols() - filled,
                  .src_ratio = to_rate_ / from_rate_};
    check(libsamplerate().src_process(state_.get(), &data));
    input += data.input_frames_used;
    count -= data.input_frames_used;
    filled += data.output_frames_gen;
  }
  return filled;
}

Matrix Resampler::convert(const Matrix& piece, bool is_last) {
  const Matrix input = ops::to(piece, {DType::float32, &Device::cpu()});
  const double due = std::ceil(static_cast<double>(taken_ + input.cols()) * to_rate_ / from_rate_);
  const Matrix output({1, static_cast<Index>(due) - given_}, input.placement());
  Index filled = feed(input.data<float>(), input.cols(), output, 0);
  static constexpr std::array<float, 256> kSilence{};
  while (is_last && filled < output.cols()) {
    filled = feed(kSilence.data(), kSilence.size(), output, filled);
  }
  taken_ += input.cols();
  given_ += filled;
  return output.block(0, 0, {1, filled});
}

}  // namespace lumat::io
