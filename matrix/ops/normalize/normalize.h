// Column statistics, and scaling by them.
#pragma once

#include "matrix/ops/checks.h"

namespace lumat::ops {

// The statistics of each column of any number of rows. They move to the device of the latest data.
class Stats {
 public:
  Stats(Index cols, Device& device);
  // From a gap-free double table laid out as in kernels/common/reduce/summary.h. Infinite extremes
  // beside finite squares mean that they are unknown, as in Kaldi's statistics.
  Stats(Matrix table, Index count);
  explicit Stats(const Matrix& data);

  Index count() const { return count_; }
  Index cols() const { return table_.cols(); }
  // Uninitialized while the count is 0.
  const Matrix& table() const { return table_; }

  void update(const Matrix& data);
  void merge(const Stats& other);

  Matrix mean() const;
  Matrix var(double ddof) const;
  Matrix min() const;
  Matrix max() const;
  void check_extremes_known() const;

 private:
  Matrix extreme(Index row) const;

  Matrix table_;
  Index count_ = 0;
  bool lacks_extremes_ = false;
};

Matrix normalize(Target out, const Matrix& x, const Stats& stats, NormalizeMode mode, double ddof);

}  // namespace lumat::ops
