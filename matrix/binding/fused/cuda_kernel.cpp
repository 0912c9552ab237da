// Raw CUDA kernels. lua/lumat/kernel/raw.lua has turned each scalar argument into its bytes.
#include <climits>

#include "matrix/binding/fused/fused.h"
#include "matrix/cuda_library.h"

namespace lumat::binding {
namespace {

using ParameterKind = RawParameter::Kind;

struct RawKernel {
  RawSource source;
  std::vector<RawParameter> parameters;
};

std::string c_string(const Argument& argument) {
  if (argument.text().find('\0') != std::string_view::npos) argument.reject("free of zero bytes");
  return std::string(argument.text());
}

// Without a GPU the source is still checked, for an H100.
int first_architecture() {
  constexpr int kWithoutGpu = 90;
  const std::vector<Device*> devices = Device::all();
  return devices.size() > 1 ? cuda_compiler().architecture_of(devices[1]->backend()) : kWithoutGpu;
}

// cuda_kernel(source, name, opts) returns the kernel, and for each parameter its kind and size.
int compile_cuda(Call& call) {
  RawKernel kernel{{c_string(call.argument(1, "source")), c_string(call.argument(2, "name")), {}},
                   {}};
  const Argument flags = Options(call.argument(3, "opts"), {"flags"})["flags"];
  if (flags.given()) {
    for_entries(call, flags, "a flag",
                [&](const Argument& flag) { kernel.source.options.push_back(c_string(flag)); });
  }
  kernel.parameters = cuda_compiler().compile(kernel.source, first_architecture());

  constexpr std::array<std::string_view, 3> kKindNames{"other", "integer", "real"};
  luaL_checkstack(call.lua(), 2 * std::ssize(kernel.parameters) + 2, "too many parameters");
  int count = push_owned(call.lua(), kernel);
  for (const RawParameter& parameter : kernel.parameters) {
    count += parameter.is_pointer
                 ? call.push(std::string_view("pointer"), sizeof(void*))
                 : call.push(kKindNames.at(static_cast<int>(parameter.kind)), parameter.bytes);
  }
  return count;
}

// A number, or a list of up to three.
std::array<unsigned, 3> extents(const Call& call, const Argument& given, const char* name,
                                std::array<Index, 3> most) {
  std::array<unsigned, 3> sizes{1, 1, 1};
  std::size_t axis = 0;
  const auto take = [&](const Argument& size) {
    sizes[axis] = size.whole(1, most[axis]);
    ++axis;
  };
  if (given.type() == LUA_TNUMBER) {
    take(given);
  } else if (given.type() == LUA_TTABLE && given.list_length() >= 1 && given.list_length() <= 3) {
    for_entries(call, given, name, take);
  } else {
    given.reject("a number or a list of 1 to 3");
  }
  return sizes;
}

// Pointers to void and to structures, float4 among them, take any matrix.
bool can_point_at(RawParameter pointer, DType dtype) {
  const bool is_same_kind = pointer.kind == ParameterKind::real
                                ? is_real(dtype)
                                : pointer.kind == ParameterKind::integer && is_integer(dtype);
  return pointer.kind == ParameterKind::other || pointer.kind == ParameterKind::untyped ||
         (is_same_kind && pointer.bytes == element_size(dtype));
}

// Each argument's bytes, and the device of the matrices among them.
class RawArguments {
 public:
  explicit RawArguments(Device* device) : device_(device) {}

  void add(const Argument& argument, RawParameter parameter) {
    if (parameter.is_pointer && argument.type() != LUA_TSTRING) {
      return add_matrix(argument.matrix(), parameter);
    }
    values_.emplace_back(argument.text());
    if (std::ssize(values_.back()) !=
        (parameter.is_pointer ? Index{sizeof(void*)} : parameter.bytes)) {
      argument.reject("as large as its parameter");
    }
  }

  void launch(const RawSource& source, const RawLaunch& shape) {
    Device& device = device_ != nullptr ? *device_ : Device::named("cuda");
    if (device.is_cpu()) fail("a CUDA kernel runs on a GPU; move matrices with m:to{device = ...}");
    std::vector<void*> addresses(values_.size());
    for (std::size_t k = 0; k < values_.size(); ++k) addresses[k] = values_[k].data();
    device.kernels(DType::float32);  // enters it
    cuda_compiler().launch(source, shape, addresses.data());
  }

 private:
  void add_matrix(const Matrix& matrix, RawParameter pointer) {
    const std::size_t number = values_.size() + 1;
    if (!can_point_at(pointer, matrix.dtype())) {
      fail("argument ", number, " is a matrix of ", matrix.dtype(),
           ", but its parameter points to ",
           pointer.kind == ParameterKind::real ? "reals" : "integers", " of ", pointer.bytes,
           " bytes");
    }
    if (device_ != nullptr && device_ != &matrix.device()) {
      fail("devices differ: ", device_->name(), " and ", matrix.device().name(), ", at argument ",
           number);
    }
    device_ = &matrix.device();
    const void* address = matrix.data();
    values_.emplace_back(reinterpret_cast<const char*>(&address), sizeof address);
  }

  Device* device_;
  std::vector<std::string> values_;
};

// (kernel, launch options, arguments...)
int launch(Call& call) {
  const Box<RawKernel>* kernel = to_owned<RawKernel>(call.lua(), 1);
  if (kernel == nullptr) call.argument(1, "self").reject("a CUDA kernel");
  const auto& [source, parameters] = **kernel;
  const Options options(call.argument(2, "the launch"), {"grid", "block", "shared", "device"});
  const RawLaunch shape{
      extents(call, options["grid"], "a size of the grid", {INT_MAX, 65535, 65535}),
      extents(call, options["block"], "a size of the block", {1024, 1024, 64}),
      options["shared"].given() ? options["shared"].size() : 0};
  RawArguments arguments(options["device"].given() ? &options["device"].device() : nullptr);
  for (int k = 1; k <= std::ssize(parameters); ++k) {
    arguments.add(call.argument(2 + k, join("argument ", k).c_str()), parameters[k - 1]);
  }
  arguments.launch(source, shape);
  return 0;
}

constexpr Function kCudaKernelInternal[] = {
    {"cuda_kernel", 3, compile_cuda},
    {"cuda_kernel:launch", Function::kAnyCount, launch},
};

}  // namespace

void enter_cuda_kernel(lua_State* lua) {
  define_owned<RawKernel>(lua);
  enter_functions(lua, Table::internal, kCudaKernelInternal);
}

}  // namespace lumat::binding
