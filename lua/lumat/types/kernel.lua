---@meta
-- luacheck: no max comment line length
--- Kernels written in Lua or in CUDA C++.

---@class lumat.CudaKernelOptions
---@field flags? string[] for NVRTC

---@class lumat
---@field kernel fun(f: (fun(...: lumat.Traced): lumat.Element), count?: integer): lumat.Kernel
---@field fn lumat.Fn
---@field cuda_kernel fun(source: string, name: string, opts?: lumat.CudaKernelOptions): lumat.CudaKernel

--- A matrix, or a traced value within another kernel's function.
---@class lumat.KernelResult: lumat.Matrix, lumat.Traced
---@operator add(lumat.Input|lumat.Traced): lumat.KernelResult
---@operator sub(lumat.Input|lumat.Traced): lumat.KernelResult
---@operator mul(lumat.Input|lumat.Traced): lumat.KernelResult
---@operator div(lumat.Input|lumat.Traced): lumat.KernelResult
---@operator pow(lumat.Input|lumat.Traced): lumat.KernelResult
---@operator unm: lumat.KernelResult
