#include "matrix/io/nerv/chunk_writer.h"

#include <algorithm>
#include <filesystem>
#include <mutex>

namespace lumat::io {
namespace {

struct OpenWriters {
  std::mutex mutex;
  std::vector<ChunkWriter*> all;
};

OpenWriters& open_writers() {
  static auto& writers = *new OpenWriters;
  return writers;
}

bool has_other_chunks(const std::string& path, const std::set<std::string>& ids) {
  try {
    return std::ranges::any_of(ChunkReader(path).chunks(),
                               [&](const Chunk& chunk) { return !ids.contains(chunk.id); });
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

ChunkWriter::ChunkWriter(const std::string& path) : file_(std::make_unique<OutputFile>(path)) {
  // os.exit runs no finalizers.
  [[maybe_unused]] static const int registered = std::atexit([] {
    for (ChunkWriter* writer : open_writers().all) writer->finish();
  });
  const std::scoped_lock lock(open_writers().mutex);
  open_writers().all.push_back(this);
}

ChunkWriter::~ChunkWriter() {
  {
    const std::scoped_lock lock(open_writers().mutex);
    std::erase(open_writers().all, this);
  }
  finish();
}

void ChunkWriter::write(std::string_view metadata, std::span<const Matrix> matrices) {
  const std::string id = chunk_id(parse_lua_table(metadata));
  if (ids_.contains(id)) fail("there is a chunk ", excerpt(id), " already");
  write_chunk(*file_, metadata, matrices);
  ids_.insert(id);
  has_news_ = true;
}

void ChunkWriter::save() {
  has_replaced_ ? file_->flush() : file_->commit();
  has_replaced_ = true;
  has_news_ = false;
}

// The script may have died before it had written all chunks, so none of the old file's is lost.
void ChunkWriter::save_unasked() {
  if (!has_news_) return;
  const std::string& path = file_->path();
  if (!has_replaced_ && has_other_chunks(path, ids_)) {
    std::filesystem::copy_file(path, path + ".old",
                               std::filesystem::copy_options::overwrite_existing);
    std::fprintf(stderr,
                 "lumat.nerv: %s was not closed, and lacks chunks that are kept in %s.old\n",
                 path.c_str(), path.c_str());
  }
  save();
}

void ChunkWriter::save_unclosed(const std::string& path) {
  std::error_code error;
  const auto target =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  const std::scoped_lock lock(open_writers().mutex);
  for (ChunkWriter* writer : open_writers().all) {
    const bool is_own =
        writer->process_ == getpid() && writer->thread_ == std::this_thread::get_id();
    if (is_own && writer->file_->path() == target) writer->save_unasked();
  }
}

void ChunkWriter::finish() noexcept {
  // A forked child leaves the file to its parent, and destroying it would remove it.
  if (process_ != getpid()) std::ignore = file_.release();
  if (file_ == nullptr) return;
  try {
    save_unasked();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "lumat.nerv: %s was not closed, and cannot be saved: %s\n",
                 file_->path().c_str(), error.what());
  }
  file_.reset();
}

}  // namespace lumat::io
