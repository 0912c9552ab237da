// What kernels take beside views: plain data that device code can read too.
#pragma once

#include "kernels/view.h"

namespace lumat {

// Only files that name a formula include formula_table.h, so a new one recompiles little.
enum class Formula : int;

// An elementwise input. Element (i, j) is data[i·row_step + j·col_step], where a step of 0
// broadcasts and col_step is 0 or 1; or `constant`, if data is null.
struct Operand {
  const void* data;
  Index row_step;
  Index col_step;
  double constant;
};

struct MapArguments {
  static constexpr int kMaxInputs = 4;
  static constexpr int kMaxParameters = 2;
  Operand inputs[kMaxInputs];
  double parameters[kMaxParameters];

  // Whether a result with so many columns may be computed as one long row. Unused inputs are
  // zeroed.
  bool read_as_one_row(Index cols) const {
    for (const Operand& input : inputs) {
      if (input.row_step != input.col_step * cols) return false;
    }
    return true;
  }
};

enum class Reduction : std::uint8_t {
  sum,
  sum_of_magnitudes,
  sum_of_squares,
  squared_deviations,  // from the mean
  max,
  min,
  argmax,
  argmin,
  logsumexp,
};

// Where a reduction's results go: into a row or column of any dtype, after a division and perhaps a
// square root, which turn sums into means, norms and deviations.
struct Results {
  void* data;
  Index step;
  DType dtype;
  double divisor;
  bool take_root;
};

enum class SoftmaxForm : std::uint8_t { plain, logarithm };
enum class Distribution : std::uint8_t { uniform, normal };
enum class Order : std::uint8_t { ascending, descending };
enum class NormalizeMode : std::uint8_t { mean, meanvar, minmax };

// Random numbers are a function of these and the element's position alone.
struct RandomKey {
  std::uint64_t seed;
  std::uint64_t draw;
};

// The statistics of `count` rows, as a double matrix laid out as in summary.h.
struct Summaries {
  Strided<double> table;
  double count;
};

// How far a product of floats may round its factors. Its sums are float in every case.
enum class Precision : std::uint8_t { full, tf32, bfloat16 };

// Tensor cores are fastest on rows that start at multiples of 16 bytes.
inline constexpr Index kAlignedBFloat16s = 8;

struct MapStep {
  View out;
  Formula formula;
  MapArguments arguments;
};

// Elementwise steps on matrices that are shaped as a product's result. The CPU takes them on each
// block of that as soon as it is complete, while it is in cache. A GPU is given none.
struct FollowUps {
  const MapStep* first;
  int count;
};

struct Product {
  double alpha;
  double beta;
  bool transpose_a;
  bool transpose_b;
  Precision precision;
  FollowUps follow_ups;
};

// For x·weightᵀ + bias.
struct LinearOptions {
  const void* bias;  // a row, or null
  Precision precision;
  FollowUps follow_ups;
};

// One step of an optimizer, as in updates.h.
struct SgdStep {
  double rate;
  double momentum;
  double weight_decay;
  bool nesterov;
};

struct AdamStep {
  double rate;  // divided by the bias correction of the mean
  double beta1;
  double beta2;
  double epsilon;
  double root_correction;  // the reciprocal root of the bias correction of the mean square
  double weight_decay;     // joins the gradient
  double shrinkage;        // multiplies the weight
};

}  // namespace lumat
