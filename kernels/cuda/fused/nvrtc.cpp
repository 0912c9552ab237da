#include "kernels/cuda/fused/nvrtc.h"

#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>

#include "kernels/cuda/runtime/cache.h"
#include "kernels/error.h"

namespace lumat::cuda {
namespace {

void check(nvrtcResult status) {
  if (status != NVRTC_SUCCESS) fail("NVRTC failed: ", nvrtcGetErrorString(status));
}

// NVRTC opens this library by its bare name, which lumat's own search path does not help it find.
// Once loaded from beside NVRTC, it answers to that name. If it is not there, NVRTC searches.
void load_builtins() {
  int major = 0;
  int minor = 0;
  check(nvrtcVersion(&major, &minor));
  Dl_info nvrtc{};
  dladdr(reinterpret_cast<void*>(nvrtcVersion), &nvrtc);
  const std::string name = join("libnvrtc-builtins.so.", major, ".", minor);
  dlopen(std::filesystem::path(nvrtc.dli_fname).replace_filename(name).c_str(), RTLD_LAZY);
}

int newest_known_up_to(int architecture) {
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()));
  const auto beyond = std::upper_bound(known.begin(), known.end(), architecture);
  if (beyond == known.begin()) fail("this NVRTC no longer compiles for sm_", architecture);
  return *(beyond - 1);
}

struct Destroy {
  void operator()(nvrtcProgram program) const { nvrtcDestroyProgram(&program); }
};
using Program = std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, Destroy>;

Program create_program(const Compilation& compilation) {
  std::vector<const char*> texts;
  std::vector<const char*> names;
  for (const Header& header : compilation.headers) {
    texts.push_back(header.text);
    names.push_back(header.name);
  }
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, compilation.source.c_str(), "kernel.cu",
                           static_cast<int>(texts.size()), texts.data(), names.data()));
  return Program(program);
}

// NVRTC hands over each of its results through two calls.
std::string fetch(const Program& program, nvrtcResult (*size_of)(nvrtcProgram, std::size_t*),
                  nvrtcResult (*copy)(nvrtcProgram, char*)) {
  std::size_t size = 0;
  check(size_of(program.get(), &size));
  std::string bytes(size, '\0');
  check(copy(program.get(), bytes.data()));
  return bytes;
}

Binary compile_anew(const Compilation& compilation, int architecture) {
  load_builtins();
  const Program program = create_program(compilation);
  for (const std::string& name : compilation.names) {
    check(nvrtcAddNameExpression(program.get(), name.c_str()));
  }
  const int known = newest_known_up_to(architecture);
  const std::string target = join("-arch=", known == architecture ? "sm_" : "compute_", known);
  std::vector<const char*> options{"-std=c++20", target.c_str()};
  for (const std::string& option : compilation.options) options.push_back(option.c_str());

  const nvrtcResult status =
      nvrtcCompileProgram(program.get(), static_cast<int>(options.size()), options.data());
  if (status != NVRTC_SUCCESS) {
    std::string log = fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog);
    log.erase(log.find_last_not_of(std::string_view("\n\0", 2)) + 1);
    fail("the source does not compile:\n", log.empty() ? nvrtcGetErrorString(status) : log);
  }
  Binary binary{known == architecture ? fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN)
                                      : fetch(program, nvrtcGetPTXSize, nvrtcGetPTX),
                {}};
  for (const std::string& name : compilation.names) {
    const char* symbol = nullptr;
    check(nvrtcGetLoweredName(program.get(), name.c_str(), &symbol));
    binary.symbols.emplace_back(symbol);
  }
  return binary;
}

void write_file(const std::filesystem::path& path, std::string_view content) {
  std::filesystem::create_directories(path.parent_path());
  if (!(std::ofstream(path, std::ios::binary) << content << std::flush)) {
    fail("cannot write ", path.string(), ", as LUMAT_KEEP_KERNELS asks");
  }
}

// The source's first lines give the options and the kernels' names, so that it can be compiled
// again.
void keep(const std::filesystem::path& folder, const Compilation& compilation,
          const Binary& binary) {
  for (const Header& header : compilation.headers) {
    write_file(folder / "include" / header.name, header.text);
  }
  std::string text;
  for (const std::string& option : compilation.options) text += join("// option: ", option, "\n");
  for (const std::string& name : compilation.names) text += join("// kernel: ", name, "\n");
  text += compilation.source;
  const std::size_t number = std::hash<std::string>()(text);
  write_file(folder / join(number, ".cu"), text);
  write_file(folder / join(number, ".bin"), binary.image);
}

}  // namespace

std::string Compilation::key() const {
  std::string text = join(names.size(), " ", options.size(), " ");
  for (const auto* list : {&names, &options}) {
    for (const std::string& entry : *list) text.append(entry).push_back('\0');
  }
  return text += source;
}

const Binary& compile(const Compilation& compilation, int architecture) {
  static auto& binaries = *new Cache<Binary>;
  return binaries.find_or_make(join(architecture, " ", compilation.key()), [&] {
    Binary binary = compile_anew(compilation, architecture);
    if (const char* folder = std::getenv("LUMAT_KEEP_KERNELS")) keep(folder, compilation, binary);
    return binary;
  });
}

}  // namespace lumat::cuda
