// NVRTC's calls. The host compiler makes a library of the source, which is loaded at once.
#include <compiled_on_host.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

namespace fs = std::filesystem;

struct HostProgram {
  std::string source;
  std::map<std::string, std::string> headers;
  std::vector<std::string> expressions;
  std::string log;
  const cuda_on_host::Entry* entries = nullptr;
};

namespace {

constexpr int kArchitecture = 75;  // that of the older card

void write_file(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  std::ofstream(path) << text;
}

std::string read_file(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// The host's standard library is used, since only quoted includes look in the folder.
void write_sources(const fs::path& folder, const HostProgram& program,
                   std::span<const char* const> options) {
  for (const auto& [name, text] : program.headers) write_file(folder / name, text);
  std::string source;
  for (const std::string_view option : options) {
    if (!option.starts_with("-D")) continue;
    std::string definition(option.substr(2));
    std::replace(definition.begin(), definition.begin() + (definition.find('=') + 1), '=', ' ');
    source += "#define " + definition + "\n";
  }
  source += "#line 1 \"kernel.cu\"\n" + program.source;
  source += "\nextern \"C\" { cuda_on_host::Entry kernel_entries[] = {";
  for (const std::string& name : program.expressions) {
    source.append("cuda_on_host::entry_of<").append(name).append(">(").append(name).append("), ");
  }
  write_file(folder / "kernel.cu", source + "{}}; }\n");
}

// Compiled kernels find threadIdx and the like in the library that this file is part of.
void* open_beside_this_library(const fs::path& path) {
  Dl_info this_library{};
  dladdr(&threadIdx, &this_library);
  dlopen(this_library.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
}

}  // namespace

const char* nvrtcGetErrorString(nvrtcResult status) {
  constexpr const char* kTexts[] = {"NVRTC_SUCCESS", "NVRTC_ERROR_INVALID_INPUT",
                                    "NVRTC_ERROR_COMPILATION"};
  return kTexts[status];
}

nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = CUDART_VERSION / 1000;
  *minor = 0;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetNumSupportedArchs(int* count) {
  *count = 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int* architectures) {
  *architectures = kArchitecture;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char*,
                               int header_count, const char* const* headers,
                               const char* const* header_names) {
  *program = new HostProgram{source};
  for (int k = 0; k < header_count; ++k) (*program)->headers[header_names[k]] = headers[k];
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete std::exchange(*program, nullptr);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char* expression) {
  program->expressions.emplace_back(expression);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count,
                                const char* const* options) {
  std::string folder = fs::temp_directory_path() / "lumat-kernel-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return NVRTC_ERROR_COMPILATION;
  write_sources(folder, *program, std::span(options, option_count));
  const std::string command = "env -u LD_PRELOAD sh '" LUMAT_COMPILE_SCRIPT "' '" + folder + "'";
  const bool compiled = std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor)
  void* library = compiled ? open_beside_this_library(folder + "/kernel.so") : nullptr;
  program->log = compiled && library == nullptr ? dlerror() : read_file(folder + "/log");
  fs::remove_all(folder);
  if (library == nullptr) return NVRTC_ERROR_COMPILATION;
  program->entries = static_cast<const cuda_on_host::Entry*>(dlsym(library, "kernel_entries"));
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char* expression, const char** symbol) {
  const auto& known = program->expressions;
  const auto position = std::find(known.begin(), known.end(), expression) - known.begin();
  Dl_info found{};
  dladdr(program->entries[position].kernel, &found);
  *symbol = found.dli_sname;
  return *symbol != nullptr ? NVRTC_SUCCESS : NVRTC_ERROR_INVALID_INPUT;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, std::size_t* size) {
  *size = program->log.size() + 1;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) {
  std::memcpy(log, program->log.c_str(), program->log.size() + 1);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram, std::size_t* size) {
  *size = sizeof(void*);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* image) {
  std::memcpy(image, &program->entries, sizeof(void*));
  return NVRTC_SUCCESS;
}
