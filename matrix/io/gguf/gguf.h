// GGUF, the format of llama.cpp: a header, then the tensors' bytes, some of them in blocks. A large
// model may be split into parts, each of which is such a file.
#pragma once

#include "matrix/io/gguf/header.h"
#include "matrix/io/gguf/tensor_types.h"
#include "matrix/io/tensor_file.h"

namespace lumat::io {

// Keys that start so describe the file's layout. They are neither shown nor taken from the caller.
inline constexpr std::string_view kSplitKeys = "split.";
// GGUF's rows are whole blocks. For a weight whose last block is padded, this and its name make the
// key of its true width.
inline constexpr std::string_view kWidthKeys = "lumat.width.";

inline bool is_layout_key(std::string_view key) {
  return key.starts_with(kSplitKeys) || key.starts_with(kWidthKeys);
}

class GgufFile final : public TensorFile {
 public:
  // The path of a split model is that of its first part.
  explicit GgufFile(const std::string& path);

  const GgufMetadata& typed_metadata() const { return typed_metadata_; }
  Index held_bytes() const override { return TensorFile::held_bytes() + header_bytes_; }
  void check_all_readable(WantedDType wanted) override;

 private:
  struct Entry {
    GgufType type;
    std::vector<Index> dimensions;
    std::size_t part;
    Index start;
  };

  // Returns its metadata.
  GgufMetadata add_part(const std::string& path);
  void add_later_parts(const std::string& first_path);
  void apply_widths();

  TensorInfo info_at(std::size_t number) override;
  Tensor read_at(std::size_t number, const ReadOptions& options) override;

  std::vector<InputFile> parts_;
  std::vector<Entry> entries_;
  GgufMetadata typed_metadata_;
  Index header_bytes_ = 0;
};

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

void save_gguf(const std::string& path, const NamedTensors& tensors, GgufMetadata metadata,
               const Dimensions& dimensions);

}  // namespace lumat::io
