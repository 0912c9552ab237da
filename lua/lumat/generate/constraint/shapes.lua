--- Multiplies out a schema's anyOf, allOf and $ref. What is left is a list of shapes, each of one
--- type, of which a value must fit one.
local keywords = require "lumat.generate.constraint.keywords"
local strings = require "lumat.generate.constraint.json_strings"

---@class lumat.Schema
---@field nodes lumat.SchemaNode[] all of which a value must fit
---@field shapes lumat.Shape[]
---@field is_satisfiable? boolean

---@alias lumat.Member { name: string, schema: lumat.Schema, is_required: boolean }

--- Bounds, such as minItems, are under their own names.
---@class lumat.Shape
---@field [string] any
---@field type string
---@field is_integer boolean
---@field literals? table<string, lumat.Literal> the only values that it may have
---@field format? string
---@field prefix lumat.Schema[]
---@field items lumat.Schema after the prefix
---@field members lumat.Member[]
---@field member_of table<string, lumat.Member>
---@field others lumat.Schema for the values of other keys
---@field has_other_keys boolean whether to write any
---@field is_satisfiable? boolean

---@class lumat.SchemaSet
---@field schemas lumat.Schema[] the whole one first
---@field one_of { path: string, [integer]: lumat.Schema }[] alternatives that must not overlap
---@field package by_key table<string, lumat.Schema>
---@field package expanded table<lumat.SchemaNode, lumat.SchemaNode[][]|false>
---@field package keeps_order boolean
---@field package steps integer
local SchemaSet = {}
SchemaSet.__index = SchemaSet

local MOST_STEPS = 5e5
local TYPES = { "null", "boolean", "number", "string", "array", "object" }
local LOWER_BOUNDS =
  { minimum = -math.huge, exclusiveMinimum = -math.huge, minLength = 0, minItems = 0 }
local UPPER_BOUNDS = { "maximum", "exclusiveMaximum", "maxLength", "maxItems" }

--- Alternatives multiply, so a short schema could take very long.
---@param steps integer
function SchemaSet:spend(steps)
  self.steps = self.steps + steps
  if self.steps > MOST_STEPS then
    error("the schema has too many bounds, or too many combinations of alternatives", 0)
  end
end

