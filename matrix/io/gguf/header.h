// The start of a GGUF file: typed metadata, and each tensor's name, sizes, type and offset.
#pragma once

#include <variant>

#include "matrix/io/input_file.h"
#include "matrix/io/output_file.h"

namespace lumat::io {

inline constexpr std::string_view kGgufMark = "GGUF";

struct GgufValue {
  // A vector of bool would not hold bytes.
  enum class Flag : std::uint8_t { no = 0, yes = 1 };
  template <class... Types>
  using ListOf = std::variant<std::vector<Types>...>;
  using Items = ListOf<std::uint8_t, std::int8_t, std::uint16_t, std::int16_t, std::uint32_t,
                       std::int32_t, float, Flag, std::string, std::uint64_t, std::int64_t, double>;
  static constexpr std::array<std::string_view, std::variant_size_v<Items>> kTypeNames{
      "uint8", "int8", "uint16", "int16",  "uint32", "int32",
      "float", "bool", "string", "uint64", "int64",  "double"};

  // The type is a position in kTypeNames.
  static Items no_items(std::size_t type);
  std::string_view type_name() const { return kTypeNames[items.index()]; }
  // Fails unless it is one whole number within these bounds.
  Index whole(Index least, Index most) const;

  Items items;  // exactly one, unless it is a list
  bool is_list = false;
};

using GgufMetadata = std::map<std::string, GgufValue>;

inline std::string key_place(std::string_view key) { return join("metadata ", excerpt(key)); }

struct GgufHeader {
  struct Entry {
    std::string name;
    std::vector<Index> dimensions;  // the slowest first, which is the reverse of the file's order
    std::uint32_t type;
    Index offset;  // within the data, which starts at the next aligned byte after the header
  };

  Index alignment() const;

  GgufMetadata metadata;
  std::vector<Entry> entries;
};

GgufHeader read_gguf_header(InputFile& file);
void write_gguf_header(OutputFile& file, const GgufHeader& header);

}  // namespace lumat::io
