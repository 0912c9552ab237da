// Statistics as Kaldi keeps them for D columns, in a 2×(D + 1) matrix of doubles: the sums and the
// count, and below them the sums of squares and a zero.
#pragma once

#include "matrix/io/specifier.h"
#include "matrix/io/stats/stats_file.h"

namespace lumat::io {

// Both results are on the device of their argument.
Matrix to_kaldi(const ops::Stats& stats);
ops::Stats stats_from_kaldi(const Matrix& matrix);

// One object, or a table of them.
SavedStats load_kaldi_stats(const Specifier& file);
void save_kaldi_stats(const Specifier& archive, const SavedStats& saved);

}  // namespace lumat::io
