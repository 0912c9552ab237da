---@meta
-- luacheck: no max comment line length
--- The constructors and the runtime. The files of this folder are for lua-language-server, and
--- nothing requires them.

---@alias lumat.DType "float"|"double"|"int"|"half"|"bfloat16"
---@alias lumat.CompactFormat "half"|"bfloat16"|"q8"
---@alias lumat.Device "cpu"|"cuda"|"auto"|string
---@alias lumat.Pointer ffi.cdata*|lightuserdata
---@alias lumat.Matrices table<any, lumat.Matrix>

---@class lumat.Placement
---@field dtype? lumat.DType
---@field device? lumat.Device

---@class lumat.WrapOptions: lumat.Placement
---@field stride? integer
---@field owner? any

---@class lumat.MemoryUse
---@field in_use integer
---@field cached integer
---@field peak integer

---@alias lumat.Sized fun(nrow: integer, ncol: integer, opts?: lumat.Placement): lumat.Matrix

---@class lumat
---@field _VERSION string
---@field matrix fun(rows: number[][]|number[], opts?: lumat.Placement): lumat.Matrix
---@field empty lumat.Sized
---@field zeros lumat.Sized
---@field ones lumat.Sized
---@field rand lumat.Sized
---@field randn lumat.Sized
---@field full fun(nrow: integer, ncol: integer, value: number, opts?: lumat.Placement): lumat.Matrix
---@field eye fun(n: integer, opts?: lumat.Placement): lumat.Matrix
---@field arange fun(first: number, last: number, opts?: lumat.Placement): lumat.Matrix
---@field randperm fun(n: integer, opts?: lumat.Placement): lumat.Matrix
---@field onehot fun(idx: lumat.Indices, n: integer, opts?: lumat.Placement): lumat.Matrix
---@field concat_rows fun(list: lumat.Matrix[]): lumat.Matrix
---@field concat_cols fun(list: lumat.Matrix[]): lumat.Matrix
---@field wrap fun(ptr: lumat.Pointer, nrow: integer, ncol: integer, opts?: lumat.WrapOptions): lumat.Matrix
---@field quantize fun(weight: lumat.Matrix): lumat.Quantized
---@field grad fun(f: function, params: lumat.Matrices): (loss: lumat.Matrix, grads: lumat.Matrices, ...: any)
---@field with_gradient fun(forward: function, backward: fun(grad: lumat.Matrix, output: lumat.Matrix, ...: any): ...: lumat.Matrix?): function
---@field is_matrix fun(value: any): boolean
---@field stats fun(ncol: integer): lumat.Stats
---@field devices fun(): string[]
---@field set_default fun(opts: lumat.Placement)
---@field seed fun(seed: integer)
---@field set_threads fun(n: integer)
---@field threads fun(): integer
---@field simd fun(): string, ...: string
---@field info fun(): string
---@field set_tf32 fun(allowed: boolean)
---@field sync fun()
---@field memory fun(device?: lumat.Device): lumat.MemoryUse
---@field empty_cache fun()
---@field scope fun(f: function|table, ...: any): ...: any
---@field set_garbage_limit fun(bytes: integer)
