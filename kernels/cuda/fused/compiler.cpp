// The CudaCompiler: raw kernels, and compiling without a GPU.
#include "kernels/common/fused/cuda_compiler.h"
#include "kernels/cuda/fused/compiled_kernel.h"
#include "kernels/cuda/fused/fused_source.h"

namespace lumat::cuda {
namespace {

// Follows the user's source, and has the compiler spell out a kernel's parameters in the mangled
// name of another: for each, whether it is a pointer, its RawParameter::Kind and its size.
constexpr const char* kReflection = R"(
namespace lumat_reflection {
template <int...> struct Numbers {};
template <class T> struct Plain { using Type = T; };
template <class T> struct Plain<const T> : Plain<T> {};
template <class T> struct Plain<volatile T> : Plain<T> {};
template <class T> struct Plain<const volatile T> : Plain<T> {};
template <class T> constexpr int kKind = requires(T x) { x %= 2; ~x; T(2) << 1; } && !__is_class(T);
template <> constexpr int kKind<float> = 2;
template <> constexpr int kKind<double> = 2;
template <> constexpr int kKind<void> = 3;
template <class T> constexpr int kBytes = 0;
template <class T> requires(sizeof(T) > 0) constexpr int kBytes<T> = sizeof(T);
template <class T> constexpr int kCode = 8 * kBytes<T> + 2 * kKind<T>;
template <class T> constexpr int kParameter = kCode<T>;
template <class T> constexpr int kParameter<T*> = kCode<typename Plain<T>::Type> + 1;
template <class... T> __device__ Numbers<kParameter<T>...> describe(void (*)(T...));
template <class> __global__ void signature() {}
}
)";

Compilation compilation_of(const RawSource& source) {
  const std::string signature =
      "lumat_reflection::signature<decltype(lumat_reflection::describe(&" + source.name + "))>";
  return {source.text + kReflection, {source.name, signature}, source.options, {}};
}

std::vector<RawParameter> parameters_in(const std::string& symbol) {
  constexpr std::string_view kIntLiteral = "Li";
  std::vector<RawParameter> parameters;
  for (std::size_t at = symbol.find(kIntLiteral); at != std::string::npos;
       at = symbol.find(kIntLiteral, at + 1)) {
    const int code = std::stoi(symbol.substr(at + kIntLiteral.size()));
    parameters.push_back({code % 2 == 1, static_cast<RawParameter::Kind>(code / 2 % 4), code / 8});
  }
  return parameters;
}

class Compiler final : public CudaCompiler {
 public:
  int architecture_of(const Backend& gpu) const override {
    return cuda::architecture_of(static_cast<const Gpu&>(gpu));
  }

  std::vector<RawParameter> compile(const RawSource& source, int architecture) const override {
    return parameters_in(cuda::compile(compilation_of(source), architecture).symbols[1]);
  }

  Index compile(const Fused& fused, DType dtype, int architecture) const override {
    std::vector<FusedVariant> all{{FusedForm::map, true}};
    for (const FusedForm form : {FusedForm::row_sums, FusedForm::col_sums}) {
      all.insert(all.end(), {{form, false}, {form, true}});
    }
    return std::ssize(cuda::compile(fused_compilation(fused, dtype, all), architecture).image);
  }

  void launch(const RawSource& source, const RawLaunch& shape, void** arguments) const override {
    const auto describe = [&] { return compilation_of(source); };
    const auto& [grid, block, shared_bytes] = shape;
    const CompiledKernel kernel = CompiledKernel::cached(describe().key(), describe);
    kernel.launch({grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}, shared_bytes,
                  arguments);
  }
};

}  // namespace
}  // namespace lumat::cuda

extern "C" __attribute__((visibility("default"))) const lumat::CudaCompiler* lumat_open_compiler() {
  static const lumat::cuda::Compiler compiler;
  return &compiler;
}
