#include "matrix/io/numpy/zip_archive.h"

#include "matrix/io/output_file.h"

namespace lumat::io {
namespace {

constexpr std::size_t kLongestName = 65535;
constexpr int kDeflateLevel = 6;  // NumPy's; libzip's own 9 is much slower
// The record that ends an archive, with no members before it.
constexpr std::array<char, 22> kEmptyArchive{'P', 'K', 5, 6};

Index seek_target(const void* data, Index position, Index size) {
  const auto& seek = *static_cast<const zip_source_args_seek_t*>(data);
  const Index origin = seek.whence == SEEK_SET ? 0 : (seek.whence == SEEK_CUR ? position : size);
  if (seek.offset < -origin || seek.offset > size - origin) {
    fail("the archive is damaged: it points outside the file");
  }
  return origin + seek.offset;
}

Index report_size(void* data, Index size) {
  *static_cast<zip_stat_t*>(data) = {.valid = ZIP_STAT_SIZE, .size = zip_uint64_t(size)};
  return sizeof(zip_stat_t);
}

Index serve_reading(InputFile& file, zip_source_cmd_t command, void* data, Index bytes) {
  switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
    case ZIP_SOURCE_STAT: return report_size(data, file.size());
    case ZIP_SOURCE_TELL: return file.position();
    case ZIP_SOURCE_SEEK: file.seek(seek_target(data, file.position(), file.size())); return 0;
    case ZIP_SOURCE_READ:
      bytes = std::min(bytes, file.remaining());
      file.read(data, bytes, "data");
      return bytes;
    default: return 0;
  }
}

Index serve_writing(OutputFile& file, zip_source_cmd_t command, void* data, Index bytes) {
  switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT: return report_size(data, 0);
    case ZIP_SOURCE_TELL_WRITE: return file.position();
    case ZIP_SOURCE_SEEK_WRITE:
      file.seek(seek_target(data, file.position(), file.size()));
      return 0;
    case ZIP_SOURCE_WRITE: file.write(data, bytes); return bytes;
    default: return 0;
  }
}

zip_buffer_fragment_t fragment(const void* data, Index bytes) {
  return {static_cast<zip_uint8_t*>(const_cast<void*>(data)), zip_uint64_t(bytes)};
}

// libzip reads the content only as the archive closes.
void add_member(ZipArchive& archive, const ZipContent& content, bool compress) {
  const auto& [name, header, elements] = content;
  const std::array fragments{
      fragment(header.data(), std::ssize(header)),
      fragment(elements.data(), elements.size() * element_size(elements.dtype()))};
  zip_source_t* source = libzip().zip_source_buffer_fragment(archive.get(), fragments.data(),
                                                             elements.empty() ? 1 : 2, 0);
  archive.check(source != nullptr);
  const bool fits = name.size() <= kLongestName && name.find('\0') == std::string::npos;
  const Index number =
      fits ? libzip().zip_file_add(archive.get(), name.c_str(), source, ZIP_FL_ENC_UTF_8) : -1;
  if (number < 0) {
    libzip().zip_source_free(source);
    fail("a name in an .npz must be UTF-8 text of at most 65535 bytes, got ", excerpt(name));
  }
  const int method = compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE;
  archive.check(libzip().zip_set_file_compression(archive.get(), number, method,
                                                  compress ? kDeflateLevel : 0) == 0);
}

}  // namespace

