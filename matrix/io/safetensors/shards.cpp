// A sharded checkpoint as one file of tensors.
#include "matrix/io/safetensors/json.h"
#include "matrix/io/safetensors/safetensors.h"

namespace lumat::io {
namespace {

constexpr Index kLongestIndex = 100'000'000;

std::vector<ShardIndexEntry> read_index(const std::string& path) {
  InputFile file(path);
  if (file.size() > kLongestIndex) fail("an index may have at most 100 MB");
  const std::string text = file.read_text(file.size(), "index");
  if (text.find('\0') != std::string::npos) fail(kZeroByteInText);
  return parse_shard_index(text);
}

// An index comes from a download, and must not lead to files elsewhere.
void check_is_beside(const std::string& shard) {
  if (shard.empty() || shard.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
    fail("an index may name only files beside it, got ", excerpt(shard));
  }
}

std::string shard_place(const std::string& shard) { return join("shard ", excerpt(shard)); }

class ShardedFile final : public TensorFile {
 public:
  explicit ShardedFile(const std::string& index_path) : index_(read_index(index_path)) {
    const std::string folder = index_path.substr(0, index_path.rfind('/') + 1);
    for (std::size_t number = 0; number < index_.size(); ++number) {
      add_name(index_[number].name);
      open_shard(folder, index_[number].shard);
      ShardedFile::info_at(number);  // fails if the shard lacks the tensor
    }
  }

 private:
  void open_shard(const std::string& folder, const std::string& shard) {
    if (shards_.contains(shard)) return;
    check_is_beside(shard);
    shards_[shard] = at_place(shard_place(shard), [&] { return open_safetensors(folder + shard); });
    add_metadata(shards_[shard]->metadata());
  }

  TensorInfo info_at(std::size_t number) override {
    const ShardIndexEntry& entry = index_[number];
    return at_place(shard_place(entry.shard),
                    [&] { return shards_[entry.shard]->info(entry.name); });
  }

  Tensor read_at(std::size_t number, const ReadOptions& options) override {
    const ShardIndexEntry& entry = index_[number];
    return at_place(shard_place(entry.shard),
                    [&] { return shards_[entry.shard]->read(entry.name, options); });
  }

  std::vector<ShardIndexEntry> index_;
  std::map<std::string, std::unique_ptr<TensorFile>> shards_;
};

}  // namespace

std::unique_ptr<TensorFile> open_shards(const std::string& index_path) {
  return std::make_unique<ShardedFile>(index_path);
}

}  // namespace lumat::io
