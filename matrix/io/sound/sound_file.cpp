#include "matrix/io/sound/sound_file.h"

#include <sndfile.h>

#include <algorithm>
#include <numeric>

#include "matrix/io/input_file.h"
#include "matrix/io/optional_library.h"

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

// A program that writes WAV to a pipe cannot go back to fill in the sizes. libsndfile copes with a
// placeholder that is too large, but takes 0 at its word. This finds the position of such a 0.
std::optional<Index> find_unset_data_size(InputFile& file) {
  constexpr Index kChunkHeader = 8;
  if (file.size() < 2 * kChunkHeader || !file.skip("RIFF")) return {};
  if (file.read_value<std::uint32_t>("header") == file.size() - kChunkHeader) return {};
  if (!file.skip("WAVE")) return {};
  while (file.remaining() >= kChunkHeader) {
    const bool is_data = file.read_text(4, "header") == "data";
    const Index size = file.read_value<std::uint32_t>("header");
    if (is_data) return size == 0 ? std::optional(file.position() - 4) : std::nullopt;
    file.seek(std::min(file.position() + round_up(size, 2), file.size()));
  }
  return {};
}

}  // namespace

// The bytes that libsndfile sees: those of the file, with an unset data size made the largest.
struct SoundBytes {
  InputFile file;
  std::optional<Index> unset_size = find_unset_data_size(file);
  Index position = 0;  // may be beyond the end
  std::string failure;

  Index read(char* to, Index wanted) {
    const Index count = std::min(wanted, file.size() - position);
    if (count <= 0) return 0;
    try {
      file.seek(position);
      file.read(to, count, "samples");
    } catch (const Error& error) {  // which must not pass through C
      failure = error.what();
      return 0;
    }
    for (Index k = 0; unset_size && k < 4; ++k) {
      const Index at = *unset_size + k - position;
      if (at >= 0 && at < count) to[at] = '\xFF';
    }
    position += count;
    return count;
  }

  Index seek(Index offset, int whence) {
    const Index origin = whence == SEEK_SET ? 0 : (whence == SEEK_CUR ? position : file.size());
    if (offset < -origin || offset > kMaxSize - origin) return -1;
    return position = origin + offset;
  }
};

static SF_VIRTUAL_IO callbacks() {
  return {.get_filelen = [](void* self) { return static_cast<SoundBytes*>(self)->file.size(); },
          .seek = [](Index offset, int whence,
                     void* self) { return static_cast<SoundBytes*>(self)->seek(offset, whence); },
          .read =
              [](void* to, Index count, void* self) {
                return static_cast<SoundBytes*>(self)->read(static_cast<char*>(to), count);
              },
          .tell = [](void* self) { return static_cast<SoundBytes*>(self)->position; }};
}

struct SoundFile::Decoder {
  SoundBytes bytes;
  SF_INFO info{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> handle{nullptr, libsndfile().sf_close};

  explicit Decoder(const std::string& path) : bytes{InputFile(path)} {
    if (bytes.file.size() == 0) fail("the file is empty");
    SF_VIRTUAL_IO io = callbacks();
    handle.reset(libsndfile().sf_open_virtual(&io, SFM_READ, &info, &bytes));
    if (!bytes.failure.empty()) fail(bytes.failure);
    if (handle != nullptr) return;
    if (libsndfile().sf_error(nullptr) == SF_ERR_UNRECOGNISED_FORMAT) {
      fail("not a sound file that libsndfile reads, such as WAV, FLAC, Ogg or MP3; ",
           "convert it with ffmpeg -i FILE out.wav");
    }
    fail("the header is damaged or cut off: ", libsndfile().sf_strerror(nullptr));
  }
};

SoundFile::SoundFile(const std::string& path, std::optional<Index> channel)
    : path_(path), channel_(channel), decoder_(std::make_unique<Decoder>(path)) {
  const int channels = decoder_->info.channels;
  if (channel >= channels) fail("there is no channel ", *channel + 1, ", only ", channels);
}

SoundFile::SoundFile(SoundFile&&) noexcept = default;
SoundFile::~SoundFile() = default;

int SoundFile::rate() const { return decoder_->info.samplerate; }

Matrix SoundFile::read(Index count) {
  constexpr Index kFramesAtOnce = 1024;
  const Index channels = decoder_->info.channels;
  SNDFILE* handle = decoder_->handle.get();
  const Matrix samples({1, count}, {DType::float64, &Device::cpu()});
  std::vector<double> frames(kFramesAtOnce * channels);
  Index done = 0;
  while (done < count) {
    const Index wanted = std::min(kFramesAtOnce, count - done);
    const Index got = libsndfile().sf_readf_double(handle, frames.data(), wanted);
    if (!decoder_->bytes.failure.empty()) fail(decoder_->bytes.failure);
    if (libsndfile().sf_error(handle) != SF_ERR_NO_ERROR) {
      fail("the file is damaged or cut off after ", samples_read_,
           " samples: ", libsndfile().sf_strerror(handle));
    }
    if (got <= 0) break;
    for (Index k = 0; k < got; ++k) {
      const double* frame = &frames[k * channels];
      samples.data<double>()[done++] =
          channel_ ? frame[*channel_]
                   : std::accumulate(frame, frame + channels, 0.0) / static_cast<double>(channels);
    }
    samples_read_ += got;
  }
  return samples.block(0, 0, {1, done});
}

}  // namespace lumat::io
