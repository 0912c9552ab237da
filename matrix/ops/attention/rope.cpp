#include "matrix/ops/attention/rope.h"

#include "kernels/common/attention/rope.h"
#include "matrix/ops/attention/geometry.h"

namespace lumat::ops {
namespace {

void check_frequencies(const RopeSettings& settings, Index pairs) {
  if (!(settings.base > 0 && std::isfinite(settings.base))) {
    fail("base must be finite and above 0, got ", settings.base);
  }
  if (!settings.frequencies) return;
  if (std::ssize(*settings.frequencies) != pairs) {
    fail("a head of ", 2 * pairs, " needs ", pairs, " frequencies, got ",
         settings.frequencies->size());
  }
  for (const double frequency : *settings.frequencies) {
    if (!std::isfinite(frequency)) fail("frequencies must be finite, got ", frequency);
  }
}

std::vector<double> signed_frequencies(const RopeSettings& settings, Index pairs) {
  std::vector<double> frequencies(pairs);
  for (Index i = 0; i < pairs; ++i) {
    const double exponent = -static_cast<double>(i) / static_cast<double>(pairs);
    const double frequency =
        settings.frequencies ? (*settings.frequencies)[i] : std::pow(settings.base, exponent);
    frequencies[i] = settings.turns_back ? -frequency : frequency;
  }
  return frequencies;
}

}  // namespace

Matrix rope(Target out, const Matrix& a, const RopeSettings& settings) {
  check_real(a.dtype());
  const Index size = head_size("the input", a, "heads", settings.heads);
  if (size % 2 != 0) {
    fail("heads must have an even size, but ", a.cols(), " columns with heads = ", settings.heads,
         " give ", size);
  }
  check_frequencies(settings, size / 2);
  const SequenceTable table(settings.lengths, a.rows(), a.device(), "lengths");
  const Index count = table.sequences().count;
  if (std::ssize(settings.first) != 1 && std::ssize(settings.first) != count)
    fail("first has ", settings.first.size(), " positions, but there are ", count, " sequences");
  return produce(out, a.shape(), a.placement(), in_place_of(a), [&](const Matrix& result) {
    const std::vector<double> frequencies = signed_frequencies(settings, size / 2);
    Positions positions{table.sequences(), settings.first[0] - 1, nullptr};
    std::optional<Matrix> firsts;
    if (settings.first.size() > 1)
      positions.firsts = firsts.emplace(row_from_zero(settings.first, a.device())).data<Index>();
    a.kernels().rope(result.view(), a.view(), {positions, frequencies, settings.interleaved});
  });
}

}  // namespace lumat::ops
