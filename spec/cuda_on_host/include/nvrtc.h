// Stands in for the part of NVRTC that lumat uses.
#pragma once

#include <cstddef>

// NOLINTBEGIN(readability-identifier-naming): NVRTC's own names
enum nvrtcResult { NVRTC_SUCCESS, NVRTC_ERROR_INVALID_INPUT, NVRTC_ERROR_COMPILATION };
using nvrtcProgram = struct HostProgram*;

const char* nvrtcGetErrorString(nvrtcResult status);
nvrtcResult nvrtcVersion(int* major, int* minor);
nvrtcResult nvrtcGetNumSupportedArchs(int* count);
nvrtcResult nvrtcGetSupportedArchs(int* architectures);
nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name,
                               int header_count, const char* const* headers,
                               const char* const* header_names);
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program);
nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char* expression);
nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char* const* options);
nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char* expression, const char** symbol);
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, std::size_t* size);
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log);
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* size);
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* image);
inline constexpr auto nvrtcGetPTXSize = nvrtcGetCUBINSize;
inline constexpr auto nvrtcGetPTX = nvrtcGetCUBIN;
// NOLINTEND(readability-identifier-naming)
