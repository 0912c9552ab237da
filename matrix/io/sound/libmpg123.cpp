// MPEG audio. libsndfile would stop at a length that it estimates from the first frame.
#include <mpg123.h>

#include <algorithm>

#include "matrix/io/optional_library.h"
#include "matrix/io/sound/decoder.h"

namespace lumat::io {
namespace {

struct Libmpg123 {
  OptionalLibrary library{{"libmpg123.so.0"},
                          "MP3 files need libmpg123; install the package libmpg123-0"};
  LUMAT_IMPORT(mpg123_delete);
  LUMAT_IMPORT(mpg123_feed);
  LUMAT_IMPORT(mpg123_getformat);
  LUMAT_IMPORT(mpg123_new);
  LUMAT_IMPORT(mpg123_open_feed);
  LUMAT_IMPORT(mpg123_param);
  LUMAT_IMPORT(mpg123_read);
  LUMAT_IMPORT(mpg123_strerror);
};

const Libmpg123& libmpg123() {
  static const Libmpg123 kFunctions;
  return kFunctions;
}

class MpegDecoder final : public SoundDecoder {
 public:
  // As in players, the encoder's padding is dropped only at the start of the file.
  MpegDecoder(InputFile& file, const SoundPart& part, bool is_first)
      : file_(file), position_(part.start), end_(part.end) {
    if (handle_ == nullptr) throw std::bad_alloc();
    const long flags = MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_NO_READAHEAD | MPG123_NO_RESYNC |
                       (is_first ? MPG123_GAPLESS : 0);
    check(lib_.mpg123_param(handle_.get(), MPG123_FLAGS, flags, 0));
    check(lib_.mpg123_open_feed(handle_.get()));
    long rate = 0;
    int channels = 0;
    int status = MPG123_NEED_MORE;
    while (status == MPG123_NEED_MORE && feed()) {
      status = lib_.mpg123_getformat(handle_.get(), &rate, &channels, nullptr);
    }
    if (status == MPG123_NEED_MORE) fail_as_damaged("there is no sound at byte ", part.start);
    check(status);
    format_ = {static_cast<int>(rate), channels, part.length};
  }

  SoundFormat format() const override { return format_; }

  Index read(double* samples, Index count) override {
    floats_.resize(count * format_.channels);
    std::size_t bytes = 0;
    while (bytes == 0) {
      const int status =
          lib_.mpg123_read(handle_.get(), floats_.data(), floats_.size() * sizeof(float), &bytes);
      if (status != MPG123_NEED_MORE) check(status);
      if (status == MPG123_NEED_MORE && !feed()) break;
    }
    std::copy_n(floats_.begin(), bytes / sizeof(float), samples);
    return static_cast<Index>(bytes / sizeof(float)) / format_.channels;
  }

 private:
  void check(int status) const {
    if (status != MPG123_OK) fail_as_damaged(lib_.mpg123_strerror(handle_.get()));
  }

  // False at the end.
  bool feed() {
    const std::string bytes =
        bytes_at(file_, position_, std::min(kFileBufferBytes, end_ - position_));
    if (bytes.empty()) return false;
    position_ += std::ssize(bytes);
    check(lib_.mpg123_feed(handle_.get(), reinterpret_cast<const unsigned char*>(bytes.data()),
                           bytes.size()));
    return true;
  }

  const Libmpg123& lib_ = libmpg123();
  InputFile& file_;
  Index position_;
  Index end_;
  std::unique_ptr<mpg123_handle, decltype(&mpg123_delete)> handle_{
      lib_.mpg123_new(nullptr, nullptr), lib_.mpg123_delete};
  SoundFormat format_{};
  std::vector<float> floats_;
};

}  // namespace

std::unique_ptr<SoundDecoder> open_with_libmpg123(InputFile& file, const SoundPart& part,
                                                  bool is_first) {
  return std::make_unique<MpegDecoder>(file, part, is_first);
}

}  // namespace lumat::io
