--- The matrix classes and parameter files of the nerv speech toolkit. Indices count from 0.
local check = require "lumat.nerv.check"
local chunk_file = require "lumat.nerv.chunk_file"
local classes = require "lumat.nerv.classes"
local lumat = require "lumat"
local object = require "lumat.nerv.object"

-- Only a name until the first Cu matrix is made, so that requiring this module opens no GPU.
local cu_device = (os.getenv("LUMAT_DEVICE") or ""):match(".+") or "auto"

---@class nerv
local nerv = {}

nerv.Matrix = classes.Matrix
nerv.MMatrix = classes.define_base("MMatrix")
nerv.CuMatrix = classes.define_base("CuMatrix")

---@param name string
---@param dtype lumat.DType
---@return nerv.Class
local function host_class(name, dtype)
  return classes.define(name, nerv.MMatrix, { dtype = dtype, device = "cpu" })
end

---@param name string
---@param host nerv.Class
---@return nerv.Class
local function cu_class(name, host)
  local placement = { dtype = host.placement.dtype, device = cu_device }
  return classes.define(name, nerv.CuMatrix, placement, host)
end

nerv.MMatrixFloat = host_class("MMatrixFloat", "float")
nerv.MMatrixDouble = host_class("MMatrixDouble", "double")
nerv.MMatrixInt = host_class("MMatrixInt", "int")
nerv.MMatrixInt.fmt = "%d "
nerv.CuMatrixFloat = cu_class("CuMatrixFloat", nerv.MMatrixFloat)
nerv.CuMatrixDouble = cu_class("CuMatrixDouble", nerv.MMatrixDouble)

nerv.ChunkFile = chunk_file.define_class(nerv)

--- Chooses where the Cu classes put the matrices that they construct from now on.
---@type fun(name: lumat.Device)
nerv.set_device = check.named("nerv.set_device", function(name)
  local device = lumat.empty(0, 0, { device = name or false }):device()
  nerv.CuMatrixFloat.placement.device = device
  nerv.CuMatrixDouble.placement.device = device
end)

--- Chooses whether m[j] is an element of every matrix that has one row, as in early nerv.
---@type fun(is_on: boolean)
nerv.set_early_indexing = check.named("nerv.set_early_indexing", function(is_on)
  if type(is_on) ~= "boolean" then
    check.fail("the setting must be true or false, got %s", check.describe(is_on))
  end
  object.has_early_indexing = is_on
end)

return nerv
