--- The base of the blocks. A block knows its parts by their roles, such as `query`, and holds them
--- in the fields that the family's checkpoints name, such as `q_proj`. It looks a part up at each
--- call, so whatever a user puts in that field is what runs.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local members = require "lumat.nn.members"

local Block = Layer.class("Block")

--- A dotted name as checkpoints have it, and the layer to put there. Without one it stays empty.
---@alias lumat.Part { [1]: string, [2]: table? }

local PART = check.kind(
  'a name and a layer, such as { "mlp.fc1", nn.Linear(8, 32) }',
  function(part)
    return type(part) == "table"
      and type(part[1]) == "string"
      and (part[2] == nil or type(part[2]) == "table")
  end
)

Block.PART, Block.REQUIRED_PART = { PART }, { PART, required = true }

--- The keys that lead to the field of each dotted name. Names count a list's entries from 0.
---@type table<string, (string|integer)[]>
local keys_of = setmetatable({}, {
  __index = function(known, path)
    local keys = {}
    for key in path:gmatch("[^.]+") do
      keys[#keys + 1] = key:find("^%d+$") and tonumber(key) + 1 or key
    end
    known[path] = keys
    return keys
  end,
})

--- A table with the entries of all, such as the roles and settings of several blocks.
---@param ... table
---@return table
function Block.joined(...)
  local all = {}
  for _, known in ipairs { ... } do
    for name, option in pairs(known) do
      all[name] = option
    end
  end
  return all
end

--- Takes the parts and the settings that the class lists as its `DESCRIPTION`. Each setting becomes
--- a field of its own name.
---@param description table
function Block:init(description, ...)
  local given, roles = check.options(self.class_name, self.DESCRIPTION, description, ...), {}
  self.paths = {}
  for name, value in pairs(given) do
    if self.DESCRIPTION[name][1] == PART then
      self.paths[name], roles[#roles + 1] = value[1], value[2] and name
    else
      self[name] = value
    end
  end
  -- A part may lie within another, whose name is then the start of its own.
  table.sort(roles, function(a, b)
    return self.paths[a] < self.paths[b]
  end)
  for _, role in ipairs(roles) do
    self:put(role, given[role][2])
  end
end

--- Fills the empty field of that role.
---@param role string
---@param layer table
function Block:put(role, layer)
  local holder, keys = self, keys_of[self.paths[role]]
  for k = 1, #keys - 1 do
    holder[keys[k]] = holder[keys[k]] or {}
    holder = holder[keys[k]]
  end
  if holder[keys[#keys]] ~= nil then
    check.fail(self.class_name, "the name %q of %s is taken", self.paths[role], role)
  end
  holder[keys[#keys]] = layer
end

--- What the field of that role holds now, if anything.
---@param role string
---@return any
function Block:find(role)
  if not self.paths[role] then
    return nil
  end
  local value, keys = self, keys_of[self.paths[role]]
  for k = 1, #keys do
    value = value and (value[keys[k]] or members.unwrapped(value)[keys[k]])
  end
  return value
end

--- The same, but if the family has that role, its field must not be empty.
---@param role string
---@return any
function Block:part(role)
  local layer = self:find(role)
  if not layer and self.paths[role] then
    check.fail(self.class_name, "there is no layer %q, which is its %s", self.paths[role], role)
  end
  return layer
end

--- Passes x through that part, if the family has one.
---@param role string
---@param x lumat.Matrix
---@return lumat.Matrix
function Block:apply(role, x)
  local layer = self:part(role)
  return layer and layer(x) or x
end

return Block
