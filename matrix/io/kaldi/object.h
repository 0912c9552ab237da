// One matrix or vector as Kaldi stores it: binary, compressed or text.
#pragma once

#include "matrix/io/input_file.h"
#include "matrix/io/output_file.h"

namespace lumat::io {

struct KaldiObject {
  Matrix matrix;
  bool is_vector;
};

struct KaldiStyle {
  bool text = false;
  bool rows_as_vectors = false;
};

inline constexpr std::string_view kKaldiBinaryMark("\0B", 2);

// These two take "-" for the standard stream.
InputFile open_kaldi_input(const std::string& path);
OutputFile open_kaldi_output(const std::string& path);

KaldiObject read_kaldi_object(InputFile& file, WantedDType wanted);

// Whether write_kaldi_object can take the matrix. It changes nothing, and gives it on the CPU.
Matrix prepare_kaldi_object(const Matrix& matrix, KaldiStyle style);
void write_kaldi_object(OutputFile& file, const Matrix& prepared, KaldiStyle style);

// A file that is one object, without a name.
Matrix load_kaldi_object(const std::string& path, WantedDType wanted);
void save_kaldi_object(const std::string& path, const Matrix& matrix, KaldiStyle style);

}  // namespace lumat::io
