#include "matrix/io/gguf/header.h"

#include <algorithm>

#include "matrix/io/tensor_file.h"

namespace lumat::io {
namespace {

// Version 2 differs only in that it is always little-endian.
constexpr std::uint32_t kOldestGgufVersion = 2;
constexpr std::uint32_t kGgufVersion = 3;
// The number of this type lies among those of GgufValue::Items, after that of strings.
constexpr std::uint32_t kListType = 9;
constexpr Index kMostTensorDimensions = 4;
constexpr Index kDefaultAlignment = 32;
constexpr Index kMostAlignment = 1 << 20;
// A large model could otherwise hold any count that damage has made of a small one.
constexpr Index kLongestGgufHeader = 200'000'000;

constexpr Index kLengthBytes = sizeof(std::uint64_t);
constexpr Index kLeastValueBytes = kLengthBytes + 4 + 1;
constexpr Index kLeastEntryBytes = kLengthBytes + 4 + 4 + 8;

void check_dimension_count(Index count) {
  if (count > kMostTensorDimensions) {
    fail("it has ", count, " dimensions, and GGUF allows ", kMostTensorDimensions);
  }
}

class GgufHeaderReader {
 public:
  explicit GgufHeaderReader(InputFile& file) : file_(file) {}

  GgufHeader read() {
    check_mark_and_version();
    const Index entry_count = count("tensors", kLeastEntryBytes);
    const Index key_count = count("keys", kLeastValueBytes);
    GgufHeader header;
    for (Index k = 0; k < key_count; ++k) {
      const std::string key = text();
      GgufValue found = at_place(key_place(key), [&] { return value(); });
      const bool is_new = header.metadata.emplace(key, std::move(found)).second;
      if (!is_new) fail("the key ", excerpt(key), " occurs twice");
    }
    for (Index k = 0; k < entry_count; ++k) {
      const std::string name = text();
      header.entries.push_back(at_place(entry_place(name), [&] { return entry(name); }));
    }
    return header;
  }

 private:
  template <class T>
  T next() {
    return file_.read_value<T>("header");
  }

  void check_mark_and_version() {
    refuse_lfs_pointer(file_, Format::gguf);
    if (!file_.skip(kGgufMark)) fail("not a GGUF file, which starts with the letters GGUF");
    const auto version = next<std::uint32_t>();
    if (__builtin_bswap32(version) == kGgufVersion) {
      fail("it is big-endian; convert it with gguf-convert-endian, of Python's gguf package");
    }
    if (version < kOldestGgufVersion || version > kGgufVersion) {
      fail("it is of GGUF's version ", version, ", and lumat reads versions ", kOldestGgufVersion,
           " and ", kGgufVersion);
    }
  }

  // The number of things that follow, each of which takes at least so many bytes.
  Index count(const char* things, Index least_bytes) {
    const auto announced = next<std::uint64_t>();
    if (std::cmp_greater(announced, file_.remaining() / least_bytes)) {
      fail("the file is too short for the ", announced, " ", things, " that its header announces");
    }
    const auto result = static_cast<Index>(announced);
    if (file_.position() + result * least_bytes > kLongestGgufHeader) {
      fail("with ", result, " ", things, ", the header would exceed the limit of 200 MB");
    }
    return result;
  }

  std::string text() { return file_.read_text(count("bytes of text", 1), "header"); }

  void read_items(GgufStrings& items, bool is_list) {
    std::vector<std::size_t> starts(is_list ? count("strings", kLengthBytes) : 1);
    const Index first = file_.position();
    for (std::size_t& start : starts) {
      start = file_.position() - first;
      const Index length = count("bytes of text", 1);
      file_.seek(file_.position() + length);
    }
    const Index bytes = file_.position() - first;
    file_.seek(first);
    items = {file_.read_text(bytes, "header"), std::move(starts)};
  }

  template <class T>
  void read_items(std::vector<T>& items, bool is_list) {
    items.resize(is_list ? count("numbers", sizeof(T)) : 1);
    file_.read(items.data(), std::ssize(items) * Index{sizeof(T)}, "header");
  }

  GgufValue value() {
    auto type = next<std::uint32_t>();
    const bool is_list = type == kListType;
    if (is_list) type = next<std::uint32_t>();
    if (type == kListType) fail("it is a list of lists, which lumat does not read");
    if (type > GgufValue::kTypeNames.size()) fail("it has the unknown type ", type);
    GgufValue result{GgufValue::no_items(type < kListType ? type : type - 1), is_list};
    std::visit([&](auto& items) { read_items(items, is_list); }, result.items);
    return result;
  }

