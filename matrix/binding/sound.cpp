// Sound files and resampling, for lumat.audio.
#include "matrix/binding/file_arguments.h"
#include "matrix/io/sound/resampler.h"
#include "matrix/io/sound/sound_file.h"

namespace lumat::binding {
namespace {

// read(count) gives the next samples, and closes the file once they are fewer than that.
int read_sound(Call& call) {
  Box<io::SoundFile>* box = to_owned<io::SoundFile>(call.lua(), Call::kept_position());
  if (box == nullptr) fail("the file has been closed");
  io::SoundFile& file = **box;
  const Index count = call.argument(1, "count").size();
  const Matrix samples = io::at_place(file.path(), [&] { return file.read(count); });
  if (samples.cols() < count) box->reset();
  return call.push(samples);
}

// open_sound(path, channel) gives a function `read`, and the rate.
int open_sound(Call& call) {
  static constexpr Function kRead{"read_sound", 1, read_sound};
  const std::string path = path_of(call.argument(1, "path"));
  const Argument wanted = call.argument(2, "channel");
  const auto channel = wanted.given() ? std::optional(wanted.whole(1, kMaxSize) - 1) : std::nullopt;
  io::SoundFile file = io::at_place(path, [&] { return io::SoundFile(path, channel); });
  const int rate = file.rate();
  push_owned(call.lua(), std::move(file));
  call.push_closure(kRead);
  return 1 + call.push(rate);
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

constexpr Function kSoundInternal[] = {{"open_sound", 2, open_sound}, {"resampler", 3, resampler}};

}  // namespace

void enter_sound(lua_State* lua) {
  define_owned<io::SoundFile>(lua);
  define_owned<io::Resampler>(lua);
  enter_functions(lua, Table::internal, kSoundInternal);
}

}  // namespace lumat::binding
