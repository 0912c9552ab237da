// The chunks of a WAV file.
#include <algorithm>

#include "matrix/io/sound/parts.h"

namespace lumat::io {
namespace {

constexpr Index kRiffHeaderBytes = 12;
constexpr Index kChunkHeaderBytes = 8;

enum WavEncoding : std::uint16_t { kIntegers = 1, kMp2 = 0x50, kMp3 = 0x55, kExtensible = 0xFFFE };

struct WavChunk {
  std::string name;
  Index start;  // of its content
  Index size;

  Index end() const { return start + round_up(size, 2); }
};

std::optional<WavChunk> chunk_at(InputFile& file, Index position) {
  const std::string header = bytes_at(file, position, kChunkHeaderBytes);
  if (std::ssize(header) < kChunkHeaderBytes) return {};
  return WavChunk{header.substr(0, 4), position + kChunkHeaderBytes,
                  little_endian_number(header.substr(4))};
}

struct WavHeader {
  WavChunk samples;
  Index encoding;
  Index bits;
};

// Nothing if it is no WAV, or if its chunks do not lead to any samples.
std::optional<WavHeader> wav_header_at(InputFile& file, Index start) {
  if (bytes_at(file, start, 4) != "RIFF" || bytes_at(file, start + 8, 4) != "WAVE") return {};
  std::optional<WavChunk> format;
  std::optional<WavChunk> samples;
  for (auto chunk = chunk_at(file, start + kRiffHeaderBytes); chunk && !format;
       chunk = chunk_at(file, chunk->end())) {
    if (chunk->name == "fmt ") format = chunk;
    if (chunk->name == "data") samples = chunk;
  }
  if (!format) return {};
  if (samples) {
    fail(R"(its "data" chunk comes before its "fmt " chunk, an order that libsndfile does not )",
         "read; convert it with ffmpeg -i FILE out.wav");
  }
  samples = format;
  while (samples && samples->name != "data") samples = chunk_at(file, samples->end());
  if (!samples) return {};
  const auto field = [&](Index offset) {
    return little_endian_number(bytes_at(file, format->start + offset, 2));
  };
  return WavHeader{*samples, field(field(0) == kExtensible ? 24 : 0), field(14)};
}

}  // namespace

// A program that writes to a pipe cannot go back to fill in the sizes. It leaves them 0 or too
// large, and the samples then go on to the end of the file.
SoundPart wav_part_at(InputFile& file, Index start) {
  const std::optional<WavHeader> header = wav_header_at(file, start);
  if (!header) return {Container::wav, start, file.size()};
  const auto& [samples, encoding, bits] = *header;
  if (encoding == kIntegers && bits > 32) {
    fail("its samples are integers of ", bits, " bits, but libsndfile reads at most 32; ",
         "convert it with ffmpeg -i FILE out.wav");
  }
  Index end = std::max(chunk_at(file, start)->end(), samples.end());
  if (samples.size == 0 && end != file.size() && bytes_at(file, end, 4) != "RIFF") {
    return {Container::wav, start, file.size(), samples.start - 4};
  }
  // Some programs leave out the byte that makes the size even.
  if (bytes_at(file, end - 1, 4) == "RIFF") --end;
  // Others append chunks that the first size does not cover.
  const auto is_name = [](const std::string& name) {
    return name != "RIFF" && name != "OggS" &&
           std::ranges::all_of(name, [](char letter) { return letter >= ' ' && letter <= '~'; });
  };
  for (auto chunk = chunk_at(file, end);
       chunk && is_name(chunk->name) && chunk->start + chunk->size <= file.size();
       chunk = chunk_at(file, end)) {
    end = chunk->end();
  }
  return {Container::wav, start, std::min(end, file.size())};
}

std::optional<Index> mpeg_in_wav(InputFile& file, Index start) {
  const std::optional<WavHeader> header = wav_header_at(file, start);
  if (!header || (header->encoding != kMp2 && header->encoding != kMp3)) return {};
  return header->samples.start;
}

}  // namespace lumat::io
