#include "matrix/ops/attention/attention.h"

#include <algorithm>

#include "kernels/common/attention/attention.h"
#include "kernels/common/attention/rope.h"
#include "matrix/ops/companion.h"

namespace lumat::ops {
namespace {

// Sequences, and the table on the device that they need if their lengths differ.
class SequenceTable {
 public:
  SequenceTable(const Lengths& lengths, const Matrix& of, std::string_view name) {
    const std::vector<Index> starts = sequence_starts(lengths, of.rows(), name);
    const Index count = std::ssize(starts) - 1;
    sequences_ = {nullptr, count, of.rows(), of.rows()};
    if (count < 2) return;
    const auto [shortest, longest] = std::ranges::minmax(*lengths);
    sequences_.longest = longest;
    if (shortest == longest) return;
    sequences_.starts = starts_.emplace(int_row(starts, of.device())).data<Index>();
  }

  const Sequences& sequences() const { return sequences_; }

 private:
  std::optional<Matrix> starts_;
  Sequences sequences_{};
};

Index head_size(const char* matrix_name, const Matrix& matrix, const char* name, Index heads) {
  if (matrix.cols() % heads == 0) return matrix.cols() / heads;
  fail(name, " = ", heads, " does not divide the ", matrix.cols(), " columns of ", matrix_name);
}

// Checks all but the lengths.
Shape output_shape(const AttentionInputs& x) {
  check_real(x.q.dtype());
  check_same_placement(x.q, x.k);
  check_same_placement(x.q, x.v);
  if (x.k.rows() != x.v.rows()) {
    fail("k and v need a row for each key, but k is ", x.k.shape(), " and v is ", x.v.shape());
  }
  if (x.heads % x.kv_heads != 0) {
    fail("kv_heads = ", x.kv_heads, " does not divide heads = ", x.heads);
  }
  const Index size = head_size("q", x.q, "heads", x.heads);
  if (x.k.cols() != size * x.kv_heads) {
    fail("q has heads of ", size, ", so with kv_heads = ", x.kv_heads, " k must have ",
         size * x.kv_heads, " columns, got ", x.k.cols());
  }
  if (x.scale && !std::isfinite(*x.scale)) fail("scale must be finite, got ", *x.scale);
  const Shape shape{x.q.rows(), size_product(x.heads, head_size("v", x.v, "kv_heads", x.kv_heads))};
  if (size == 0 && shape.cols > 0) fail("q and k have no columns");
  return shape;
}

// Inputs that have been checked.
class CheckedAttention {
 public:
  explicit CheckedAttention(const AttentionInputs& x)
      : x_(x),
        shape_(output_shape(x)),
        queries_(x.lengths, x.q, "lengths"),
        keys_(x.key_lengths ? x.key_lengths : x.lengths, x.k,
              x.key_lengths ? "key_lengths" : "key_lengths, which default to lengths,") {
    const Index count = queries_.sequences().count;
    if (count == keys_.sequences().count) return;
    fail("lengths and key_lengths must count the same sequences, got ", count, " and ",
         keys_.sequences().count);
  }

  Shape shape() const { return shape_; }
  Shape normalizers_shape() const { return {shape_.rows, shape_.cols > 0 ? 2 * x_.heads : 0}; }

  Matrix compute(Target out, const Matrix* normalizers) const {
    const Sources sources{{&x_.q, &x_.k, &x_.v}, false};
    return produce(out, shape_, x_.q.placement(), sources, [&](const Matrix& result) {
      if (x_.k.empty()) return fill(result, 0);
      with_arguments(normalizers, [&](const Attention& attention, Precision) {
        result.kernels().attention(result.view(), attention);
      });
    });
  }

  // Calls run(the kernel's arguments, their precision).
  template <class Run>
  void with_arguments(const Matrix* normalizers, Run run) const {
    const auto half = [&](Index col) {
      return normalizers != nullptr ? normalizers->block(0, col, {shape_.rows, x_.heads}).view()
                                    : View{};
    };
    const Index size = x_.q.cols() / x_.heads;
    const double scale = x_.scale.value_or(1 / std::sqrt(static_cast<double>(size)));
    Attention attention{
        x_.q.view(),       x_.k.view(), x_.v.view(), half(0), half(x_.heads), queries_.sequences(),
        keys_.sequences(), x_.heads,    x_.kv_heads, scale,   x_.causal};
    const Precision precision =
        attention.suits_tensor_cores() ? x_.factors.precision(x_.q) : Precision::full;
    const Matrix q = x_.factors.prepare(x_.q, precision);
    const Matrix k = x_.factors.prepare(x_.k, precision);
    const Matrix v = x_.factors.prepare(x_.v, precision);
    attention.q = q.view();
    attention.k = k.view();
    attention.v = v.view();
    run(attention, precision);
  }

 private:
  const AttentionInputs& x_;
  Shape shape_;
  SequenceTable queries_;
  SequenceTable keys_;
};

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

Matrix attention(Target out, const AttentionInputs& inputs) {
  return CheckedAttention(inputs).compute(out, nullptr);
}

Attended attention_for_grad(const AttentionInputs& inputs) {
  const CheckedAttention checked(inputs);
  const Matrix normalizers(checked.normalizers_shape(), inputs.q.placement());
  return {checked.compute(nullptr, &normalizers), normalizers};
}

std::array<Matrix, 3> attention_grad(const Matrix& grad, const Attended& forward,
                                     const AttentionInputs& inputs) {
  const CheckedAttention checked(inputs);
  check_companion("grad", grad, inputs.q, checked.shape());
  check_companion("the output", forward.output, inputs.q, checked.shape());
  check_companion("the normalizers", forward.normalizers, inputs.q, checked.normalizers_shape());
  const auto like = [](const Matrix& input) { return Matrix(input.shape(), input.placement()); };
  std::array of{like(inputs.q), like(inputs.k), like(inputs.v)};
  if (grad.empty() || inputs.k.empty()) {
    for (const Matrix& gradient : of) fill(gradient, 0);
  } else {
    checked.with_arguments(
        &forward.normalizers, [&](const Attention& attention, Precision precision) {
          const Matrix of_output = inputs.factors.prepare(grad, precision);
          grad.kernels().attention_grad(
              {of[0].view(), of[1].view(), of[2].view(), forward.output.view(), of_output.view()},
              attention);
        });
  }
  return of;
}

Matrix rope(Target out, const Matrix& a, const RopeSettings& settings) {
  check_real(a.dtype());
  const Index size = head_size("the input", a, "heads", settings.heads);
  if (size % 2 != 0) {
    fail("heads must have an even size, but ", a.cols(), " columns with heads = ", settings.heads,
         " give ", size);
  }
  check_frequencies(settings, size / 2);
  const SequenceTable table(settings.lengths, a, "lengths");
  return produce(out, a.shape(), a.placement(), in_place_of(a), [&](const Matrix& result) {
    const std::vector<double> frequencies = signed_frequencies(settings, size / 2);
    a.kernels().rope(result.view(), a.view(),
                     {table.sequences(), settings.first - 1, frequencies, settings.interleaved});
  });
}

}  // namespace lumat::ops
