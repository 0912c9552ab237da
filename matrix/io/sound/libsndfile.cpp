// All formats but MPEG audio.
#include <sndfile.h>

#include <algorithm>

#include "matrix/io/optional_library.h"
#include "matrix/io/sound/decoder.h"

namespace lumat::io {
namespace {

struct Libsndfile {
  OptionalLibrary library{{"libsndfile.so.1"},
                          "sound files need libsndfile; install the package libsndfile1"};
  LUMAT_IMPORT(sf_close);
  LUMAT_IMPORT(sf_error);
  LUMAT_IMPORT(sf_open_virtual);
  LUMAT_IMPORT(sf_readf_double);
  LUMAT_IMPORT(sf_strerror);
};

const Libsndfile& libsndfile() {
  static const Libsndfile kFunctions;
  return kFunctions;
}

// The bytes that libsndfile sees: those of the part, with an unset size made the largest.
struct SoundBytes {
  InputFile& file;
  SoundPart part;
  Index position = 0;  // may be beyond the end
  std::string failure = {};

  Index size() const { return part.end - part.start; }

  Index read(char* to, Index wanted) {
    const Index count = std::min(wanted, size() - position);
    if (count <= 0) return 0;
    try {
      file.seek(part.start + position);
      file.read(to, count, "samples");
    } catch (const Error& error) {  // which must not pass through C
      failure = error.what();
      return 0;
    }
    for (Index k = 0; part.unset_size && k < 4; ++k) {
      const Index at = *part.unset_size + k - (part.start + position);
      if (at >= 0 && at < count) to[at] = '\xFF';
    }
    position += count;
    return count;
  }

  Index seek(Index offset, int whence) {
    const Index origin = whence == SEEK_SET ? 0 : (whence == SEEK_CUR ? position : size());
    if (offset < -origin || offset > kMaxSize - origin) return -1;
    return position = origin + offset;
  }
};

SF_VIRTUAL_IO callbacks() {
  return {.get_filelen = [](void* self) { return static_cast<SoundBytes*>(self)->size(); },
          .seek = [](Index offset, int whence,
                     void* self) { return static_cast<SoundBytes*>(self)->seek(offset, whence); },
          .read =
              [](void* to, Index count, void* self) {
                return static_cast<SoundBytes*>(self)->read(static_cast<char*>(to), count);
              },
          .tell = [](void* self) { return static_cast<SoundBytes*>(self)->position; }};
}

class SndfileDecoder final : public SoundDecoder {
 public:
  SndfileDecoder(InputFile& file, const SoundPart& part) : bytes_{file, part} {
    SF_VIRTUAL_IO io = callbacks();
    handle_.reset(libsndfile().sf_open_virtual(&io, SFM_READ, &info_, &bytes_));
    if (!bytes_.failure.empty()) fail(bytes_.failure);
    if (handle_ != nullptr) return;
    constexpr std::string_view kAdvice = "convert it with ffmpeg -i FILE out.wav";
    if (libsndfile().sf_error(nullptr) == SF_ERR_UNRECOGNISED_FORMAT) {
      fail("not a sound file that libsndfile reads, such as WAV, FLAC, Ogg or MP3; ", kAdvice);
    }
    fail("libsndfile lacks its encoding, or the header is damaged or cut off (",
         libsndfile().sf_strerror(nullptr), "); if it plays elsewhere, ", kAdvice);
  }

  SoundFormat format() const override {
    return {info_.samplerate, info_.channels, info_.frames <= kMaxSize ? info_.frames : 0};
  }

  Index read(double* samples, Index count) override {
    // Beyond its last frame, FLAC's decoder would take a tag for damage.
    const bool knows_end = bytes_.part.container == Container::flac && format().length > 0;
    if (knows_end) count = std::min(count, format().length - samples_read_);
    const Index got = libsndfile().sf_readf_double(handle_.get(), samples, count);
    if (!bytes_.failure.empty()) fail(bytes_.failure);
    if (libsndfile().sf_error(handle_.get()) != SF_ERR_NO_ERROR) {
      fail("the file is damaged or cut off after ", samples_read_,
           " samples: ", libsndfile().sf_strerror(handle_.get()));
    }
    // A cut between two frames is no error to the decoder.
    if (knows_end && got <= 0 && count > 0) {
      fail_as_damaged("it ends after ", samples_read_, " of ", format().length, " samples");
    }
    samples_read_ += got;
    return std::max(got, Index{0});
  }

 private:
  SoundBytes bytes_;
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> handle_{nullptr, libsndfile().sf_close};
  Index samples_read_ = 0;
};

}  // namespace

std::unique_ptr<SoundDecoder> open_with_libsndfile(InputFile& file, const SoundPart& part) {
  return std::make_unique<SndfileDecoder>(file, part);
}

}  // namespace lumat::io
