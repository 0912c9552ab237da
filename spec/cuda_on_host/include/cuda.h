// Stands in for the part of the driver's interface that lumat uses.
#pragma once

// NOLINTBEGIN(readability-identifier-naming): CUDA's own names
using CUresult = int;
inline constexpr CUresult CUDA_SUCCESS = 0;
inline constexpr CUresult CUDA_ERROR_OUT_OF_MEMORY = 2;
using CUmodule = struct CUmod_st*;
using CUfunction = struct CUfunc_st*;
enum CUfunction_attribute {
  CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
  CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
};

CUresult cuGetErrorString(CUresult status, const char** text);
CUresult cuModuleLoadData(CUmodule* loaded, const void* image);
CUresult cuModuleGetFunction(CUfunction* function, CUmodule loaded, const char* symbol);
CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function);
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value);
CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        void* stream, void** arguments, void** extra);
// NOLINTEND(readability-identifier-naming)
