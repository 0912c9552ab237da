#include "matrix/io/sound/sound_file.h"

#include <algorithm>
#include <numeric>

namespace lumat::io {

SoundFile::SoundFile(const std::string& path, std::optional<Index> channel)
    : path_(path), channel_(channel), file_(std::make_unique<InputFile>(path)) {
  if (file_->size() == 0) fail("the file is empty");
  parts_ = find_sound_parts(*file_);
  for (std::size_t number = 0; number < parts_.size(); ++number) {
    std::unique_ptr<SoundDecoder> decoder = open_part(number);
    const int channels = formats_.emplace_back(decoder->format()).channels;
    if (channel >= channels) fail("there is no channel ", *channel + 1, ", only ", channels);
    if (number == 0) decoder_ = std::move(decoder);
  }
}

std::unique_ptr<SoundDecoder> SoundFile::open_part(std::size_t number) const {
  const SoundPart& part = parts_[number];
  return part.container == Container::mpeg ? open_with_libmpg123(*file_, part, number == 0)
                                           : open_with_libsndfile(*file_, part);
}

Index SoundFile::read(const Matrix& samples) {
  constexpr Index kFramesAtOnce = 1024;
  const Index count = samples.cols();
  const int first_rate = rate();
  std::vector<double> frames;
  Index done = 0;
  while (done < count && !has_ended() && rate() == first_rate) {
    if (!decoder_) decoder_ = open_part(current_);
    const Index channels = decoder_->format().channels;
    frames.resize(kFramesAtOnce * channels);
    const Index got = decoder_->read(frames.data(), std::min(kFramesAtOnce, count - done));
    for (Index k = 0; k < got; ++k) {
      const double* frame = &frames[k * channels];
      // The channel is checked again, since the file may have changed.
      samples.data<double>()[done++] =
          channel_ ? frame[std::min(*channel_, channels - 1)]
                   : std::accumulate(frame, frame + channels, 0.0) / static_cast<double>(channels);
    }
    if (got == 0) {
      decoder_.reset();
      ++current_;
    }
  }
  return done;
}

}  // namespace lumat::io
