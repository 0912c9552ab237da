#include "matrix/io/gguf/gguf.h"
#include "matrix/ops/copy.h"

namespace lumat::io {
namespace {

constexpr Index kMostParts = 99'999;

// 0 for a type that lumat does not read.
Index data_bytes(const GgufType& type, const std::vector<Index>& dimensions) {
  const Shape shape = flattened(dimensions);
  const Index count = size_product(shape.rows, shape.cols);
  if (const auto* stored = std::get_if<Stored>(&type)) return count * stored->bytes;
  const auto* format = std::get_if<BlockFormat>(&type);
  if (format == nullptr) return 0;
  const BlockFormatTraits& block = traits(*format);
  const Index width = dimensions.empty() ? 1 : dimensions.back();
  if (width % block.values != 0) {
    fail("its rows have ", width, " values, but ", block.name, " has blocks of ", block.values);
  }
  return block.row_bytes(count);
}

// Tensors may not overlap, so the file's size bounds their sum.
void check_offsets(const GgufHeader& header, Index room) {
  std::multimap<Index, const GgufHeader::Entry*> in_order;
  for (const GgufHeader::Entry& entry : header.entries) in_order.emplace(entry.offset, &entry);
  const Index alignment = header.alignment();
  Index end = 0;
  for (const auto& [offset, found] : in_order) {
    at_place(entry_place(found->name), [&, &entry = *found] {
      const Index bytes = data_bytes(gguf_type(entry.type), entry.dimensions);
      if (entry.offset % alignment != 0) fail("its data is not aligned to ", alignment, " bytes");
      if (entry.offset + bytes > room) fail("the file ends within its data");
      if (bytes == 0) return;
      if (entry.offset < end) fail("its data overlaps another's");
      end = entry.offset + bytes;
    });
  }
}

std::optional<Index> find_whole(const GgufMetadata& metadata, const std::string& key, Index least,
                                Index most) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) return std::nullopt;
  return at_place(key_place(key), [&] { return found->second.whole(least, most); });
}

// Which of how many parts a file is, from 1.
struct Split {
  explicit Split(const GgufMetadata& metadata)
      : number(find_whole(metadata, "split.no", 0, kMostParts).value_or(0) + 1),
        // Merging the parts leaves a count of 0.
        count(std::max<Index>(find_whole(metadata, "split.count", 0, kMostParts).value_or(1), 1)) {}

  // The end of a part's name, such as -00002-of-00003.gguf.
  std::string suffix(Index part) const {
    const auto padded = [](Index value) { return to_text(kMostParts + 1 + value).substr(1); };
    return join("-", padded(part), "-of-", padded(count), ".gguf");
  }

  Index number;
  Index count;
};

void check_readable(const GgufType& type) {
  if (const auto* name = std::get_if<std::string>(&type)) {
    fail("lumat does not read its type, ", *name);
  }
}

// So that halves stay halves.
WantedDType exact_dtype(Stored stored) {
  for (int k = 0; k < kDTypeCount; ++k) {
    if (stored == stored_as(static_cast<DType>(k))) return static_cast<DType>(k);
  }
  return std::nullopt;
}

Tensor read_blocks(InputFile& file, Shape shape, BlockFormat format, const ReadOptions& options) {
  constexpr DType kWord = ops::QuantizedMatrix::kWordType;
  const Shape words{shape.rows, traits(format).row_bytes(shape.cols) / element_size(kWord)};
  const bool maps = options.map.value_or(!options.dtype);
  ops::QuantizedMatrix weight(read_or_map(file, words, stored_as(kWord), {kWord, maps}), shape.cols,
                              format);
  if (!options.dtype) return weight;
  const Matrix floats = ops::dequantize(weight);
  return ops::to(floats, floats.placement_as(*options.dtype));
}

}  // namespace

GgufFile::GgufFile(const std::string& path) {
  typed_metadata_ = add_part(path);
  add_later_parts(path);
  apply_widths();
  std::erase_if(typed_metadata_, [](const auto& pair) { return is_layout_key(pair.first); });
}

GgufMetadata GgufFile::add_part(const std::string& path) {
  InputFile& file = parts_.emplace_back(path);
  GgufHeader header = read_gguf_header(file);
  header_bytes_ += file.position();
  // A file without data need not be padded.
  const Index data_start = std::min(round_up(file.position(), header.alignment()), file.size());
  check_offsets(header, file.size() - data_start);
  for (const auto& [name, dimensions, type, offset] : header.entries) {
    add_name(name);
    entries_.push_back({gguf_type(type), dimensions, parts_.size() - 1, data_start + offset});
  }
  return std::move(header.metadata);
}

void GgufFile::add_later_parts(const std::string& first_path) {
  const Split split(typed_metadata_);
  if (split.number != 1 || (split.count > 1 && !first_path.ends_with(split.suffix(1)))) {
    fail("it is part ", split.number, " of ", split.count,
         " of a split file; open the first, whose name must end in ", split.suffix(1));
  }
  for (Index part = 2; part <= split.count; ++part) {
    const std::string suffix = split.suffix(part);
    const std::string path = first_path.substr(0, first_path.size() - suffix.size()) + suffix;
    at_place(join("part ", excerpt(path.substr(path.rfind('/') + 1))), [&] {
      const Split found(add_part(path));
      if (found.number != part || found.count != split.count) {
        fail("it says that it is part ", found.number, " of ", found.count);
      }
    });
  }
  const auto announced = find_whole(typed_metadata_, "split.tensors.count", 0, kMaxSize);
  if (split.count > 1 && announced && announced != std::ssize(entries_)) {
    fail("its parts have ", entries_.size(), " tensors, but should have ", *announced);
  }
}

void GgufFile::apply_widths() {
  for (std::size_t number = 0; number < entries_.size(); ++number) {
    auto& [type, dimensions, part, start] = entries_[number];
    const auto* format = std::get_if<BlockFormat>(&type);
    if (format == nullptr || dimensions.size() > 2) continue;
    Index& width = dimensions.back();
    const Index least = std::max<Index>(width - traits(*format).values + 1, 0);
    const std::string key = join(kWidthKeys, names()[number]);
    width = find_whole(typed_metadata_, key, least, width).value_or(width);
  }
}

void GgufFile::check_all_readable(WantedDType /*wanted*/) {
  for (std::size_t number = 0; number < entries_.size(); ++number) {
    try {
      check_readable(entries_[number].type);
    } catch (const Error& error) {
      fail(entry_place(names()[number]), ": ", error.what(), kReadOthersAdvice);
    }
  }
}

TensorInfo GgufFile::info_at(std::size_t number) {
  return {name_of(entries_[number].type), entries_[number].dimensions};
}

Tensor GgufFile::read_at(std::size_t number, const ReadOptions& options) {
  const Entry& entry = entries_[number];
  check_readable(entry.type);
  InputFile& file = parts_[entry.part];
  file.seek(entry.start);
  const Shape shape = flattened(entry.dimensions);
  if (const auto* format = std::get_if<BlockFormat>(&entry.type)) {
    return read_blocks(file, shape, *format, options);
  }
  const Stored stored = std::get<Stored>(entry.type);
  return read_or_map(file, shape, stored,
                     {options.dtype ? options.dtype : exact_dtype(stored), options.map});
}

}  // namespace lumat::io