  Index size() {
    const auto announced = next<std::uint64_t>();
    if (std::cmp_greater(announced, kMaxSize)) fail("the sizes in the header are too large");
    return static_cast<Index>(announced);
  }

  GgufHeader::Entry entry(const std::string& name) {
    const auto dimension_count = next<std::uint32_t>();
    check_dimension_count(dimension_count);
    std::vector<Index> dimensions(dimension_count);
    std::generate(dimensions.rbegin(), dimensions.rend(), [&] { return size(); });
    return {name, dimensions, next<std::uint32_t>(), size()};
  }

  InputFile& file_;
};

void write_gguf_text(OutputFile& file, std::string_view text) {
  file.write_value<std::uint64_t>(text.size());
  file.write(text);
}

void write_gguf_value(OutputFile& file, const GgufValue& value) {
  const std::size_t type = value.items.index();
  if (value.is_list) file.write_value(kListType);
  file.write_value<std::uint32_t>(type < kListType ? type : type + 1);
  const auto write_items = [&]<class List>(const List& items) {
    if (value.is_list) file.write_value<std::uint64_t>(items.size());
    if constexpr (std::is_same_v<List, GgufStrings>) {
      file.write(items.packed());
    } else {
      for (const auto number : items) file.write_value(number);
    }
  };
  std::visit(write_items, value.items);
}

}  // namespace

std::string_view GgufStrings::operator[](std::size_t index) const {
  const std::size_t end = index + 1 < size() ? starts_[index + 1] : packed_.size();
  return std::string_view(packed_).substr(0, end).substr(starts_[index] + kLengthBytes);
}

void GgufStrings::push_back(std::string_view text) {
  starts_.push_back(packed_.size());
  const auto length = std::bit_cast<std::array<char, kLengthBytes>>(std::uint64_t{text.size()});
  packed_.append(length.begin(), length.end()).append(text);
}

GgufValue::Items GgufValue::no_items(std::size_t type) {
  return [&]<std::size_t... kTypes>(std::index_sequence<kTypes...>) {
    return std::array{Items(std::in_place_index<kTypes>)...}.at(type);
  }
  (std::make_index_sequence<kTypeNames.size()>());
}

Index GgufValue::whole(Index least, Index most) const {
  const auto only_item = [&]<class List>(const List& list) -> Index {
    if constexpr (std::is_integral_v<typename List::value_type>) {
      if (!is_list && !std::cmp_less(list[0], least) && !std::cmp_greater(list[0], most)) {
        return list[0];
      }
    }
    fail("it must be a whole number from ", least, " to ", most);
  };
  return std::visit(only_item, items);
}

Index GgufHeader::alignment() const {
  const auto found = metadata.find("general.alignment");
  if (found == metadata.end()) return kDefaultAlignment;
  return at_place(key_place(found->first), [&] {
    const Index bytes = found->second.whole(1, kMostAlignment);
    if (!std::has_single_bit<std::uint64_t>(bytes)) fail(bytes, " is not a power of 2");
    return bytes;
  });
}

GgufHeader read_gguf_header(InputFile& file) { return GgufHeaderReader(file).read(); }

void write_gguf_header(OutputFile& file, const GgufHeader& header) {
  file.write(kGgufMark);
  file.write_value(kGgufVersion);
  file.write_value<std::uint64_t>(header.entries.size());
  file.write_value<std::uint64_t>(header.metadata.size());
  for (const auto& [key, value] : header.metadata) {
    write_gguf_text(file, key);
    write_gguf_value(file, value);
  }
  for (const auto& [name, dimensions, type, offset] : header.entries) {
    at_place(entry_place(name), [count = std::ssize(dimensions)] { check_dimension_count(count); });
    write_gguf_text(file, name);
    file.write_value<std::uint32_t>(dimensions.size());
    std::for_each(dimensions.rbegin(), dimensions.rend(), [&](Index n) { file.write_value(n); });
    file.write_value(type);
    file.write_value(offset);
  }
  if (file.position() > kLongestGgufHeader) fail("the header would exceed the limit of 200 MB");
}

}  // namespace lumat::io
