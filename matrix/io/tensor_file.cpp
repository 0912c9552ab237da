#include "matrix/io/tensor_file.h"

#include "matrix/io/numpy/npz.h"
#include "matrix/io/safetensors/safetensors.h"

namespace lumat::io {

TensorType type_to_save(const NamedMatrix& entry, const Dimensions& dimensions) {
  const auto given = dimensions.find(entry.name);
  if (given == dimensions.end()) return type_of(entry.matrix);
  Index count = 1;
  for (const Index size : given->second) count = size_product(count, size);
  if (count != entry.matrix.size()) {
    fail(entry_place(entry.name), ": a ", entry.matrix.shape(), " matrix cannot have the shape {",
         sizes_text(given->second, ","), "}");
  }
  return {stored_as(entry.matrix.dtype()), given->second};
}

TensorType TensorFile::type(const std::string& name) {
  const std::size_t number = number_of(name);
  return at_place(entry_place(name), [&] { return type_at(number); });
}

Matrix TensorFile::read(const std::string& name, WantedDType wanted) {
  const std::size_t number = number_of(name);
  return at_place(entry_place(name), [&] { return read_at(number, wanted); });
}

Tensors TensorFile::read_all(WantedDType wanted) {
  Tensors tensors{{}, metadata_};
  for (const std::string& name : names_) tensors.entries.push_back({name, read(name, wanted)});
  return tensors;
}

void TensorFile::add_name(const std::string& name) {
  const bool is_new = numbers_.emplace(name, names_.size()).second;
  if (!is_new) fail("the name ", excerpt(name), " occurs twice");
  names_.push_back(name);
}

std::size_t TensorFile::number_of(const std::string& name) const {
  const auto found = numbers_.find(name);
  if (found == numbers_.end()) fail("there is no entry ", excerpt(name));
  return found->second;
}

Format format_to_open(const std::string& path) {
  if (starts_as_safetensors(path)) return Format::safetensors;
  return format_by_name(path).value_or(Format::safetensors);
}

std::unique_ptr<TensorFile> open_tensor_file(const std::string& path, Format format) {
  switch (format) {
    case Format::safetensors: return open_safetensors(path);
    case Format::sharded: return open_shards(path);
    case Format::npz: return open_npz(path);
    default:
      fail("only safetensors files, their index and .npz files can be opened; lumat.load reads ",
           traits(format).name, " files");
  }
}

}  // namespace lumat::io
