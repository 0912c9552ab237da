--- lumat: a matrix for LuaJIT that runs on the CPU or a GPU.
local core = require "lumat.native"
local element_access = require "lumat.element_access"

--- Every collection walks all loaded code, and lumat collects often, so parts that a script may
--- never use are loaded at their first call.
---@param module string
---@param field? string
---@return function
local function on_demand(module, field)
  local loaded
  return function(...)
    loaded = loaded or require(module)
    return (field and loaded[field] or loaded)(...)
  end
end

local concat_matrices = core.module.concat_rows

---@param list lumat.Matrix[]|lumat.Quantized[]
---@return lumat.Matrix|lumat.Quantized
function core.module.concat_rows(list, ...)
  local quantized = type(list) == "table" and package.loaded["lumat.quantized"]
  if quantized and quantized.KIND.accepts(list[1]) and select("#", ...) == 0 then
    return quantized.concat_rows(list)
  end
  return concat_matrices(list, ...)
end

core.matrix_metatable.__index = element_access.index
core.matrix_metatable.__newindex = element_access.refuse_assignment
core.matrix_methods.keep = on_demand("lumat.scope", "keep")
core.module.scope = on_demand("lumat.scope", "run")
core.matrix_methods.data = on_demand("lumat.foreign_memory", "data")
core.module.wrap = on_demand("lumat.foreign_memory", "wrap")
core.module.autocast = on_demand("lumat.autocast", "run")
core.module.grad = on_demand("lumat.grad")
core.module.with_gradient = on_demand("lumat.grad.with_gradient")
core.module.cause = on_demand("lumat.causes", "of")
core.module.recompute = on_demand("lumat.grad.recompute")
core.module.each = on_demand("lumat.each")
core.module.info = on_demand("lumat.info")
core.module.quantize = on_demand("lumat.quantized", "new")
core.module.kernel = on_demand("lumat.kernel")
core.module.cuda_kernel = on_demand("lumat.kernel.raw")
setmetatable(core.module, {
  __index = function(_, name)
    return name == "fn" and require "lumat.kernel.fn" or nil
  end,
})

---@type lumat
local lumat = core.module
return lumat
