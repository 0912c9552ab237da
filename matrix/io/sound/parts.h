// Finds the sounds in a file, which may be several files joined end to end, with tags between.
// The decoders would stop at the end of the first, and pass over damage in silence.
#pragma once

#include "matrix/io/input_file.h"

namespace lumat::io {

enum class Container : std::uint8_t { mpeg, ogg, flac, wav, aiff, other };

// The bytes of one sound, with one rate and one number of channels.
struct SoundPart {
  Container container;
  Index start;
  Index end;
  // A WAV that was written to a pipe may give the size of its samples as 0, at this position.
  std::optional<Index> unset_size = {};
  // The samples of each channel, for MPEG audio, whose header may not tell.
  Index length = 0;
};

// At least one. Fails if sound is damaged or missing.
std::vector<SoundPart> find_sound_parts(InputFile& file);

// For the files of the containers. This gives fewer bytes at the end of the file.
std::string bytes_at(InputFile& file, Index position, Index count);
Index big_endian_number(std::string_view bytes, int bits_per_byte = 8);
Index little_endian_number(std::string_view bytes);

template <class... Parts>
[[noreturn]] void fail_as_damaged(const Parts&... cause) {
  fail("the file is damaged or cut off: ", cause...,
       "; ffmpeg -i FILE out.wav recovers what is left");
}

// The frames of one rate and channel count that follow each other from `start` on, if any do.
std::optional<SoundPart> mpeg_part_at(InputFile& file, Index start);
bool has_mpeg_header(InputFile& file, Index position);
// Whether so many frames start there that it is no accident.
bool starts_mpeg_audio(InputFile& file, Index position);

// The pages from `start` on, until all their streams have ended.
SoundPart ogg_part_at(InputFile& file, Index start);

SoundPart wav_part_at(InputFile& file, Index start);
// Where the frames start, if the WAV holds MPEG audio.
std::optional<Index> mpeg_in_wav(InputFile& file, Index start);

}  // namespace lumat::io
