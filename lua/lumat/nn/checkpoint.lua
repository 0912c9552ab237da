--- A layer's parameters and buffers as a file, laid out as PyTorch's state_dict.
local TableSource = require "lumat.nn.table_source"
local check = require "lumat.check"
local fit = require "lumat.nn.fit"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local saved_stats = require "lumat.nn.saved_stats"
local tensor_file = require "lumat.nn.tensor_file"
local ties = require "lumat.nn.ties"

local checkpoint = {}

local KIND = "checkpoint"
local LENIENT_ADVICE = "with { strict = false }, the rest is loaded"

local SOURCE = check.kind("a path or a table from name to matrix", function(source)
  return type(source) == "string" or type(source) == "table"
end)

--- A compact matrix is transposed as float, which holds it exactly.
---@param matrix lumat.Matrix
---@return lumat.Matrix
local function transposed(matrix)
  local dtype = matrix:dtype()
  local is_compact = dtype == "half" or dtype == "bfloat16"
  return lumat.scope(function()
    return (is_compact and matrix:to { dtype = "float" } or matrix):trans():to { dtype = dtype }
  end)
end

--- A tensor of the source, turned as the layer holds it, on the CPU.
---@param source lumat.File|nn.TableSource
---@param name string
---@param role nn.Role
---@param dtype lumat.DType
---@return lumat.Matrix
function checkpoint.read(source, name, role, dtype)
  return lumat.scope(function()
    local stored = source:read(name, { dtype = dtype, device = "cpu" })
    return role.is_transposed and transposed(stored) or stored
  end)
end

--- The class's `checkpoint_format`, if it has one, becomes the metadata `format`.
---@param layer nn.Class
---@param path string
function checkpoint.save(layer, path, ...)
  check.no_more(layer.class_name .. ":save", ...)
  local matrices, shapes = {}, {}
  for _, entry in ipairs(members.entries(layer)) do
    local matrix = members.as_matrix(entry.matrix)
    matrices[entry.name] = entry.role.is_transposed and transposed(matrix) or matrix
    shapes[entry.name] = entry.role.shape
  end
  local metadata = saved_stats.of(layer)
  metadata.format = layer.checkpoint_format
  tensor_file.save(path, KIND, matrices, { shapes = shapes, metadata = metadata })
end

--- A matrix of the layer, with the one or more of its names that the source has.
---@alias nn.Target { matrix: lumat.Matrix, role: nn.Role, names: string[] }

---@param entries nn.Entry[]
---@param absent string[] the names that the source lacks
---@return nn.Target[] targets
---@return string[] missing those of `absent` that are neither optional nor tied to another name
local function find_targets(entries, absent)
  local targets, missing, is_absent = {}, {}, {}
  for _, name in ipairs(absent) do
    is_absent[name] = true
  end
  for _, group in ipairs(ties.groups(entries)) do
    local names = {}
    for _, entry in ipairs(group) do
      names[#names + 1] = not is_absent[entry.name] and entry.name or nil
    end
    targets[#targets + 1] = names[1]
      and { matrix = group[1].matrix, role = group[1].role, names = names }
    for _, entry in ipairs(group) do
      missing[#missing + 1] = not names[1] and not entry.role.is_optional and entry.name or nil
    end
  end
  table.sort(missing)
  return targets, missing
end

---@param source lumat.File|nn.TableSource
---@param target nn.Target
---@param name string
---@return lumat.Matrix
local function read(source, target, name)
  local dtype = type(target.matrix) == "table" and "float" or target.matrix:dtype()
  return checkpoint.read(source, name, target.role, dtype)
end

--- Reads the target's values only to see that they can be read, and that tied names agree.
---@param call string
---@param origin string
---@param source lumat.File|nn.TableSource
---@param target nn.Target
local function verify(call, origin, source, target)
  local names = target.names
  local first = read(source, target, names[1])
  for k = 2, #names do
    local other = read(source, target, names[k])
    if not ties.are_equal(first, other) then
      local format = "%s has different values for %q and %q, which are one tied matrix in the layer"
      check.fail(call, format, origin, names[1], names[k])
    end
    other:free()
  end
  first:free()
end

--- Verifies every value before it changes the layer. Each is read twice, since keeping them all
--- would double the model's memory.
---@param call string
---@param origin string
---@param source lumat.File|nn.TableSource
---@param entries nn.Entry[]
---@param is_strict boolean
---@return nn.Misfits
local function load_entries(call, origin, source, entries, is_strict)
  local wanted = {}
  for _, entry in ipairs(entries) do
    wanted[entry.name] = entry.role.shape
  end
  local misfits = fit.compare(source, wanted)
  local targets
  targets, misfits.missing = find_targets(entries, misfits.missing)
  local refused = is_strict and misfits
    or { missing = {}, surplus = {}, misshapen = misfits.misshapen }
  fit.require(call, origin, refused, #misfits.misshapen == 0 and LENIENT_ADVICE or nil)

  for _, target in ipairs(targets) do
    verify(call, origin, source, target)
  end
  for _, target in ipairs(targets) do
    local value = read(source, target, target.names[1])
    if type(target.matrix) == "table" then
      local weight = lumat.quantize(value, target.matrix:dtype())
      members.storage_of(target.matrix):copy(members.storage_of(weight))
    else
      target.matrix:copy(value)
    end
    value:free()
  end
  return misfits
end

--- Copies into the layer's own matrices, or fails and changes nothing.
---@param layer nn.Class
---@param source string|table<string, lumat.Matrix>
---@param ... { strict: boolean? }? the options
---@return nn.Class layer
---@return string[]? missing with strict = false
---@return string[]? surplus likewise
function checkpoint.load(layer, source, ...)
  local call = layer.class_name .. ":load"
  check.argument(call, "the source", source, SOURCE)
  local is_strict = check.options(call, { strict = { check.BOOLEAN, true } }, ...).strict
  local entries, misfits = members.entries(layer), nil
  if type(source) == "string" then
    tensor_file.with_open(call, source, KIND, function(file)
      local replace_stats = saved_stats.prepare(call, source, file:metadata(), layer)
      misfits = load_entries(call, source, file, entries, is_strict)
      replace_stats()
    end)
  else
    local values = TableSource.new(source, entries)
    misfits = check.relay(pcall(load_entries, call, "the table", values, entries, is_strict))
  end
  if is_strict then
    return layer
  end
  return layer, misfits.missing, misfits.surplus
end

return checkpoint
