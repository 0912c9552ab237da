#include "matrix/io/safetensors/safetensors.h"

#include "matrix/io/output_file.h"
#include "matrix/io/safetensors/json.h"

namespace lumat::io {
namespace {

using Entry = SafetensorsHeader::Entry;

constexpr std::uint64_t kLongestHeader = 100'000'000;  // the format's own limit

// The tensors must fill the data without holes or overlaps, so the file's size bounds their sum.
void check_extents(const std::vector<Entry>& entries, Index data_bytes) {
  std::multimap<Extent, const Entry*> in_order;
  for (const Entry& entry : entries) in_order.emplace(entry.extent, &entry);
  Index end = 0;
  for (const auto& [extent, entry] : in_order) {
    if (extent.begin != end) {
      fail(entry_place(entry->name), ": its data ",
           extent.begin < end ? "overlaps another's" : "comes after a hole");
    }
    end = extent.end;
    if (end > data_bytes) fail(entry_place(entry->name), ": the file ends within its data");
  }
  if (end < data_bytes) fail("there is more data than the header announces");
}

SafetensorsHeader read_header(InputFile& file) {
  refuse_lfs_pointer(file, Format::safetensors);
  const auto length = file.read_value<std::uint64_t>("header");
  if (length > kLongestHeader) {
    fail("not a safetensors file, which starts with its header's length");
  }
  SafetensorsHeader header =
      parse_safetensors_header(file.read_text(static_cast<Index>(length), "header"));
  check_extents(header.entries, file.remaining());
  return header;
}

class SafetensorsFile final : public TensorFile {
 public:
  explicit SafetensorsFile(const std::string& path)
      : file_(path), header_(read_header(file_)), data_start_(file_.position()) {
    for (const Entry& entry : header_.entries) add_name(entry.name);
    add_metadata(header_.metadata);
  }

 private:
  TensorInfo info_at(std::size_t number) override {
    return TensorInfo::of(header_.entries[number].type);
  }

  Tensor read_at(std::size_t number, const ReadOptions& options) override {
    const Entry& entry = header_.entries[number];
    file_.seek(data_start_ + entry.extent.begin);
    return read_or_map(file_, flattened(entry.type.dimensions), entry.type.stored, options);
  }

  InputFile file_;
  SafetensorsHeader header_;
  Index data_start_;
};

}  // namespace

bool starts_as_safetensors(const std::string& path) {
  InputFile file(path);
  return file.size() >= 8 && file.read_value<std::uint64_t>("header") <= kLongestHeader;
}

std::unique_ptr<TensorFile> open_safetensors(const std::string& path) {
  return std::make_unique<SafetensorsFile>(path);
}

void save_safetensors(const std::string& path, const Tensors& tensors,
                      const Dimensions& dimensions) {
  SafetensorsHeader header{{}, tensors.metadata};
  // The widest elements come first, so that readers that map the file find all of them aligned.
  std::multimap<Index, std::size_t, std::greater<>> widest_first;
  for (const NamedMatrix& entry : tensors.entries) {
    widest_first.emplace(element_size(entry.matrix.dtype()), header.entries.size());
    header.entries.push_back({entry.name, type_to_save(entry, dimensions)});
  }
  Index end = 0;
  for (const auto& [size, number] : widest_first) {
    const Index begin = std::exchange(end, end + size * tensors.entries[number].matrix.size());
    header.entries[number].extent = {begin, end};
  }
  std::string text = safetensors_header_text(header);
  text.resize(round_up(std::ssize(text), 8), ' ');
  if (text.size() > kLongestHeader) fail("the header would exceed the format's 100 MB");

  OutputFile file(path);
  file.write_value<std::uint64_t>(text.size());
  file.write(text);
  for (const auto& [size, number] : widest_first) {
    file.write_elements(tensors.entries[number].matrix);
  }
  file.commit();
}

}  // namespace lumat::io
