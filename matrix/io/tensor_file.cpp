#include "matrix/io/tensor_file.h"

#include "matrix/io/gguf/gguf.h"
#include "matrix/io/mapping.h"
#include "matrix/io/numpy/npz.h"
#include "matrix/io/safetensors/safetensors.h"

namespace lumat::io {

std::vector<Index> dimensions_to_save(const std::string& name, Shape shape,
                                      const Dimensions& dimensions) {
  const auto given = dimensions.find(name);
  if (given == dimensions.end()) return {shape.rows, shape.cols};
  Index count = 1;
  for (const Index size : given->second) count = size_product(count, size);
  if (count != shape.rows * shape.cols) {
    fail(entry_place(name), ": a ", shape, " matrix cannot have the shape {",
         sizes_text(given->second, ","), "}");
  }
  return given->second;
}

TensorType type_to_save(const NamedMatrix& entry, const Dimensions& dimensions) {
  return {stored_as(entry.matrix.dtype()),
          dimensions_to_save(entry.name, entry.matrix.shape(), dimensions)};
}

Matrix read_or_map(InputFile& file, Shape shape, Stored stored, const ReadOptions& options) {
  const DType dtype = dtype_for(stored, options.dtype);
  if (options.map == true && stored == stored_as(dtype)) {
    check_room(shape, stored, file);
    if (auto mapped = map_matrix(file, shape, dtype)) return *std::move(mapped);
  }
  return read_matrix(file, shape, stored, dtype);
}

Index TensorFile::held_bytes() const {
  Index bytes = 512 * std::ssize(names_) + 2 * kFileBufferBytes;
  for (const auto& [key, value] : metadata_) bytes += std::ssize(key) + std::ssize(value);
  return bytes;
}

TensorInfo TensorFile::info(const std::string& name) {
  const std::size_t number = number_of(name);
  return at_place(entry_place(name), [&] { return info_at(number); });
}

Tensor TensorFile::read(const std::string& name, const ReadOptions& options) {
  const std::size_t number = number_of(name);
  return at_place(entry_place(name), [&] { return read_at(number, options); });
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

void refuse_lfs_pointer(InputFile& file, Format format) {
  if (!file.skip("version https")) return;
  fail("not a ", traits(format).name,
       " file, but Git LFS's pointer to one; fetch it with git lfs pull");
}

Format format_to_open(const std::string& path) {
  if (starts_as_safetensors(path)) return Format::safetensors;
  if (InputFile(path).skip(kGgufMark)) return Format::gguf;
  return format_by_name(path).value_or(Format::safetensors);
}

std::unique_ptr<TensorFile> open_tensor_file(const std::string& path, Format format) {
  switch (format) {
    case Format::safetensors: return open_safetensors(path);
    case Format::sharded: return open_shards(path);
    case Format::gguf: return std::make_unique<GgufFile>(path);
    case Format::npz: return open_npz(path);
    default:
      fail("only safetensors files, their index, GGUF and .npz files can be opened; ",
           "lumat.load reads ", traits(format).name, " files");
  }
}

}  // namespace lumat::io
