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

inline bool is_kaldi_space(int byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

KaldiObject read_kaldi_object(InputFile& file, WantedDType wanted);

// Whether write_kaldi_object can take the matrix. It changes nothing, and gives it on the CPU.
Matrix prepare_kaldi_object(const Matrix& matrix, KaldiStyle style);
void write_kaldi_object(OutputFile& file, const Matrix& prepared, KaldiStyle style);

}  // namespace lumat::io
