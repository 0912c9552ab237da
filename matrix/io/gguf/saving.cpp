#include "matrix/io/gguf/gguf.h"

namespace lumat::io {
namespace {

const Matrix& bytes_of(const Tensor& tensor) {
  const auto* weight = std::get_if<ops::QuantizedMatrix>(&tensor);
  return weight != nullptr ? weight->words : std::get<Matrix>(tensor);
}

GgufHeader::Entry entry_for(const std::string& name, const Matrix& matrix,
                            const Dimensions& dimensions, GgufMetadata& /*metadata*/) {
  return {name, dimensions_to_save(name, matrix.shape(), dimensions), gguf_number(matrix.dtype())};
}

GgufHeader::Entry entry_for(const std::string& name, const ops::QuantizedMatrix& weight,
                            const Dimensions& dimensions, GgufMetadata& metadata) {
  const BlockFormatTraits& block = traits(weight.format);
  std::vector<Index> sizes = dimensions_to_save(name, weight.shape(), dimensions);
  const bool is_padded = weight.cols % block.values != 0;
  const bool keeps_blocks =
      !sizes.empty() && (is_padded ? sizes.size() <= 2 && sizes.back() == weight.cols
                                   : sizes.back() % block.values == 0);
  if (!keeps_blocks) {
    fail(entry_place(name), ": the shape {", sizes_text(sizes, ","),
         "} would break up the blocks of a ", weight.shape(), " ", block.name, " weight");
  }
  if (is_padded) metadata[join(kWidthKeys, name)] = {std::vector{weight.cols}};
  sizes.back() = round_up(sizes.back(), block.values);
  return {name, sizes, static_cast<std::uint32_t>(block.gguf_type)};
}

void pad_to(OutputFile& file, Index alignment) {
  file.write(std::string(round_up(file.position(), alignment) - file.position(), '\0'));
}

}  // namespace

void save_gguf(const std::string& path, const NamedTensors& tensors, GgufMetadata metadata,
               const Dimensions& dimensions) {
  for (const auto& [key, value] : metadata) {
    if (key.empty()) fail("a key of metadata is empty");
    if (is_layout_key(key)) fail(key_place(key), ": such keys describe the file's layout");
  }
  GgufHeader header{std::move(metadata), {}};
  const Index alignment = header.alignment();
  Index end = 0;
  for (const auto& named : tensors) {
    const auto describe = [&](const auto& tensor) {
      return entry_for(named.first, tensor, dimensions, header.metadata);
    };
    header.entries.emplace_back(std::visit(describe, named.second)).offset = end;
    const Matrix& bytes = bytes_of(named.second);
    end += round_up(bytes.size() * element_size(bytes.dtype()), alignment);
  }

  OutputFile file(path);
  write_gguf_header(file, header);
  pad_to(file, alignment);
  for (const auto& [name, tensor] : tensors) {
    file.write_elements(bytes_of(tensor));
    pad_to(file, alignment);
  }
  file.commit();
}

}  // namespace lumat::io
