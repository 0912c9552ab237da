#include "matrix/io/format.h"

#include <algorithm>

#include "matrix/io/gguf/header.h"
#include "matrix/io/gzip.h"
#include "matrix/io/image/image.h"
#include "matrix/io/kaldi/object.h"

namespace lumat::io {
namespace {

using Words = FormatTraits::Words;

constexpr std::string_view kGzipExtension = ".gz";
constexpr std::string_view kUnknownName =
    R"(the name does not tell the format; give it as opts.format, such as "csv" or "idx")";

struct ForeignFormat {
  Words extensions;
  std::string_view what;
  std::string_view conversion;
};

std::span<const ForeignFormat> foreign_formats() {
  static const ForeignFormat kForeign[] = {
      {{".pt", ".pth", ".ckpt", "pytorch_model.bin", ".bin.index.json"},
       "PyTorch's pickles",
       R"(in Python, safetensors.torch.save_file(torch.load(path), "out.safetensors"))"},
      {{".t7", ".th"},
       "Torch7's files",
       R"(in Python, numpy.save("out.npy", torchfile.load(path)), or numpy.savez for a table)"},
      {{".mat"},
       "MATLAB's files",
       R"(in Python, numpy.save("out.npy", scipy.io.loadmat(path)[name]))"},
      {{".h5", ".hdf5"}, "HDF5", R"(in Python, numpy.save("out.npy", h5py.File(path)[name]))"},
      {{".pkl", ".pickle", ".joblib"},
       "Python's pickles",
       R"(load it in Python, then numpy.savez("out.npz", **arrays))"},
      {{".onnx"},
       "ONNX",
       "in Python, give numpy.savez each onnx.numpy_helper.to_array of graph.initializer"},
      {{".parquet"},
       "Parquet",
       R"(in Python, pandas.read_parquet(path).to_csv("out.csv", index=False))"},
      {{".rds", ".rda", ".rdata"},
       "R's files",
       R"(load it in R, then write.csv(x, "out.csv", row.names = FALSE))"},
      {{".xlsx", ".xls", ".ods"}, "spreadsheets", "save the sheet as CSV"},
      {{".webp", ".heic", ".avif", ".gif", ".bmp", ".tif", ".tiff"},
       "this kind of picture",
       "save it as PNG or JPEG"},
      {{".zip", ".tar", ".tgz", ".7z", ".bz2", ".xz", ".zst"},
       "this kind of packed file",
       "unpack it; the files in it may be gzipped"},
  };
  return kForeign;
}

// A file's name in lower case, without its folder and without .gz.
struct Name {
  explicit Name(const std::string& path) : text(path.substr(path.rfind('/') + 1)) {
    for (char& letter : text) {
      if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
    }
    is_gzipped = text.ends_with(kGzipExtension);
    if (is_gzipped) text.resize(text.size() - kGzipExtension.size());
  }

  bool ends_in(const Words& endings) const {
    return std::any_of(endings.begin(), endings.end(),
                       [&](std::string_view ending) { return text.ends_with(ending); });
  }

  std::optional<Format> format() const {
    // IDX has no one extension: MNIST's files end in -idx3-ubyte.gz, and copies may end in .dat.
    const bool has_idx = text.find(".idx") != text.npos || text.find("-idx") != text.npos;
    if (has_idx && ends_in({".dat", ".data"})) return Format::idx;
    for (std::size_t i = 0; i < formats().size(); ++i) {
      if (ends_in(formats()[i].extensions)) return static_cast<Format>(i);
    }
    return has_idx ? std::optional(Format::idx) : std::nullopt;
  }

  std::string text;
  bool is_gzipped;
};

}  // namespace

std::span<const FormatTraits> formats() {
  static const Words kCsvOptions{"columns",  "header",          "delimiter", "decimal",   "skip",
                                 "max_rows", "keep_empty_rows", "missing",   "categories"};
  static const Words kHtkExtensions{".htk", ".mfc", ".mfcc", ".fbank", ".fbk", ".plp", ".fea"};
  // Name, extensions, loads gzipped, options of load, options of save.
  static const FormatTraits kFormats[] = {
      {"npy", {".npy"}, true, {}, {}},
      {"safetensors", {".safetensors"}, false, {"map"}, {"names", "metadata", "shapes"}},
      {"csv", {".csv"}, true, kCsvOptions, {"names"}},
      {"tsv", {".tsv"}, true, kCsvOptions, {"names"}},
      {"txt", {".txt", ".dat", ".data"}, true, kCsvOptions, {"names"}},
      {"ark", {".ark"}, true, {}, {"names", "text", "vectors", "scp"}},
      {"scp", {".scp"}, true, {}, {}},
      {"idx", {".idx"}, true, {}, {}},
      {"npz", {".npz"}, false, {}, {"names", "shapes", "compress"}},
      {"sharded", {"index.json"}, false, {"map"}, {}},
      {"png", {".png"}, false, {}, {}},
      {"jpeg", {".jpg", ".jpeg", ".jfif"}, false, {}, {}},
      {"kaldi", {".cmvn"}, true, {}, {"text", "vectors"}},
      {"htk", kHtkExtensions, true, {}, {"kind", "period"}},
      {"nerv", {".nerv"}, true, {}, {}},
      {"gguf", {".gguf"}, false, {"map"}, {"names", "metadata", "types", "shapes"}},
  };
  return kFormats;
}

std::optional<Format> format_by_name(const std::string& path) {
  const Name name(path);
  const std::optional<Format> format = name.format();
  for (const auto& [extensions, what, conversion] : foreign_formats()) {
    if (format != Format::idx && name.ends_in(extensions)) {
      fail("lumat does not read ", what, "; to convert it: ", conversion);
    }
  }
  if (name.ends_in({".wav", ".flac", ".ogg", ".mp3"})) fail("sound is read by lumat.audio's load");
  if (format && name.is_gzipped && !traits(*format).loads_gzipped) {
    fail(traits(*format).name, " files cannot be read gzipped; gunzip it first");
  }
  return format;
}

std::optional<Format> format_by_content(const std::string& path) {
  std::string start(64, '\0');
  start.resize(GzipStream(path).read_some(start.data(), std::ssize(start)));
  if (start.starts_with(kPngMark)) return Format::png;
  if (start.starts_with(kJpegMark)) return Format::jpeg;
  if (start.starts_with(kGgufMark)) return Format::gguf;
  if (start.starts_with(kKaldiBinaryMark)) return Format::kaldi;
  if (start.starts_with(kByteOrderMark)) start.erase(0, kByteOrderMark.size());
  if (!trimmed(start).starts_with('[')) return std::nullopt;
  return trimmed(start).starts_with("[000") ? Format::nerv : Format::kaldi;
}

void refuse_gzipped_name(const std::string& path) {
  if (Name(path).is_gzipped)
    fail("lumat saves no gzipped files; save it without .gz, then gzip it");
}

Format format_to_load(const std::string& path) {
  std::optional<Format> format;
  // Kaldi shares this extension with MATLAB.
  if (Name(path).ends_in({".mat"})) format = format_by_content(path);
  if (!format) format = format_by_name(path);
  if (!format) format = format_by_content(path);
  if (!format) fail(kUnknownName);
  return *format;
}

Format format_to_save(const std::string& path) {
  refuse_gzipped_name(path);
  const std::optional<Format> format = Name(path).format();
  if (!format) fail(kUnknownName);
  return *format;
}

}  // namespace lumat::io
