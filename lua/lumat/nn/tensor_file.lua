--- The safetensors files of layers and optimizers, whose metadata name their kind and version.
local check = require "lumat.check"
local lumat = require "lumat"

local tensor_file = {}

local VERSION = "1"

---@param path string
---@param kind string
---@param matrices table<string, lumat.Matrix>
---@param extras { metadata: table<string, string>?, shapes: table<string, integer[]>? }
function tensor_file.save(path, kind, matrices, extras)
  local metadata = extras.metadata or {}
  metadata.lumat, metadata.version = kind, VERSION
  local opts = { format = "safetensors", metadata = metadata, shapes = extras.shapes }
  check.relay(pcall(lumat.save, path, matrices, opts))
end

--- A file from another program has no kind, and passes.
---@param call string
---@param path string
---@param kind string
---@return table<string, lumat.Matrix> matrices on the CPU
---@return table<string, string> metadata
function tensor_file.load(call, path, kind)
  local opts = { format = "safetensors", device = "cpu" }
  local matrices, _, metadata = check.relay(pcall(lumat.load, path, opts))
  if metadata.lumat and metadata.lumat ~= kind then
    check.fail(call, "%s is a file of the kind %q, not %q", path, metadata.lumat, kind)
  elseif metadata.lumat and metadata.version ~= VERSION then
    local version = check.describe(metadata.version)
    check.fail(call, "%s has the version %s, and this lumat reads only %s", path, version, VERSION)
  end
  return matrices, metadata
end

--- Fails with every missing, surplus or misshapen entry of `found`.
---@param call string
---@param origin string
---@param found table
---@param wanted table<string, lumat.Matrix> matrices of the right shapes
---@param may_lack? table<string, boolean>
function tensor_file.check_entries(call, origin, found, wanted, may_lack)
  local problems = {}
  local function note(format, ...)
    problems[#problems + 1] = format:format(...)
  end
  for name, matrix in pairs(wanted) do
    local entry, shape = found[name], check.shape(matrix)
    if entry == nil and not (may_lack and may_lack[name]) then
      note("%q is missing", name)
    elseif entry ~= nil and check.describe(entry) ~= check.describe(matrix) then
      note("%q is %s, but must be %s", name, check.describe(entry), shape)
    end
  end
  for name in pairs(found) do
    if not wanted[name] then
      note("%s is surplus", check.describe(name))
    end
  end
  if #problems > 0 then
    table.sort(problems)
    check.fail(call, "%s does not fit: %s", origin, table.concat(problems, "; "))
  end
end

return tensor_file
