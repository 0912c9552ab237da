// attention, rope and rms_norm, the native steps of their gradients, and writing to a cache.
#include "matrix/ops/attention/attention.h"

#include "matrix/binding/catalogue.h"
#include "matrix/ops/attention/rope.h"
#include "matrix/ops/normalize/rms_norm.h"
#include "matrix/ops/rearrange/indices.h"

namespace lumat::binding {
namespace {

constexpr double kRopeBase = 10000;

Index count_or(const Argument& argument, Index fallback) {
  return argument.given() ? argument.whole(1, kMaxSize) : fallback;
}

ops::AttentionInputs attention_inputs(const Call& call, const Matrix& q, const Matrix& k,
                                      const Matrix& v, const Argument& table) {
  const Options options(table, {"heads", "kv_heads", "causal", "scale", "lengths", "key_lengths",
                                "key_starts", "window", "bias", "dropout"});
  const Index heads = count_or(options["heads"], 1);
  const Argument scale = options["scale"];
  return {q,
          k,
          v,
          heads,
          count_or(options["kv_heads"], heads),
          options["causal"].boolean_or(false),
          scale.given() ? std::optional(scale.number()) : std::nullopt,
          options["lengths"].lengths(),
          options["key_lengths"].lengths(),
          options["key_starts"].lengths(),
          options["window"].given() ? std::optional(options["window"].whole(1, kMaxSize))
                                    : std::nullopt,
          options["bias"].matrix_or_null(),
          options["dropout"].number_or(0),
          {},
          call.factors()};
}

// The tape takes the second result away again.
int attention(const Operands& x) {
  auto inputs = attention_inputs(x.call(), x.matrix(0), x.matrix(1), x.matrix(2), x.parameter(0));
  Session& session = x.call().session();
  if (inputs.dropout != 0) inputs.random = session.random.key();
  const auto count_draw = [&] {
    if (inputs.dropout != 0) ++session.random.key().draw;
  };
  if (!session.is_recording || x.out() != nullptr) {
    Matrix result = ops::attention(x.out(), inputs);
    count_draw();
    return x.result(std::move(result));
  }
  ops::Attended attended = ops::attention_for_grad(inputs);
  count_draw();
  return x.call().push(std::move(attended.output), std::move(attended.normalizers));
}

// The last two arguments are lumat.random_state() as the forward call left it, if it had dropout.
int attention_grad(Call& call) {
  const auto matrix = [&](int position, const char* name) -> const Matrix& {
    return call.argument(position, name).matrix();
  };
  auto inputs = attention_inputs(call, matrix(4, "q"), matrix(5, "k"), matrix(6, "v"),
                                 call.argument(7, "opts"));
  if (inputs.dropout != 0) {
    constexpr Index kMost = RandomSequence::kLargestSeed;
    inputs.random = {static_cast<std::uint64_t>(call.argument(8, "the seed").whole(-kMost, kMost)),
                     static_cast<std::uint64_t>(call.argument(9, "the draws").whole(1, kMost) - 1)};
  }
  int count = 0;
  for (Matrix& gradient : ops::attention_grad(
           matrix(1, "grad"), {matrix(2, "the output"), matrix(3, "the normalizers")}, inputs,
           call.argument(10, "joins").given()))
    count += call.push(std::move(gradient));
  return count;
}

std::vector<Index> read_first_positions(const Argument& first) {
  if (first.type() != LUA_TTABLE) return {count_or(first, 1)};
  std::vector<Index> positions = *first.lengths();
  if (std::ranges::count(positions, 0) > 0) fail("each entry of first must be 1 or more, got 0");
  return positions;
}

std::optional<std::vector<double>> read_frequencies(const Call& call, const Argument& list) {
  if (!list.given()) return std::nullopt;
  std::vector<double> frequencies(list.list_length());
  for (std::size_t i = 0; i < frequencies.size(); ++i) {
    lua_rawgeti(call.lua(), list.position(), static_cast<int>(i + 1));
    frequencies[i] = call.top("each entry of frequencies").number();
    lua_pop(call.lua(), 1);
  }
  return frequencies;
}

ops::RopeSettings rope_settings(const Call& call, const Argument& table, bool turns_back) {
  const Options options(table, {"heads", "base", "frequencies", "first", "lengths", "interleaved"});
  if (options["base"].given() && options["frequencies"].given()) {
    fail("give either base or frequencies, not both");
  }
  return {count_or(options["heads"], 1),
          options["base"].number_or(kRopeBase),
          read_frequencies(call, options["frequencies"]),
          read_first_positions(options["first"]),
          options["lengths"].lengths(),
          options["interleaved"].boolean_or(false),
          turns_back};
}

Matrix rope(const Operands& x) {
  return ops::rope(x.out(), x.matrix(), rope_settings(x.call(), x.parameter(0), false));
}

int rope_grad(Call& call) {
  return call.push(ops::rope(nullptr, call.argument(1, "grad").matrix(),
                             rope_settings(call, call.argument(2, "opts"), true)));
}

Matrix rms_norm(const Operands& x) {
  return ops::rms_norm(x.out(), x.matrix(0), x.matrix(1),
                       x.parameter(0).number_or(ops::kRmsNormEpsilon));
}

int rms_norm_grad(Call& call) {
  return call.push(ops::rms_norm_grad(
      call.argument(1, "grad").matrix(), call.argument(2, "a").matrix(),
      call.argument(3, "gain").matrix(), call.argument(4, "eps").number_or(ops::kRmsNormEpsilon)));
}

// put_rows(idx, into, from) may have a second pair, so that keys and values share their indices.
int put_rows(Call& call) {
  const Matrix& first = call.argument(2, "into").matrix();
  const Matrix rows =
      ops::checked_indices(call.argument(1, "idx").indices(), first.rows(), first.device());
  for (int position = 2; position <= call.count(); position += 2) {
    const Matrix& into = call.argument(position, "into").matrix();
    ops::check_same_device(first, into);
    if (into.rows() != first.rows()) fail("row counts differ: ", first.shape(), ", ", into.shape());
    ops::put_rows(into, call.argument(position + 1, "from").matrix(), rows);
  }
  return 0;
}

constexpr Function kAttentionInternal[] = {
    {"put_rows", 5, put_rows},
    {"attention_grad", 10, attention_grad},
    {"rope_grad", 2, rope_grad},
    {"rms_norm_grad", 4, rms_norm_grad},
};

}  // namespace

Operations attention_operations() {
  return {
      {"attention", "q, k, v", "opts?: AttentionOptions", "result", Kind::plain, attention},
      returning("rope", "a", "opts?: RopeOptions", rope),
      returning("rms_norm", "a, gain", "eps?", rms_norm),
  };
}

void enter_attention(lua_State* lua) { enter_functions(lua, Table::internal, kAttentionInternal); }

}  // namespace lumat::binding
