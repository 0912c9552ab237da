// Sound files and resampling, for lumat.audio.
#include "matrix/binding/io/file_arguments.h"
#include "matrix/io/sound/resampler.h"
#include "matrix/io/sound/sound_file.h"

namespace lumat::binding {
namespace {

// read(count) gives the next samples and their rate. At the end it gives nothing.
int read_sound(Call& call) {
  Box<io::SoundFile>* box = to_owned<io::SoundFile>(call.lua(), Call::kept_position());
  if (box == nullptr) return 0;
  io::SoundFile& file = **box;
  const Index count = call.argument(1, "count").size();
  const int rate = file.rate();
  const Matrix room({1, count}, {DType::float64, &Device::cpu()});
  const Index done = io::at_place(file.path(), [&] { return file.read(room); });
  if (file.has_ended()) box->reset();
  return call.push(room.block(0, 0, {1, done}), rate);
}

// open_sound(path, channel) gives a function `read`, each part's rate, the seconds that the headers
// announce, and the file's size.
int open_sound(Call& call) {
  static constexpr Function kRead{"read_sound", 1, read_sound};
  const std::string path = path_of(call.argument(1, "path"));
  const Argument wanted = call.argument(2, "channel");
  const auto channel = wanted.given() ? std::optional(wanted.whole(1, kMaxSize) - 1) : std::nullopt;
  io::SoundFile file = io::at_place(path, [&] { return io::SoundFile(path, channel); });
  std::vector<int> rates;
  double seconds = 0;
  for (const io::SoundFormat& format : file.formats()) {
    rates.push_back(format.rate);
    seconds += static_cast<double>(format.length) / format.rate;
  }
  const Index file_size = file.file_size();
  push_owned(call.lua(), std::move(file));
  call.push_closure(kRead);
  push_list(call, rates);
  return 2 + call.push(seconds, file_size);
}

// check_decoded_size(path, file_size, bytes)
int check_decoded_size(Call& call) {
  const io::DecodedSize decoded(call.argument(2, "file_size").size());
  const double bytes = call.argument(3, "bytes").number();
  io::at_place(call.argument(1, "path").text(), [&] { decoded.check(bytes); });
  return 0;
}

// Keeps samples alive and knows their rate. As the deleter of a storage, all views share it.
struct Recording {
  Matrix samples;
  double rate;

  void operator()(void*) const {}
};

// with_rate(samples, rate) gives the same elements as a matrix that remembers its rate.
int with_rate(Call& call) {
  const Matrix& samples = call.argument(1, "samples").matrix();
  std::shared_ptr<void> owner(samples.data(),
                              Recording{samples, call.argument(2, "rate").number()});
  return call.push(Matrix(samples.view(), samples.device(), std::move(owner)));
}

int rate_of(Call& call) {
  const auto* recording = call.argument(1, "samples").matrix().deleter<Recording>();
  return recording == nullptr ? 0 : call.push(recording->rate);
}

int resample(Call& call) {
  Box<io::Resampler>* box = to_owned<io::Resampler>(call.lua(), Call::kept_position());
  if (box == nullptr) fail("the resampler has been collected");
  return call.push(
      (*box)->convert(call.argument(1, "samples").matrix(), call.argument(2, "is_last").boolean()));
}

// resampler(from, to, quality) gives a function resample(piece, is_last).
int resampler(Call& call) {
  static constexpr Function kResample{"resample", 2, resample};
  static constexpr std::array<std::string_view, 3> kQualities{"best", "medium", "fastest"};
  const auto quality =
      static_cast<io::Resampler::Quality>(call.argument(3, "quality").choice(kQualities));
  push_owned(call.lua(), io::Resampler(call.argument(1, "from").number(),
                                       call.argument(2, "to").number(), quality));
  return call.push_closure(kResample);
}

constexpr Function kSoundInternal[] = {{"open_sound", 2, open_sound},
                                       {"resampler", 3, resampler},
                                       {"check_decoded_size", 3, check_decoded_size},
                                       {"with_rate", 2, with_rate},
                                       {"rate_of", 1, rate_of}};

}  // namespace

void enter_sound(lua_State* lua) {
  define_owned<io::SoundFile>(lua);
  define_owned<io::Resampler>(lua);
  enter_functions(lua, Table::internal, kSoundInternal);
}

}  // namespace lumat::binding