--- The one schema for these nodes. Its shapes come later, since it may contain itself.
---@param self lumat.SchemaSet
---@param nodes lumat.SchemaNode[]
---@return lumat.Schema
local function schema_of(self, nodes)
  local key, distinct, is_listed = {}, {}, {}
  self:spend(1 + #nodes)
  for _, node in ipairs(nodes) do
    if not is_listed[node] then
      is_listed[node], distinct[#key + 1], key[#key + 1] = true, node, ("%p"):format(node)
    end
  end
  local name = table.concat(key)
  if not self.by_key[name] then
    self.by_key[name] = { nodes = distinct, shapes = {} }
    table.insert(self.schemas, self.by_key[name])
  end
  return self.by_key[name]
end

--- Each of the first lists, joined with each of the second.
---@param self lumat.SchemaSet
---@param firsts lumat.SchemaNode[][]
---@param seconds lumat.SchemaNode[][]
---@return lumat.SchemaNode[][]
local function product(self, firsts, seconds)
  local lists = {}
  for _, first in ipairs(firsts) do
    for _, second in ipairs(seconds) do
      self:spend(1 + #first + #second)
      lists[#lists + 1] =
        table.move(second, 1, #second, #first + 1, table.move(first, 1, #first, 1, {}))
    end
  end
  return lists
end

--- The ways to fit a node. Each is a list of nodes, of which only the own keywords count.
---@param self lumat.SchemaSet
---@param node lumat.SchemaNode
---@return lumat.SchemaNode[][]
local function expand(self, node)
  if self.expanded[node] ~= nil then
    return self.expanded[node] or keywords.refuse(node.path, "a $ref leads back to the same value")
  end
  self.expanded[node] = false
  local ways = { { node } }
  for _, part in ipairs(node.all) do
    ways = product(self, ways, expand(self, part))
  end
  for _, alternatives in ipairs(node.any_of) do
    local all = {}
    for _, alternative in ipairs(alternatives) do
      local own = expand(self, alternative)
      self:spend(#own)
      table.move(own, 1, #own, #all + 1, all)
    end
    ways = product(self, ways, all)
  end
  if node.one_of then
    local own = setmetatable({ all = {}, any_of = {}, one_of = false }, { __index = node })
    local alternatives = { path = node.path }
    for k, alternative in ipairs(node.one_of) do
      alternatives[k] = schema_of(self, { own, alternative })
    end
    table.insert(self.one_of, alternatives)
  end
  self.expanded[node] = ways
  return ways
end

--- The schema of one part of a value, such as a property, by what each node says of it.
---@param self lumat.SchemaSet
---@param nodes lumat.SchemaNode[]
---@param part_of fun(node: lumat.SchemaNode): lumat.SchemaNode?
---@return lumat.Schema
local function schema_of_part(self, nodes, part_of)
  local parts = {}
  self:spend(#nodes)
  for _, node in ipairs(nodes) do
    parts[#parts + 1] = part_of(node)
  end
  return schema_of(self, parts)
end

---@type table<string, fun(self: lumat.SchemaSet, shape: lumat.Shape, nodes: lumat.SchemaNode[])>
local ADD_DETAILS = {}

function ADD_DETAILS.string(_, shape, nodes)
  for _, node in ipairs(nodes) do
    local format = strings.FORMATS[node.format]
    local is_cut = format and (shape.minLength > format.least or shape.maxLength < format.most)
    if is_cut or format and (shape.format or node.format) ~= node.format then
      keywords.refuse(node.path, "a format is not enforced beside another, or a tight length")
    end
    shape.format = node.format or shape.format
  end
end

function ADD_DETAILS.array(self, shape, nodes)
  shape.prefix = {}
  for _, longer in ipairs(nodes) do
    for place = #shape.prefix + 1, #longer.prefix do
      shape.prefix[place] = schema_of_part(self, nodes, function(node)
        return node.prefix[place] or node.items
      end)
    end
  end
  shape.items = schema_of_part(self, nodes, function(node)
    return node.items
  end)
end

-- A schema that lists properties and is silent on others rarely wants any.
function ADD_DETAILS.object(self, shape, nodes)
  local has_properties, has_additional
  shape.members, shape.member_of = {}, {}
  for _, field in ipairs(self.keeps_order and { "names", "required" } or { "required", "names" }) do
    for _, lister in ipairs(nodes) do
      for _, name in ipairs(lister[field]) do
        local member = shape.member_of[name] or { name = name }
        member.schema = schema_of_part(self, nodes, function(node)
          return node.properties and node.properties[name] or node.additional
        end)
        member.is_required = member.is_required or field == "required"
        shape.members[#shape.members + 1] = not shape.member_of[name] and member or nil
        shape.member_of[name] = member
      end
    end
  end
  shape.others = schema_of_part(self, nodes, function(node)
    has_properties, has_additional =
      has_properties or node.properties, has_additional or node.additional
    return node.additional
  end)
  shape.has_other_keys = has_additional ~= nil or not has_properties
end

--- The literals of that type which every enum and const has.
---@param self lumat.SchemaSet
---@param nodes lumat.SchemaNode[]
---@param type string
---@return table<string, lumat.Literal>?
local function common_literals(self, nodes, type)
  local common
  for _, node in ipairs(nodes) do
    for _, literals in ipairs(node.literals) do
      local kept = {}
      for key, literal in pairs(common or literals) do
        self:spend(1)
        kept[key] = literals[key] and keywords.type_of(literal.value) == type and literal or nil
      end
      common = kept
    end
  end
  return common
end

---@param nodes lumat.SchemaNode[]
---@return table<string, number>
local function tightest_bounds(nodes)
  local bounds = {}
  for name, bound in pairs(LOWER_BOUNDS) do
    for _, node in ipairs(nodes) do
      bound = math.max(bound, node[name] or bound)
    end
    bounds[name] = bound
  end
  for _, name in ipairs(UPPER_BOUNDS) do
    local bound = math.huge
    for _, node in ipairs(nodes) do
      bound = math.min(bound, node[name] or bound)
    end
    bounds[name] = bound
  end
  return bounds
end

--- The values of one type that fit all nodes.
---@param self lumat.SchemaSet
---@param nodes lumat.SchemaNode[]
---@param type string
---@return lumat.Shape? shape unless a node rules the type out
local function shape_of(self, nodes, type)
  local is_integer = false
  self:spend(1 + #nodes)
  for _, node in ipairs(nodes) do
    if node.types and not node.types[type == "number" and "integer" or type] then
      return nil
    end
    is_integer = is_integer or node.types ~= nil and not node.types.number
  end
  local shape = tightest_bounds(nodes) --[[@as lumat.Shape]]
  shape.type, shape.is_integer = type, is_integer
  shape.literals = common_literals(self, nodes, type)
  if shape.literals and not next(shape.literals) then
    return nil
  elseif ADD_DETAILS[type] then
    ADD_DETAILS[type](self, shape, nodes)
  end
  return shape
end

--- The schemas of the whole value and of all its parts.
---@param root lumat.SchemaNode
---@param keeps_order boolean of the properties. Otherwise `required` gives the order
---@return lumat.SchemaSet
return function(root, keeps_order)
  local self = { schemas = {}, one_of = {}, by_key = {}, expanded = {}, steps = 0 }
  self.keeps_order = keeps_order
  schema_of(setmetatable(self, SchemaSet), { root })
  for _, schema in ipairs(self.schemas) do
    local ways = { {} }
    for _, node in ipairs(schema.nodes) do
      ways = product(self, ways, expand(self, node))
    end
    for _, nodes in ipairs(ways) do
      for _, type in ipairs(TYPES) do
        schema.shapes[#schema.shapes + 1] = shape_of(self, nodes, type)
      end
    end
  end
  return self
end
