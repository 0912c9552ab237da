// The frames of MP3, and of MPEG audio's other two layers.
#include "matrix/io/sound/parts.h"

namespace lumat::io {
namespace {

constexpr int kSureFrames = 4;
// Encoders differ in whether they count the frame that holds the count, and the last one.
constexpr Index kFrameSlack = 2;

struct MpegFrame {
  Index bytes;
  int samples;
  int rate;
  bool is_mono;

  bool continues(const MpegFrame& other) const {
    return samples == other.samples && rate == other.rate && is_mono == other.is_mono;
  }
};

// In kbit/s: layers 1 to 3 of MPEG-1, then layer 1 and the other two of the later versions.
constexpr int kBitRates[5][14] = {
    {32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448},
    {32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384},
    {32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320},
    {32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256},
    {8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160}};
constexpr int kMpeg1Rates[] = {44100, 48000, 32000};

std::optional<MpegFrame> header_at(InputFile& file, Index position) {
  const Index header = big_endian_number(bytes_at(file, position, 4));
  const auto field = [&](int shift, int bits) { return int(header >> shift) & ((1 << bits) - 1); };
  const int version = field(19, 2);  // 3 is MPEG-1, 2 is MPEG-2, and 0 is MPEG-2.5
  const int layer = 4 - field(17, 2);
  const int bit_rate = field(12, 4) - 1;
  if (field(21, 11) != 0x7FF || version == 1 || layer == 4 || field(10, 2) == 3) return {};
  if (bit_rate < 0 || bit_rate >= std::ssize(kBitRates[0])) return {};

  const bool is_mpeg1 = version == 3;
  const int rate = kMpeg1Rates[field(10, 2)] / (is_mpeg1 ? 1 : 4 - version);
  const int samples = layer == 1 ? 384 : (layer == 2 || is_mpeg1 ? 1152 : 576);
  const Index bits = 1000 * kBitRates[is_mpeg1 ? layer - 1 : (layer == 1 ? 3 : 4)][bit_rate];
  const int slot_bytes = layer == 1 ? 4 : 1;
  const Index bytes = (samples / 8 / slot_bytes * bits / rate + field(9, 1)) * slot_bytes;
  return MpegFrame{bytes, samples, rate, field(6, 2) == 3};
}

// Nothing unless the whole frame is there.
std::optional<MpegFrame> frame_at(InputFile& file, Index position) {
  const std::optional<MpegFrame> frame = header_at(file, position);
  return frame && position + frame->bytes <= file.size() ? frame : std::nullopt;
}

// The number of frames that a Xing, Info or VBRI header in this frame announces, or 0.
Index announced_frames(InputFile& file, Index position, const MpegFrame& frame) {
  constexpr Index kVbriStart = 36;
  const Index side_bytes =
      frame.samples == 1152 ? (frame.is_mono ? 17 : 32) : (frame.is_mono ? 9 : 17);
  const Index xing_start = 4 + side_bytes;
  std::string head = bytes_at(file, position, std::min<Index>(frame.bytes, 64));
  head.resize(64);
  const std::string mark = head.substr(xing_start, 4);
  if ((mark == "Xing" || mark == "Info") && (head[xing_start + 7] & 1) != 0) {
    return big_endian_number(head.substr(xing_start + 8, 4));
  }
  return head.substr(kVbriStart, 4) == "VBRI" ? big_endian_number(head.substr(kVbriStart + 14, 4))
                                              : 0;
}

}  // namespace

std::optional<SoundPart> mpeg_part_at(InputFile& file, Index start) {
  const std::optional<MpegFrame> first = frame_at(file, start);
  if (!first) return {};
  Index end = start;
  Index frames = 0;
  Index due = 0;  // by the headers so far, of which each joined file may have one
  for (auto frame = first; frame && frame->continues(*first); frame = frame_at(file, end)) {
    if (const Index announced = announced_frames(file, end, *frame); announced > 0) {
      if (frames + kFrameSlack < due) break;
      due = frames + announced;
    }
    end += frame->bytes;
    ++frames;
  }
  if (frames + kFrameSlack < due) {
    fail_as_damaged("its header announces ", due, " frames, but they end after ", frames);
  }
  return SoundPart{Container::mpeg, start, end, {}, frames * first->samples};
}

bool has_mpeg_header(InputFile& file, Index position) {
  return header_at(file, position).has_value();
}

bool starts_mpeg_audio(InputFile& file, Index position) {
  const std::optional<MpegFrame> first = frame_at(file, position);
  for (int count = 0; first && count < kSureFrames; ++count) {
    const std::optional<MpegFrame> frame = frame_at(file, position);
    if (!frame || !frame->continues(*first)) {
      const std::string rest = bytes_at(file, position, 3);
      return count > 0 && (rest.empty() || rest == "TAG" || rest == "ID3");
    }
    position += frame->bytes;
  }
  return first.has_value();
}

}  // namespace lumat::io
