#include "matrix/io/htk/htk.h"

#include <arpa/inet.h>

#include <algorithm>

#include "matrix/io/gzip.h"
#include "matrix/io/output_file.h"
#include "matrix/io/stored.h"
#include "matrix/ops/copy.h"

namespace lumat::io {
namespace {

constexpr double kTicksPerSecond = 1e7;

// A kind is one of these in its low bits, and a bit for each qualifier. The empty ones are
// waveforms and other integers.
constexpr std::array<std::string_view, 12> kBaseKinds{"",         "LPC",  "LPREFC", "LPCEPSTRA",
                                                      "LPDELCEP", "",     "MFCC",   "FBANK",
                                                      "MELSPEC",  "USER", "",       "PLP"};
constexpr unsigned kBaseMask = 0x3F;
constexpr std::pair<std::string_view, unsigned> kQualifiers[] = {
    {"_E", 0x40},   {"_D", 0x100}, {"_N", 0x80},  {"_A", 0x200},
    {"_T", 0x8000}, {"_Z", 0x800}, {"_0", 0x2000}};
// These two say how the file is stored, and not what its features are.
constexpr unsigned kCompressed = 0x400;
constexpr unsigned kChecksum = 0x1000;
// A compressed file's scales and offsets count as this many frames.
constexpr Index kScalingFrames = 4;

struct HtkHeader {
  std::uint32_t frames;
  std::uint32_t period;
  std::uint16_t frame_bytes;
  std::uint16_t kind;

  HtkHeader swapped() const {
    return {htonl(frames), htonl(period), htons(frame_bytes), htons(kind)};
  }
  Index data_bytes() const { return Index{frames} * frame_bytes + (kind & kChecksum ? 2 : 0); }
};

std::string name_of_kind(unsigned kind) {
  const unsigned base = kind & kBaseMask;
  if (base >= kBaseKinds.size() || kBaseKinds[base].empty()) {
    fail("HTK's parameter kind ", base, " is not one of real-valued features");
  }
  std::string name(kBaseKinds[base]);
  for (const auto& [qualifier, bit] : kQualifiers) name += kind & bit ? qualifier : "";
  return name;
}

std::uint16_t kind_named(const std::string& name) {
  std::string rest = name;
  unsigned kind = 0;
  for (const auto& [qualifier, bit] : kQualifiers) {
    if (const std::size_t at = rest.find(qualifier); at != rest.npos) {
      rest.erase(at, qualifier.size());
      kind |= bit;
    }
  }
  const auto* base = std::find(kBaseKinds.begin(), kBaseKinds.end(), rest);
  if (rest.empty() || base == kBaseKinds.end()) {
    fail(R"(kind must be one of HTK's without _C and _K, such as "USER" or "MFCC_E_D_A", got )",
         excerpt(name));
  }
  return kind | (base - kBaseKinds.begin());
}

Matrix read_compressed(InputFile& file, Shape shape, std::endian order) {
  const Matrix scaling = read_matrix(file, {2, shape.cols}, {Kind::real, 4, order}, {});
  Matrix frames = read_matrix(file, shape, {Kind::signed_int, 2, order}, DType::float32);
  const In<float> scale_and_offset = scaling.view();
  const Out<float> out = frames.view();
  for (Index i = 0; i < shape.rows; ++i) {
    for (Index j = 0; j < shape.cols; ++j) {
      out.at(i, j) = (out.at(i, j) + scale_and_offset.at(1, j)) / scale_and_offset.at(0, j);
    }
  }
  return frames;
}

}  // namespace

HtkFeatures load_htk(const std::string& path, WantedDType wanted) {
  InputFile file = open_gunzipped(path);
  // HTK is big-endian unless NATURALWRITEORDER was set, which only the sizes show.
  const auto natural = file.read_value<HtkHeader>("header");
  const bool is_natural = natural.data_bytes() == file.remaining() &&
                          natural.swapped().data_bytes() != file.remaining();
  const HtkHeader header = is_natural ? natural : natural.swapped();
  const std::endian order = is_natural ? std::endian::little : std::endian::big;
  if (header.data_bytes() != file.remaining()) {
    fail("not a whole HTK file: its header announces ", header.frames, " frames of ",
         header.frame_bytes, " bytes, but ", file.remaining(), " bytes follow");
  }
  std::string kind = name_of_kind(header.kind);
  const bool is_compressed = (header.kind & kCompressed) != 0;
  const int value_bytes = is_compressed ? 2 : 4;
  const Shape shape{header.frames - (is_compressed ? kScalingFrames : 0),
                    header.frame_bytes / value_bytes};
  if (shape.rows < 0 || shape.cols == 0 || header.frame_bytes % value_bytes != 0) {
    fail("HTK features cannot be ", header.frames, " frames of ", header.frame_bytes, " bytes");
  }
  const Matrix frames = is_compressed ? read_compressed(file, shape, order)
                                      : read_matrix(file, shape, {Kind::real, 4, order}, wanted);
  return {file.decoded().converted(frames, wanted), std::move(kind),
          header.period / kTicksPerSecond};
}

void save_htk(const std::string& path, const HtkFeatures& features) {
  constexpr Index kMostCols = INT16_MAX / sizeof(float);
  const auto [rows, cols] = features.frames.shape();
  if (rows > INT32_MAX || cols < 1 || cols > kMostCols) {
    fail("HTK holds up to 2^31 frames of 1 to ", kMostCols, " values, got ", Shape{rows, cols});
  }
  const double ticks = std::round(features.period * kTicksPerSecond);
  if (!(ticks >= 1 && ticks <= INT32_MAX)) {
    fail("period must be from 1e-7 to 214 seconds, got ", features.period);
  }
  const HtkHeader header{std::uint32_t(rows), std::uint32_t(ticks),
                         std::uint16_t(cols * sizeof(float)), kind_named(features.kind)};
  const Matrix frames = ops::to(features.frames, {DType::float32, &Device::cpu()});
  const In<float> values = frames.view();
  OutputFile file(path);
  file.write_value(header.swapped());
  std::vector<std::uint32_t> row(cols);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < cols; ++j) row[j] = htonl(std::bit_cast<std::uint32_t>(values.at(i, j)));
    file.write(row.data(), header.frame_bytes);
  }
  file.commit();
}

}  // namespace lumat::io
