// The JSON of safetensors: a file's header, and the index of a sharded checkpoint.
#pragma once

#include "matrix/io/stored.h"

namespace lumat::io {

// Within the data, which follows the header.
struct Extent {
  Index begin;
  Index end;

  auto operator<=>(const Extent&) const = default;
};

struct SafetensorsHeader {
  struct Entry {
    std::string name;
    TensorType type;
    Extent extent;
  };

  std::vector<Entry> entries;
  Metadata metadata;
};

struct ShardIndexEntry {
  std::string name;
  std::string shard;
};

SafetensorsHeader parse_safetensors_header(const std::string& text);
std::string safetensors_header_text(const SafetensorsHeader& header);

std::vector<ShardIndexEntry> parse_shard_index(const std::string& text);

}  // namespace lumat::io
