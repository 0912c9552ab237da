--- A layer's parameters and buffers as a file, laid out as PyTorch's state_dict. Quantized
--- weights are floats in safetensors. GGUF holds them as the layer does, and so never transposed.
local TableSource = require "lumat.nn.checkpoint.table_source"
local check = require "lumat.check"
local dtypes = require "lumat.dtypes"
local interleaving = require "lumat.nn.checkpoint.interleaving"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local saved_stats = require "lumat.nn.checkpoint.saved_stats"
local tensor_file = require "lumat.nn.checkpoint.tensor_file"
local ties = require "lumat.nn.ties"
local validate = require "lumat.nn.checkpoint.validate"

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
  local is_compact = dtypes.kind(dtype) == "compact"
  return lumat.scope(function()
    return (is_compact and matrix:to { dtype = "float" } or matrix):trans():to { dtype = dtype }
  end)
end

---@param source lumat.File|nn.TableSource
---@param name string
---@return boolean
function checkpoint.has_quantized(source, name)
  return source:dtype(name):find("^i?q%d") ~= nil
end

--- A tensor of the source, turned as the layer holds it, on the CPU.
---@param source lumat.File|nn.TableSource
---@param name string
---@param role nn.Role
---@param dtype? lumat.DType none for a quantized weight as it is
---@param map? boolean
---@return any weight
function checkpoint.read(source, name, role, dtype, map)
  return lumat.scope(function()
    local stored = source:read(name, { dtype = dtype, device = "cpu", map = map or false })
    local is_turned = role.is_transposed and not checkpoint.has_quantized(source, name)
    return is_turned and transposed(stored) or stored
  end)
end

--- Those of the layer's entries as a file of that format holds them.
---@param layer nn.Class
---@param entries nn.Entry[]
---@param format "gguf"|"safetensors"
---@return lumat.Tensors tensors, table<string, integer[]> shapes
function checkpoint.tensors(layer, entries, format)
  local tensors, shapes = {}, {}
  local head_sizes = interleaving.head_sizes(layer, true)
  for _, entry in ipairs(entries) do
    local weight = interleaving.in_halves(entry.matrix, head_sizes[entry.matrix])
    if format == "gguf" and type(weight) == "table" then
      tensors[entry.name] = weight
    else
      local matrix = members.as_matrix(weight)
      tensors[entry.name] = entry.role.is_transposed and transposed(matrix) or matrix
      shapes[entry.name] = entry.role.shape
    end
  end
  return tensors, shapes
end

--- The class's `checkpoint_format`, if it has one, becomes the metadata `format`.
---@param layer nn.Class
---@param path string
function checkpoint.save(layer, path, ...)
  check.no_more(layer.class_name .. ":save", ...)
  local format = tensor_file.names_gguf(path) and "gguf" or "safetensors"
  local tensors, shapes = checkpoint.tensors(layer, members.entries(layer), format)
  local metadata = saved_stats.of(layer)
  metadata.format = layer.checkpoint_format
  tensor_file.save(path, KIND, tensors, { format = format, shapes = shapes, metadata = metadata })
end

--- A matrix of the layer, with the one or more of its names that the source has.
---@alias nn.Target { matrix: lumat.Matrix, role: nn.Role, names: string[], head_size: integer? }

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
local function read_values(source, target, name)
  local dtype = type(target.matrix) == "table" and "float" or target.matrix:dtype()
  return interleaving.interleaved(
    checkpoint.read(source, name, target.role, dtype),
    target.head_size
  )
end

--- What the target is to hold. A quantized weight is not rounded again, whatever its format.
---@param call string
---@param source lumat.File|nn.TableSource
---@param target nn.Target
---@return any weight
local function read(call, source, target)
  local name, format = target.names[1], target.matrix:dtype()
  if type(target.matrix) ~= "table" then
    return read_values(source, target, name)
  elseif checkpoint.has_quantized(source, name) then
    return interleaving.interleaved(checkpoint.read(source, name, target.role), target.head_size)
  elseif not dtypes.traits[format].is_writable then
    local problem = "%q is in %s, which lumat reads but does not make; "
      .. 'load a .gguf checkpoint, or first call compact("q8")'
    check.fail(call, problem, name, format)
  end
  return lumat.quantize(read_values(source, target, name), format --[[@as "q8"|"q4"]])
