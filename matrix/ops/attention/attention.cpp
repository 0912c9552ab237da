#include "matrix/ops/attention/attention.h"

#include <numeric>

#include "kernels/common/attention/attention.h"
#include "matrix/ops/attention/geometry.h"
#include "matrix/ops/companion.h"
#include "matrix/ops/create.h"
#include "matrix/ops/reduce/reduce.h"

namespace lumat::ops {
namespace {

// Checks all but the lengths.
Shape output_shape(const AttentionInputs& x) {
  check_real(x.q.dtype());
  const bool has_compact_keys = x.q.dtype() == DType::float32 && is_compact(x.k.dtype());
  has_compact_keys ? check_same_device(x.q, x.k) : check_same_placement(x.q, x.k);
  check_same_placement(x.k, x.v);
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

void check_options(const AttentionInputs& x) {
  if (!(x.dropout >= 0 && x.dropout < 1))
    fail("dropout must be from 0 and below 1, got ", x.dropout);
  if (x.bias == nullptr) return;
  check_same_placement(x.q, *x.bias);
  if (x.bias->rows() != x.heads || x.bias->cols() % 2 == 0) {
    fail("bias must have a row for each of the ", x.heads,
         " heads, and an odd number of columns, got ", x.bias->shape());
  }
}

const Lengths& key_lengths_of(const AttentionInputs& x) {
  return x.key_lengths ? x.key_lengths : x.lengths;
}

// How many keys all sequences have, which with key_starts are not all rows of k.
Index count_keys(const AttentionInputs& x) {
  if (!x.key_starts) return x.k.rows();
  const Lengths& lengths = key_lengths_of(x);
  if (!lengths || lengths->size() != x.key_starts->size())
    fail("key_starts has ", x.key_starts->size(), " entries, and needs as many key_lengths");
  Index count = 0;
  for (std::size_t s = 0; s < lengths->size(); ++s) {
    const Index start = (*x.key_starts)[s];
    if (start < 1 || start - 1 + (*lengths)[s] > x.k.rows()) {
      fail("sequence ", s + 1, " has ", (*lengths)[s], " keys from row ", start,
           " on, but k has the rows 1 to ", x.k.rows());
    }
    count = size_product(count + (*lengths)[s], 1);
  }
  return count;
}

// What the backward pass cannot do.
void check_has_gradient(const AttentionInputs& x) {
  if (is_compact(x.k.dtype()))
    fail("k and v in ", x.k.dtype(), " have no gradient; use them outside lumat.grad");
  std::vector<std::pair<Index, Index>> spans;
  for (std::size_t s = 0; x.key_starts && s < x.key_starts->size(); ++s) {
    const Index length = (*key_lengths_of(x))[s];
    if (length > 0) spans.emplace_back((*x.key_starts)[s], (*x.key_starts)[s] + length);
  }
  std::ranges::sort(spans);
  for (std::size_t s = 1; s < spans.size(); ++s) {
    if (spans[s].first < spans[s - 1].second)
      fail("two sequences share row ", spans[s].first,
           " of k, which they may only outside lumat.grad");
  }
}

// Inputs that have been checked.
class CheckedAttention {
 public:
  explicit CheckedAttention(const AttentionInputs& x)
      : x_(x),
        shape_(output_shape(x)),
        queries_(x.lengths, x.q.rows(), x.q.device(), "lengths"),
        keys_(key_lengths_of(x), count_keys(x), x.k.device(),
              x.key_lengths ? "key_lengths" : "key_lengths, which default to lengths,") {
    check_options(x);
    if (const Index count = queries().count; count != keys_.sequences().count) {
      fail("lengths and key_lengths must count the same sequences, got ", count, " and ",
           keys_.sequences().count);
    }
    if (x.key_starts) key_rows_ = row_from_zero(*x.key_starts, x.k.device());
  }

  const Sequences& queries() const { return queries_.sequences(); }
  bool has_keys() const { return keys_.sequences().rows > 0; }
  Shape shape() const { return shape_; }
  Shape normalizers_shape() const { return {shape_.rows, shape_.cols > 0 ? 2 * x_.heads : 0}; }

  Matrix compute(Target out, const Matrix* normalizers) const {
    const Sources sources{{&x_.q, &x_.k, &x_.v, x_.bias}, false};
    return produce(out, shape_, x_.q.placement(), sources, [&](const Matrix& result) {
      if (!has_keys()) return fill(result, 0);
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
    Attention attention{.q = x_.q.view(),
                        .k = x_.k.view(),
                        .v = x_.v.view(),
                        .bias = x_.bias != nullptr ? x_.bias->view() : View{},
                        .shifts = half(0),
                        .factors = half(x_.heads),
                        .queries = queries(),
                        .keys = keys_.sequences(),
                        .key_rows = key_rows_ ? key_rows_->data<Index>() : nullptr,
                        .heads = x_.heads,
                        .kv_heads = x_.kv_heads,
                        .scale = x_.scale.value_or(1 / std::sqrt(static_cast<double>(size))),
                        .causal = x_.causal,
                        .window = x_.window.value_or(KeyMask::kNoLimit),
                        .dropout = {x_.random, static_cast<std::uint32_t>(x_.dropout * 0x1p32),
                                    1 / (1 - x_.dropout)}};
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
  std::optional<Matrix> key_rows_;
};

}  // namespace

Matrix attention(Target out, const AttentionInputs& inputs) {
  return CheckedAttention(inputs).compute(out, nullptr);
}

Attended attention_for_grad(const AttentionInputs& inputs) {
  const CheckedAttention checked(inputs);
  check_has_gradient(inputs);
  const Matrix normalizers(checked.normalizers_shape(), inputs.q.placement());
  return {checked.compute(nullptr, &normalizers), normalizers};
}

std::vector<Matrix> attention_grad(const Matrix& grad, const Attended& forward,
                                   const AttentionInputs& inputs, bool joins) {
  const CheckedAttention checked(inputs);
  check_has_gradient(inputs);
  if (joins && inputs.q.rows() != inputs.k.rows()) fail("q and k must have as many rows");
  check_companion("grad", grad, inputs.q, checked.shape());
  check_companion("the output", forward.output, inputs.q, checked.shape());
  check_companion("the normalizers", forward.normalizers, inputs.q, checked.normalizers_shape());
  const Index width = inputs.q.cols() + inputs.k.cols() + inputs.v.cols();
  const Matrix joined({joins ? inputs.q.rows() : 0, width}, grad.placement());
  std::vector<Matrix> of;
  for (Index col = 0; const Matrix* input : {&inputs.q, &inputs.k, &inputs.v}) {
    of.push_back(joins ? joined.block(0, col, input->shape())
                       : Matrix(input->shape(), input->placement()));
    col += input->cols();
  }
  const Shape of_blocks{checked.queries().block_count(AttentionGrad::kBiasBlock),
                        inputs.bias != nullptr ? inputs.bias->size() : 0};
  const Matrix of_bias = full(of_blocks, grad.placement(), 0);
  const bool has_work = !grad.empty() && checked.has_keys();
  // The kernel writes only the rows of k and v that belong to a sequence.
  for (std::size_t k = has_work ? 1 : 0; (!has_work || inputs.key_starts) && k < of.size(); ++k)
    fill(of[k], 0);
  if (has_work) {
    checked.with_arguments(
        &forward.normalizers, [&](const Attention& attention, Precision precision) {
          const Matrix of_output = inputs.factors.prepare(grad, precision);
          grad.kernels().attention_grad({of[0].view(), of[1].view(), of[2].view(), of_bias.view(),
                                         forward.output.view(), of_output.view()},
                                        attention);
        });
  }
  if (joins) of = {joined};
  if (inputs.bias != nullptr)
    of.push_back(
        reduce(nullptr, of_bias, Axis::each_col, Statistic::sum).reshaped(inputs.bias->shape()));
  return of;
}

}  // namespace lumat::ops
