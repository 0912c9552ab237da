// A file of named arrays that are read one at a time: safetensors, whole or sharded, or an .npz.
#pragma once

#include <unordered_map>

#include "matrix/io/format.h"
#include "matrix/io/stored.h"

namespace lumat::io {

struct Tensors {
  std::vector<NamedMatrix> entries;
  Metadata metadata;
};

// The dimensions to save, for the entries that are not to have the two of their matrix.
using Dimensions = std::map<std::string, std::vector<Index>>;

TensorType type_to_save(const NamedMatrix& entry, const Dimensions& dimensions);

class TensorFile {
 public:
  virtual ~TensorFile() = default;

  // In the file's order.
  const std::vector<std::string>& names() const { return names_; }
  const Metadata& metadata() const { return metadata_; }

  TensorType type(const std::string& name);
  Matrix read(const std::string& name, WantedDType wanted);
  virtual Tensors read_all(WantedDType wanted);

 protected:
  // Tensors are numbered from 0, in the order in which they are added.
  void add_name(const std::string& name);
  void add_metadata(const Metadata& more) { metadata_.insert(more.begin(), more.end()); }

 private:
  virtual TensorType type_at(std::size_t number) = 0;
  virtual Matrix read_at(std::size_t number, WantedDType wanted) = 0;
  std::size_t number_of(const std::string& name) const;

  std::vector<std::string> names_;
  std::unordered_map<std::string, std::size_t> numbers_;
  Metadata metadata_;
};

// The format for lumat.open. A safetensors file may have any name, as checkpoints do.
Format format_to_open(const std::string& path);
std::unique_ptr<TensorFile> open_tensor_file(const std::string& path, Format format);

}  // namespace lumat::io
