// Kaldi's tables: an .ark holds named objects, and an .scp says where they are.
#pragma once

#include "matrix/io/kaldi/object.h"
#include "matrix/io/specifier.h"

namespace lumat::io {

class KaldiReader {
 public:
  KaldiReader(const Specifier& table, WantedDType wanted, Device& device);

  const std::string& place() const { return place_; }
  // Nothing at the end. After an error, the next call reads the same entry again.
  std::optional<NamedMatrix> next();
  // For a caller that drops each entry: those so far no longer count towards the decoded size.
  void forget_entries() { file_.decoded().clear(); }

 private:
  struct Location {
    std::string path;
    Index offset;

    bool operator==(const Location&) const = default;
  };

  std::string read_key();
  Matrix read_indexed();
  KaldiObject read_at(const Location& location);

  std::string place_;
  InputFile file_;
  bool is_index_;
  WantedDType wanted_;
  Device& device_;
  Index next_entry_ = 0;

  // An .scp's entries mostly point into the same file as the one before, and its ranges into the
  // same object.
  std::optional<std::pair<std::string, InputFile>> latest_file_;
  std::optional<std::pair<Location, KaldiObject>> latest_cut_;
};

class KaldiWriter {
 public:
  KaldiWriter(const std::string& path, const std::optional<std::string>& index_path,
              KaldiStyle style);

  // Has written nothing if it runs out of memory.
  void write(const NamedMatrix& entry);
  void commit();

 private:
  std::string path_;
  KaldiStyle style_;
  OutputFile file_;
  std::optional<OutputFile> index_;
};

}  // namespace lumat::io
