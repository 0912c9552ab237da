#include "matrix/io/numpy/npz.h"

#include "matrix/io/numpy/npy.h"
#include "matrix/io/numpy/zip_archive.h"
#include "matrix/ops/copy.h"

namespace lumat::io {
namespace {

constexpr std::string_view kExtension = ".npy";

// A member's header is read only when it is asked for, so an array of strings or objects does not
// keep the others from being read.
class NpzFile final : public TensorFile {
 public:
  explicit NpzFile(const std::string& path) : archive_(path), members_(archive_.members()) {
    for (const ZipMember& member : members_) {
      const bool has_extension = member.name.ends_with(kExtension);
      add_name(member.name.substr(0, member.name.size() - (has_extension ? kExtension.size() : 0)));
    }
  }

  void check_all_readable(WantedDType wanted) override {
    std::vector<TensorType> types;
    try {
      for (std::size_t number = 0; number < members_.size(); ++number) {
        types.push_back(at_place(entry_place(names()[number]), [&] { return type_at(number); }));
      }
    } catch (const Error& error) {
      fail(error.what(), kReadOthersAdvice);
    }
    DecodedSize total(archive_.file_size());
    for (const auto& [stored, dimensions] : types) {
      total.add(flattened(dimensions), dtype_for(stored, wanted));
    }
  }

 private:
  TensorType type_at(std::size_t number) {
    ZipStream stream(archive_, members_[number]);
    return read_npy_type(stream);
  }

  TensorInfo info_at(std::size_t number) override { return TensorInfo::of(type_at(number)); }

  Tensor read_at(std::size_t number, const ReadOptions& options) override {
    ZipStream stream(archive_, members_[number]);
    Matrix matrix = read_npy(stream, options.dtype);
    stream.expect_end();
    return matrix;
  }

  ZipReader archive_;
  std::vector<ZipMember> members_;
};

}  // namespace

std::unique_ptr<TensorFile> open_npz(const std::string& path) {
  return std::make_unique<NpzFile>(path);
}

void save_npz(const std::string& path, const std::vector<NamedMatrix>& entries,
              const Dimensions& dimensions, bool compress) {
  std::vector<ZipContent> contents;
  contents.reserve(entries.size());
  for (const NamedMatrix& given : entries) {
    const NamedMatrix entry{given.name, in_numpy_dtype(given.matrix)};
    contents.push_back({join(entry.name, kExtension), npy_header(type_to_save(entry, dimensions)),
                        ops::without_gaps(ops::to_host(entry.matrix))});
  }
  save_zip(path, contents, compress);
}

}  // namespace lumat::io
