--- nn.lora and layer:merge_adapter: puts adapters around Linear layers, and takes them away again.
local Layer = require "lumat.nn.layer"
local Linear = require "lumat.nn.layers.linear"
local LoraLinear = require "lumat.nn.layers.lora_linear"
local check = require "lumat.check"
local lumat = require "lumat"
local members = require "lumat.nn.members"

local lora = {}

local CALL = "nn.lora"

local OPTIONS = {
  rank = { check.SIZE, 8 },
  alpha = { check.POSITIVE, 16 },
  dropout = { check.FRACTION, 0 },
  use_rslora = { check.BOOLEAN, false },
  targets = { check.list('a list of names such as { "q_proj" }', check.STRING.accepts) },
}

local USUAL_ROLES = { "query", "value", "query_key_value" }

--- A layer, with the field that holds it.
---@alias nn.Place { name: string, layer: nn.Class, holder: table, key: any }

---@param root nn.Class
---@param class nn.Class
---@return nn.Place[] places of the layers that compute as that class does
local function places_of(root, class)
  local places = {}
  members.walk(root, function(name, value, holder, key)
    if Layer.KIND.accepts(value) and value.forward == class.forward then
      places[#places + 1] = { name = name, layer = value, holder = holder, key = key }
    end
  end)
  return places
end

---@param root nn.Class
---@return nn.Place[]
function lora.adapters(root)
  return places_of(root, LoraLinear)
end

--- What was added to a pretrained model, such as a new classifier, has yet to be trained whole.
---@param root nn.Class
---@return table<any, boolean> matrices
local function additions(root)
  local added, is_pretrained = {}, false
  for _, entry in ipairs(members.entries(root)) do
    added[entry.matrix] = not entry.role.is_pretrained
    is_pretrained = is_pretrained or entry.role.is_pretrained == true
  end
  return is_pretrained and added or {}
end

--- The layers that can get an adapter.
---@param root nn.Class
---@return nn.Place[]
function lora.candidates(root)
  local is_added, places = additions(root), {}
  for _, place in ipairs(places_of(root, Linear)) do
    places[#places + 1] = not is_added[place.layer.weight] and place or nil
  end
  return places
end

--- As in PEFT, the layers that make the queries and values of a pretrained model's attention.
---@param root nn.Class
---@return nn.Place[]
local function usual_targets(root)
  local is_usual, places = {}, {}
  members.walk(root, function(_, block)
    for _, role in ipairs(Layer.KIND.accepts(block) and block.DESCRIPTION and USUAL_ROLES or {}) do
      local part = block:find(role)
      is_usual[part and members.unwrapped(part) or false] = true
    end
  end)
  for _, place in ipairs(lora.candidates(root)) do
    places[#places + 1] = is_usual[place.layer] and place or nil
  end
  return places
end

---@param root nn.Class
---@param targets string[] each is a layer's whole name, or its last parts
---@return nn.Place[]
local function named_targets(root, targets)
  local places, is_found, endings = {}, {}, {}
  for _, place in ipairs(lora.candidates(root)) do
    local is_target = false
    for _, target in ipairs(targets) do
      if ("." .. place.name):sub(-#target - 1) == "." .. target then
        is_target, is_found[target] = true, true
      end
    end
    places[#places + 1], endings[place.name:match("[^.]*$")] = is_target and place or nil, true
  end
  for _, target in ipairs(targets) do
    if not is_found[target] then
      local format = "there is no Linear named %s to adapt; the names end in %s"
      local names = table.concat(check.sorted_keys(endings), ", ")
      check.fail(CALL, format, check.describe(target), names == "" and "nothing" or names)
    end
  end
  return places
end

--- Gives those layers adapters, and freezes what the root had before.
---@param root nn.Class
---@param places nn.Place[]
---@param opts nn.LoraOptions with its defaults filled in
function lora.attach(root, places, opts)
  local adapter_of, is_added = {}, additions(root)
  for _, place in ipairs(places) do
    adapter_of[place.layer] = adapter_of[place.layer] or lumat.scope(LoraLinear, place.layer, opts)
  end
  for _, entry in ipairs(members.entries(root)) do
    if entry.role.is_trained and not is_added[entry.matrix] then
      entry.role.is_trained, entry.role.is_frozen = false, true
    end
  end
  for _, place in ipairs(places) do
    place.holder[place.key] = adapter_of[place.layer]
  end
end

---@param root nn.Class
---@param ... nn.LoraOptions?
---@return nn.Class root
function lora.add(root, ...)
  check.argument(CALL, "the model", root, Layer.KIND)
  local opts = check.options(CALL, OPTIONS, ...)
  if lora.adapters(root)[1] then
    check.fail(CALL, "the model has adapters already; call merge_adapter first")
  end
  local places = opts.targets and named_targets(root, opts.targets) or usual_targets(root)
  if not places[1] then
    check.fail(CALL, "give targets, the names of the Linear layers to adapt")
  end
  check.relay(pcall(lora.attach, root, places, opts))
  return root
end

--- The adapter's Linear, but with a weight that includes the adapter. It is not compact, since
--- rounding would lose much of so small a change.
---@param adapter nn.Class
---@return nn.Class
local function merged(adapter)
  local base, layer = adapter.base_layer, {}
  for key, value in pairs(base) do
    layer[key] = value
  end
  local role = members.role_of(base.weight)
  layer.weight = members.parameter(adapter:merged_weight(), { transposed = role.is_transposed })
  members.role_of(layer.weight).is_pretrained = role.is_pretrained
  return setmetatable(layer, getmetatable(base))
end

--- Makes all merged layers before it puts any in, so that running out of memory changes nothing.
---@param places nn.Place[]
local function put_merged(places)
  local merged_of = {}
  for _, place in ipairs(places) do
    merged_of[place.layer] = merged_of[place.layer] or lumat.scope(merged, place.layer)
  end
  for _, place in ipairs(places) do
    place.holder[place.key] = merged_of[place.layer]
  end
end

---@param root nn.Class
---@return nn.Class root
function lora.merge(root, ...)
  local call, places = root.class_name .. ":merge_adapter", lora.adapters(root)
  check.no_more(call, ...)
  if not places[1] then
    check.fail(call, "the model has no adapters")
  end
  check.relay(pcall(put_merged, places))
  for _, entry in ipairs(members.entries(root)) do
    if entry.role.is_frozen then
      entry.role.is_trained, entry.role.is_frozen = true, nil
    end
  end
  return root
end

--- Calls f(root, ...) while any adapters are merged, and then puts them back.
---@param root nn.Class
---@param f function
function lora.while_merged(root, f, ...)
  local places = lora.adapters(root)
  put_merged(places)
  local succeeded, problem = pcall(f, root, ...)
  for _, place in ipairs(places) do
    place.holder[place.key] = place.layer
  end
  if not succeeded then
    error(problem, 0)
  end
end

return lora
