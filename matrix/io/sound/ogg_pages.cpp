// The pages of an Ogg file, which holds Vorbis or Opus.
#include <ogg/ogg.h>

#include "matrix/io/optional_library.h"
#include "matrix/io/sound/parts.h"

namespace lumat::io {
namespace {

constexpr Index kFixedHeaderBytes = 27;

struct Libogg {
  OptionalLibrary library{{"libogg.so.0"}, "Ogg files need libogg; install the package libogg0"};
  LUMAT_IMPORT(ogg_page_bos);
  LUMAT_IMPORT(ogg_page_checksum_set);
  LUMAT_IMPORT(ogg_page_eos);
  LUMAT_IMPORT(ogg_page_pageno);
  LUMAT_IMPORT(ogg_page_serialno);
};

const Libogg& libogg() {
  static const Libogg kFunctions;
  return kFunctions;
}

struct OggPage {
  Index bytes;
  int stream;
  Index number;
  bool is_first;
  bool is_last;
};

OggPage page_at(InputFile& file, Index position) {
  const auto take = [&](Index offset, Index count) {
    std::string bytes = bytes_at(file, position + offset, count);
    if (std::ssize(bytes) < count) fail_as_damaged("it ends before its last page does");
    return bytes;
  };
  std::string header = take(0, kFixedHeaderBytes);
  if (!header.starts_with("OggS")) fail_as_damaged("there is no page at byte ", position);
  const std::string segment_sizes = take(kFixedHeaderBytes, std::uint8_t(header.back()));
  header += segment_sizes;
  Index body_bytes = 0;
  for (const char size : segment_sizes) body_bytes += std::uint8_t(size);
  std::string body = take(std::ssize(header), body_bytes);

  const Libogg& lib = libogg();
  std::string checked = header;
  ogg_page page{reinterpret_cast<unsigned char*>(checked.data()), std::ssize(checked),
                reinterpret_cast<unsigned char*>(body.data()), body_bytes};
  lib.ogg_page_checksum_set(&page);
  if (checked != header) fail_as_damaged("the page at byte ", position, " has a wrong checksum");
  return {std::ssize(header) + body_bytes, lib.ogg_page_serialno(&page), lib.ogg_page_pageno(&page),
          lib.ogg_page_bos(&page) != 0, lib.ogg_page_eos(&page) != 0};
}

}  // namespace

SoundPart ogg_part_at(InputFile& file, Index start) {
  std::map<int, Index> next_numbers;  // of the streams that have begun and not ended
  Index end = start;
  bool has_all_streams = false;  // their first pages come before all others
  do {
    const OggPage page = page_at(file, end);
    has_all_streams = has_all_streams || !page.is_first;
    if (!has_all_streams) next_numbers.emplace(page.stream, page.number);
    const auto next = next_numbers.find(page.stream);
    if (next == next_numbers.end() || next->second++ != page.number) {
      fail_as_damaged("a page is missing at byte ", end);
    }
    if (page.is_last) next_numbers.erase(next);
    end += page.bytes;
  } while (!next_numbers.empty());
  return {Container::ogg, start, end};
}

}  // namespace lumat::io