ZipArchive::ZipArchive(Serve serve, int flags) : serve_(std::move(serve)) {
  zip_error_t error{};
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> cleanup(&error,
                                                                        libzip().zip_error_fini);
  zip_source_t* source = libzip().zip_source_function_create(on_command, this, &error);
  check(source != nullptr, &error);
  archive_ = libzip().zip_open_from_source(source, flags, &error);
  if (archive_ == nullptr) libzip().zip_source_free(source);
  if (archive_ == nullptr && error.zip_err == ZIP_ER_NOZIP) {
    fail("not an .npz file, which is a zip archive, or its end is missing");
  }
  check(archive_ != nullptr, &error);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the library
ZipArchive::~ZipArchive() {
  if (archive_ != nullptr) libzip().zip_discard(archive_);
}

void ZipArchive::check(bool succeeded, zip_error_t* error) {
  const std::exception_ptr thrown = std::exchange(thrown_, nullptr);
  if (succeeded) return;
  if (thrown) std::rethrow_exception(thrown);
  if (error == nullptr) error = libzip().zip_get_error(archive_);
  fail("zip archive: ", libzip().zip_error_strerror(error));
}

void ZipArchive::close() {
  check(libzip().zip_close(archive_) == 0);
  archive_ = nullptr;
}

// An exception must not pass through libzip's C code, so it waits for check().
zip_int64_t ZipArchive::on_command(void* self, void* data, zip_uint64_t bytes,
                                   zip_source_cmd_t command) {
  auto& archive = *static_cast<ZipArchive*>(self);
  if (command == ZIP_SOURCE_ERROR) {
    constexpr std::array<int, 2> kCodes{ZIP_ER_INTERNAL, 0};
    std::memcpy(data, kCodes.data(), sizeof kCodes);
    return sizeof kCodes;
  }
  try {
    return archive.serve_(command, data, static_cast<Index>(bytes));
  } catch (const std::exception&) {
    archive.thrown_ = std::current_exception();
    return -1;
  }
}

ZipReader::ZipReader(const std::string& path)
    : file_(path), archive_(std::bind_front(serve_reading, std::ref(file_)), ZIP_RDONLY) {
  // libzip takes this for an archive without members, but it is what a failed download leaves.
  if (file_.size() == 0) fail("the file is empty");
}

std::vector<ZipMember> ZipReader::members() {
  std::vector<ZipMember> members;
  const Index count = libzip().zip_get_num_entries(archive_.get(), 0);
  for (Index number = 0; number < count; ++number) {
    zip_stat_t status{};
    archive_.check(libzip().zip_stat_index(archive_.get(), number, 0, &status) == 0);
    const std::string name = status.name != nullptr ? status.name : "";
    const auto size = static_cast<Index>(std::min<zip_uint64_t>(status.size, kMaxSize));
    if (!name.ends_with('/')) members.push_back({name, number, size});
  }
  return members;
}

ZipStream::ZipStream(ZipReader& reader, const ZipMember& member)
    : archive_(reader.archive_),
      file_(libzip().zip_fopen_index(archive_.get(), member.number, 0), libzip().zip_fclose),
      remaining_(member.size) {
  archive_.check(file_ != nullptr);
  decoded() = DecodedSize(reader.file_size());
}

Index ZipStream::read_some(void* to, Index bytes) {
  const Index count = libzip().zip_fread(file_.get(), to, bytes);
  archive_.check(count >= 0, libzip().zip_file_get_error(file_.get()));
  return count;
}

void ZipStream::read(void* to, Index bytes, const char* part) {
  if (bytes > remaining_) fail("the file ends within its ", part);
  remaining_ -= bytes;
  for (char* next = static_cast<char*>(to); bytes > 0;) {
    const Index count = read_some(next, bytes);
    if (count == 0) fail("the file ends within its ", part);
    next += count;
    bytes -= count;
  }
}

void ZipStream::expect_end() {
  char surplus = 0;
  if (read_some(&surplus, 1) > 0) fail("there is more data than the header announces");
}

void save_zip(const std::string& path, const std::vector<ZipContent>& contents, bool compress) {
  OutputFile file(path);
  ZipArchive archive(std::bind_front(serve_writing, std::ref(file)), ZIP_TRUNCATE);
  for (const ZipContent& content : contents) add_member(archive, content, compress);
  archive.close();
  // libzip writes nothing for an archive without members.
  if (contents.empty()) file.write_value(kEmptyArchive);
  file.commit();
}

}  // namespace lumat::io
