#include "kernels/cuda/fused/fused_source.h"

#include <bit>

#include "kernels/common/elementwise/formula_table.h"

namespace lumat::cuda {
namespace {

constexpr Header kHeaders[] = {
#include "embedded_headers.inc"
};

// A kernel has about 20 copies of an inlined formula, which for a long one takes long to compile.
constexpr std::size_t kMostStepsInlined = 48;

enum class Reading : char { number = 'n', of_row = 'r', along_row = 'a' };

Reading reading_of(const Operand& input) {
  if (input.data == nullptr) return Reading::number;
  return input.col_step == 0 ? Reading::of_row : Reading::along_row;
}

// item(0), item(1), ... with commas between them.
template <class Item>
std::string listed(int count, Item item) {
  std::string text;
  for (int k = 0; k < count; ++k) text += join(k == 0 ? "" : ", ", item(k));
  return text;
}

std::string element_function(const Program& program) {
  std::string text =
      join(program.steps.size() > kMostStepsInlined ? "__attribute__((noinline)) " : "",
           "__device__ static T of(", listed(program.inputs, [](int k) { return join("T v", k); }),
           ") {\n");
  int slot = program.inputs;
  for (const double constant : program.constants) {
    const auto bits = std::bit_cast<std::uint64_t>(constant);
    text += join("  const T v", slot++, " = static_cast<T>(from_bits(", bits, "ULL));\n");
  }
  while (slot < program.slots) text += join("  T v", slot++, ";\n");
  for (const Program::Step& step : program.steps) {
    const FormulaInfo& formula = info(step.formula);
    text +=
        join("  v", step.result, " = formulas::", formula.name, "(",
             listed(formula.operands, [&](int k) { return join("v", step.operands[k]); }), ");\n");
  }
  return join(text, "  return v", program.steps.back().result, ";\n}\n");
}

std::string pack_functions(std::span<const Operand> inputs) {
  const int count = static_cast<int>(inputs.size());
  const auto is_pack = [&](int k) { return reading_of(inputs[k]) == Reading::along_row; };
  const auto load = [&](int k) {
    const bool is_number = reading_of(inputs[k]) == Reading::number;
    return join(
        "in.inputs[", k, "].",
        is_pack(k) ? "along_row<kWidth>(row, col)" : (is_number ? "number" : "of_row(row)"));
  };
  const auto element = [&](int k) { return join("in.x", k, is_pack(k) ? ".values[i]" : ""); };

  std::string text = "template <int kWidth>\nstruct Loaded {\n";
  for (int k = 0; k < count; ++k)
    text += join(is_pack(k) ? "  Pack<T, kWidth> x" : "  T x", k, ";\n");
  return join(
      text, "};\n", "template <int kWidth>\n",
      "__device__ static Loaded<kWidth> load(const FusedInputs<T>& in, Index row, Index col) {\n",
      "  return {", listed(count, load), "};\n}\n", "template <int kWidth>\n",
      "__device__ static Pack<T, kWidth> compute(const Loaded<kWidth>& in) {\n",
      "  Pack<T, kWidth> result;\n  LUMAT_UNROLL\n",
      "  for (int i = 0; i < kWidth; ++i) result.values[i] = of(", listed(count, element), ");\n",
      "  return result;\n}\n");
}

std::string kernel_name(FusedVariant kernel) {
  const char* width = kernel.by_packs ? "kFullWidth<T>" : "1";
  switch (kernel.form) {
    case FusedForm::map: return "map_kernel<T, FusedStep<F>>";
    case FusedForm::row_sums: return join("sum_segments_kernel<F, ", width, ">");
    case FusedForm::col_sums: break;
  }
  return join("reduce_slices_kernel<Sum, T, ", width,
              ", FusedSource<F>, AllRows, ResultSink<Sum>>");
}

}  // namespace

Compilation fused_compilation(const Fused& fused, DType dtype,
                              std::span<const FusedVariant> kernels) {
  const std::string source =
      join("#include \"kernels/cuda/fused/fused.cuh\"\n", "using namespace lumat::cuda;\n",
           "using lumat::Index;\n", "using T = ", traits(dtype).cpp_type, ";\n",
           "using Sum = lumat::reducers::Sum<T>;\n", "struct F {\nusing T = ::T;\n",
           element_function(*fused.program), pack_functions(fused.inputs()), "};\n");
  // Without fused multiply-adds a kernel rounds as the separate operations do, and its gradient
  // takes the branches that it took itself.
  Compilation compilation{source, {}, {"--fmad=false", "-default-device"}, kHeaders};
  for (const FusedVariant kernel : kernels) compilation.names.push_back(kernel_name(kernel));
  return compilation;
}

std::string fused_key(const Fused& fused, DType dtype, FusedVariant kernel) {
  std::string key{static_cast<char>(dtype), static_cast<char>(kernel.form),
                  static_cast<char>(kernel.by_packs)};
  for (const Operand& input : fused.inputs()) key += static_cast<char>(reading_of(input));
  return key += fused.program->identity;
}

}  // namespace lumat::cuda
