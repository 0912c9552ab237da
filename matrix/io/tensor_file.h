// A file of named arrays that are read one at a time: safetensors or GGUF, whole or in parts, or
// an .npz.
#pragma once

#include <unordered_map>
#include <variant>

#include "matrix/io/format.h"
#include "matrix/io/stored.h"
#include "matrix/ops/quantized/quantized.h"

namespace lumat::io {

// Only GGUF has quantized weights.
using Tensor = std::variant<Matrix, ops::QuantizedMatrix>;

struct TensorInfo {
  static TensorInfo of(const TensorType& type) { return {name_of(type.stored), type.dimensions}; }

  std::string type_name;
  std::vector<Index> dimensions;
};

struct ReadOptions {
  WantedDType dtype;
  // Whether to map what is wanted as it is stored. By default only quantized weights are mapped,
  // since checkpoints and data are often rewritten in place, which a mapping does not survive.
  std::optional<bool> map;
};

// The dimensions to save, for the entries that are not to have the two of their matrix.
using Dimensions = std::map<std::string, std::vector<Index>>;

std::vector<Index> dimensions_to_save(const std::string& name, Shape shape,
                                      const Dimensions& dimensions);
TensorType type_to_save(const NamedMatrix& entry, const Dimensions& dimensions);

// As read_matrix, from the file's position, but it maps the matrix if the options allow that.
Matrix read_or_map(InputFile& file, Shape shape, Stored stored, const ReadOptions& options);

class TensorFile {
 public:
  virtual ~TensorFile() = default;

  // In the file's order.
  const std::vector<std::string>& names() const { return names_; }
  const Metadata& metadata() const { return metadata_; }
  // Roughly the memory that the open file holds.
  virtual Index held_bytes() const;

  TensorInfo info(const std::string& name);
  Tensor read(const std::string& name, const ReadOptions& options);
  // Fails if it is plain from the headers that not all tensors can be read.
  virtual void check_all_readable(WantedDType /*wanted*/) {}

 protected:
  // Tensors are numbered from 0, in the order in which they are added.
  void add_name(const std::string& name);
  void add_metadata(const Metadata& more) { metadata_.insert(more.begin(), more.end()); }

 private:
  virtual TensorInfo info_at(std::size_t number) = 0;
  virtual Tensor read_at(std::size_t number, const ReadOptions& options) = 0;
  std::size_t number_of(const std::string& name) const;

  std::vector<std::string> names_;
  std::unordered_map<std::string, std::size_t> numbers_;
  Metadata metadata_;
};

inline constexpr std::string_view kReadOthersAdvice = "; lumat.open can read the other entries";

// A clone without Git LFS has a short text in place of each large file.
void refuse_lfs_pointer(InputFile& file, Format format);

// The format for lumat.open. Safetensors and GGUF files may have any name, as checkpoints do.
Format format_to_open(const std::string& path);
std::unique_ptr<TensorFile> open_tensor_file(const std::string& path, Format format);

}  // namespace lumat::io
