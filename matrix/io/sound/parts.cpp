#include "matrix/io/sound/parts.h"

#include <algorithm>

namespace lumat::io {
namespace {

// Editors leave small things at the end of a file, such as lyrics.
constexpr Index kMostStrayBytes = 8192;
constexpr Index kSearchBytes = 1 << 16;

// Moves past ID3 tags of both versions, APE tags, and the header of a WAV with MPEG audio.
Index skip_tags(InputFile& file, Index position) {
  constexpr Index kApeHeaderBytes = 32;
  while (true) {
    const std::string head = bytes_at(file, position, kApeHeaderBytes);
    if (std::ssize(head) < kApeHeaderBytes) return position;
    if (head.starts_with("ID3")) {
      const bool has_footer = (head[5] & 0x10) != 0;
      position += (has_footer ? 20 : 10) + big_endian_number(head.substr(6, 4), 7);
    } else if (head.starts_with("TAG")) {
      position += 128;
    } else if (head.starts_with("APETAGEX")) {
      const bool is_header = (head[23] & 0x20) != 0;
      position += kApeHeaderBytes + (is_header ? little_endian_number(head.substr(12, 4)) : 0);
    } else if (const std::optional<Index> frames = mpeg_in_wav(file, position)) {
      position = *frames;
    } else {
      return position;
    }
  }
}

// FLAC's frames do not tell their sizes, so a part ends where the next one's mark and first block
// of metadata are.
SoundPart flac_part_at(InputFile& file, Index start) {
  using std::operator""sv;
  constexpr std::array kMarks{"fLaC\0\0\0\x22"sv, "fLaC\x80\0\0\x22"sv};
  for (Index position = start + 1; position < file.size(); position += kSearchBytes) {
    const std::string bytes = bytes_at(file, position, kSearchBytes + std::ssize(kMarks[0]));
    const std::size_t found = std::min(bytes.find(kMarks[0]), bytes.find(kMarks[1]));
    if (found != std::string::npos) return {Container::flac, start, position + Index(found)};
  }
  return {Container::flac, start, file.size()};
}

SoundPart aiff_part_at(InputFile& file, Index start) {
  const Index end = start + 8 + round_up(big_endian_number(bytes_at(file, start + 4, 4)), 2);
  return {Container::aiff, start, bytes_at(file, end, 4) == "FORM" ? end : file.size()};
}

std::optional<SoundPart> part_at(InputFile& file, Index start, bool is_first) {
  const std::string mark = bytes_at(file, start, 4);
  if (mark == "OggS") return ogg_part_at(file, start);
  if (mark == "fLaC") return flac_part_at(file, start);
  if (mark == "RIFF") return wav_part_at(file, start);
  if (mark == "FORM") return aiff_part_at(file, start);
  if (is_first && !starts_mpeg_audio(file, start)) return std::nullopt;
  return mpeg_part_at(file, start);
}

std::optional<Index> find_mpeg_audio(InputFile& file, Index from) {
  for (Index position = from; position < file.size(); ++position) {
    file.seek(position);
    if (file.peek() == 0xFF && starts_mpeg_audio(file, position)) return position;
  }
  return std::nullopt;
}

void check_rest_is_no_sound(InputFile& file, Index end) {
  Index stray = 0;
  for (file.seek(end); file.has(1) && stray <= kMostStrayBytes;) stray += file.get() != 0 ? 1 : 0;
  if (stray <= kMostStrayBytes) return;
  fail_as_damaged("the sound ends at byte ", end, ", but ", file.size() - end, " bytes follow");
}

}  // namespace

std::string bytes_at(InputFile& file, Index position, Index count) {
  file.seek(std::min(position, file.size()));
  return file.read_text(std::min(count, file.remaining()), "header");
}

Index big_endian_number(std::string_view bytes, int bits_per_byte) {
  Index number = 0;
  for (const char byte : bytes) number = number << bits_per_byte | std::uint8_t(byte);
  return number;
}

Index little_endian_number(std::string_view bytes) {
  return big_endian_number(std::string(bytes.rbegin(), bytes.rend()));
}

std::vector<SoundPart> find_sound_parts(InputFile& file) {
  std::vector<SoundPart> parts;
  for (Index end = 0;; end = parts.back().end) {
    const Index start = std::min(skip_tags(file, end), file.size());
    std::optional<SoundPart> part = part_at(file, start, parts.empty());
    const bool follows_tag = start > end;
    if (!part && (parts.empty() ? follows_tag : parts[0].container == Container::mpeg)) {
      // A tag may be padded, or be of a kind that is not known.
      const std::optional<Index> next = find_mpeg_audio(file, start);
      if (next && !follows_tag) fail_as_damaged("there is no frame at byte ", start);
      if (next) part = mpeg_part_at(file, *next);
    }
    if (!part) {
      if (parts.empty() && has_mpeg_header(file, start)) {
        fail_as_damaged("it starts as MP3 does, but no whole frames follow");
      }
      if (parts.empty()) return {{Container::other, 0, file.size()}};
      check_rest_is_no_sound(file, start);
      return parts;
    }
    if (!parts.empty() && part->container != parts[0].container) {
      fail("a file of another format is joined to it at byte ", start, "; load each by itself");
    }
    parts.push_back(*part);
  }
}

}  // namespace lumat::io