end

--- Checks that the target's values can be read, and that tied names agree.
---@param call string
---@param origin string
---@param source lumat.File|nn.TableSource
---@param target nn.Target
---@return lumat.Weight? replacement if its format is to change
local function verify(call, origin, source, target)
  local names = target.names
  local first = names[2] and read_values(source, target, names[1])
  for k = 2, #names do
    local other = read_values(source, target, names[k])
    if not ties.are_equal(first, other) then
      local format = "%s has different values for %q and %q, which are one tied matrix in the layer"
      check.fail(call, format, origin, names[1], names[k])
    end
    other:free()
  end
  local weight = read(call, source, target)
  if weight:dtype() ~= target.matrix:dtype() then
    return weight:to { device = target.matrix:device() }
  end
end

---@param source lumat.File|nn.TableSource
---@param entries nn.Entry[]
---@return table<string, integer[]> shapes that the source must have, by name
local function wanted_shapes(source, entries)
  local wanted, is_present = {}, {}
  for _, name in ipairs(source:names()) do
    is_present[name] = true
  end
  for _, entry in ipairs(entries) do
    local is_as_held = entry.role.is_transposed
      and is_present[entry.name]
      and checkpoint.has_quantized(source, entry.name)
    wanted[entry.name] = is_as_held and { entry.matrix:shape() } or entry.role.shape
  end
  return wanted
end

--- Verifies every value before it changes the layer. Each is read twice, since keeping them all
--- would double the model's memory.
---@param call string
---@param origin string
---@param source lumat.File|nn.TableSource
---@param layer nn.Class
---@param is_strict boolean
---@return nn.Mismatches
local function load_entries(call, origin, source, layer, is_strict)
  local entries = members.entries(layer)
  local mismatches = validate.compare(source, wanted_shapes(source, entries))
  local targets
  targets, mismatches.missing = find_targets(entries, mismatches.missing)
  local refused = is_strict and mismatches
    or { missing = {}, surplus = {}, misshapen = mismatches.misshapen }
  validate.require_match(
    call,
    origin,
    refused,
    #mismatches.misshapen == 0 and LENIENT_ADVICE or nil
  )

  local replacements, head_sizes = {}, interleaving.head_sizes(layer, true)
  for _, target in ipairs(targets) do
    target.head_size = head_sizes[target.matrix]
    replacements[target.matrix] = lumat.scope(verify, call, origin, source, target)
  end
  for _, target in ipairs(targets) do
    lumat.scope(function()
      if not replacements[target.matrix] then
        members.storage_of(target.matrix):copy(members.storage_of(read(call, source, target)))
      end
    end)
  end
  members.replace(layer, replacements)
  return mismatches
end

--- Copies into the layer's own matrices, or fails and changes nothing. Only a quantized weight that
--- gets another format is replaced.
---@param layer nn.Class
---@param source string|lumat.Tensors
---@param ... { strict: boolean? }? the options
---@return nn.Class layer
---@return string[]? missing with strict = false
---@return string[]? surplus likewise
function checkpoint.load(layer, source, ...)
  local call = layer.class_name .. ":load"
  check.argument(call, "the source", source, SOURCE)
  local is_strict = check.options(call, { strict = { check.BOOLEAN, true } }, ...).strict
  local mismatches
  if type(source) == "string" then
    tensor_file.with_open(call, source, KIND, function(file)
      local replace_stats = saved_stats.prepare(call, source, file:metadata(), layer)
      mismatches = load_entries(call, source, file, layer, is_strict)
      replace_stats()
    end)
  else
    local values = TableSource.new(source, members.entries(layer))
    mismatches = check.relay(pcall(load_entries, call, "the table", values, layer, is_strict))
  end
  if is_strict then
    return layer
  end
  return layer, mismatches.missing, mismatches.surplus
end

return checkpoint
