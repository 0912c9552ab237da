// The start of a GGUF file: typed metadata, and each tensor's name, sizes, type and offset.
#pragma once

#include <variant>

#include "matrix/io/input_file.h"
#include "matrix/io/output_file.h"

namespace lumat::io {

inline constexpr std::string_view kGgufMark = "GGUF";

// Strings as the file has them, each after its length in eight bytes. A vocabulary has so many that
// an allocation for each would be felt.
class GgufStrings {
 public:
  using value_type = std::string_view;

  GgufStrings() = default;
  GgufStrings(std::string packed, std::vector<std::size_t> starts)
      : packed_(std::move(packed)), starts_(std::move(starts)) {}

  std::size_t size() const { return starts_.size(); }
  std::string_view operator[](std::size_t index) const;
  const std::string& packed() const { return packed_; }

  void push_back(std::string_view text);

 private:
  std::string packed_;
  std::vector<std::size_t> starts_;  // of the lengths
};

struct GgufValue {
  // A vector of bool would not hold bytes.
  enum class Flag : std::uint8_t { no = 0, yes = 1 };
  using Items =
      std::variant<std::vector<std::uint8_t>, std::vector<std::int8_t>, std::vector<std::uint16_t>,
                   std::vector<std::int16_t>, std::vector<std::uint32_t>, std::vector<std::int32_t>,
                   std::vector<float>, std::vector<Flag>, GgufStrings, std::vector<std::uint64_t>,
                   std::vector<std::int64_t>, std::vector<double>>;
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
