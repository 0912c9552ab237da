// nerv's parameter files: chunks of text, each with its length, a line of metadata and matrices.
#pragma once

#include "matrix/io/input_file.h"
#include "matrix/io/nerv/metadata.h"
#include "matrix/io/output_file.h"

namespace lumat::io {

struct Chunk {
  std::string id;
  LuaTable metadata;
  // Where its data lies in the file.
  Index start;
  Index end;
};

// Also checks that the metadata has a type.
std::string chunk_id(const LuaTable& metadata);

class ChunkReader {
 public:
  // Reads the metadata of all chunks, and none of their data.
  explicit ChunkReader(const std::string& path);

  const std::vector<Chunk>& chunks() const { return chunks_; }

  // Reads the chunk's matrix at `position`, and moves that to what follows.
  Matrix read_matrix(const Chunk& chunk, Index& position, DType dtype);
  // The matrices read so far no longer count towards the decoded size.
  void forget_matrices() { file_.decoded().clear(); }

 private:
  Chunk read_chunk();

  InputFile file_;
  std::vector<Chunk> chunks_;
};

void write_chunk(OutputFile& file, std::string_view metadata, std::span<const Matrix> matrices);

}  // namespace lumat::io
