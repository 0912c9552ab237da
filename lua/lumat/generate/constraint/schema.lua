--- From a JSON schema to its shapes, each marked by whether any value fits it. The automaton leaves
--- out the others, so that every start of a text can be finished.
local automaton = require "lumat.generate.constraint.automaton"
local data = require "lumat.jinja.data"
local keywords = require "lumat.generate.constraint.keywords"
local limits = require "lumat.jinja.limits"
local numbers = require "lumat.generate.constraint.json_numbers"
local schemas_of = require "lumat.generate.constraint.shapes"
local strings = require "lumat.generate.constraint.json_strings"
local text = require "lumat.jinja.text"
local values = require "lumat.jinja.values"

local MOST_BYTES = 2 ^ 20
-- The automaton of a number with bounds takes about as long to make as so many other steps.
local STEPS_FOR_BOUNDS = 1000

---@param shape lumat.Shape
---@param name string
---@return lumat.Schema
local function schema_of_key(shape, name)
  return shape.member_of[name] and shape.member_of[name].schema or shape.others
end

local fits

---@param set lumat.SchemaSet
---@param value lumat.JinjaValue of the shape's type
---@param shape lumat.Shape
---@return boolean
local function fits_shape(set, value, shape)
  if shape.type == "number" then
    local number = values.number(value) --[[@as number]]
    return numbers.compare(shape, number) == 0 and not (shape.is_integer and number % 1 ~= 0)
  elseif shape.type == "string" then
    local length = text.length(value)
    return length >= shape.minLength
      and length <= shape.maxLength
      and (not shape.format or strings.has_format(shape.format, value.bytes))
  elseif shape.type == "array" then
    for place, item in ipairs(value.items) do
      if not fits(set, item, shape.prefix[place] or shape.items) then
        return false
      end
    end
    return #value.items >= shape.minItems and #value.items <= shape.maxItems
  end
  for _, member in ipairs(shape.members or {}) do
    if member.is_required and value.by_key[member.name] == nil then
      return false
    end
  end
  for name, item in pairs(shape.members and value.by_key or {}) do
    if not fits(set, item, schema_of_key(shape, name)) then
      return false
    end
  end
  return true
end

---@param set lumat.SchemaSet
---@param value lumat.JinjaValue
---@param schema lumat.Schema
---@return boolean
function fits(set, value, schema)
  set:spend(#schema.shapes)
  for _, shape in ipairs(schema.shapes) do
    local may_fit = shape.type == keywords.type_of(value)
      and (not shape.literals or shape.literals[keywords.key_of(value)])
    if may_fit and fits_shape(set, value, shape) then
      return true
    end
  end
  return false
end

local are_disjoint

--- Whether two shapes of one type differ in their literals, or in those of a required property.
---@param set lumat.SchemaSet
---@param a lumat.Shape
---@param b lumat.Shape
---@param is_nested? boolean
---@return boolean
local function differ(set, a, b, is_nested)
  if a.literals and b.literals then
    for key in pairs(a.literals) do
      set:spend(1)
      if b.literals[key] then
        return false
      end
    end
    return true
  end
  for _, one in ipairs(a.type == "object" and not is_nested and { a, b } or {}) do
    for _, member in ipairs(one.members) do
      local first, second = schema_of_key(a, member.name), schema_of_key(b, member.name)
      if member.is_required and are_disjoint(set, first, second, true) then
        return true
      end
    end
  end
  return false
end

--- True only if no value fits both.
---@param set lumat.SchemaSet
---@param first lumat.Schema
---@param second lumat.Schema
---@param is_nested? boolean
---@return boolean
function are_disjoint(set, first, second, is_nested)
  set:spend(1 + #first.shapes * #second.shapes)
  for _, a in ipairs(first.shapes) do
    for _, b in ipairs(second.shapes) do
      if a.type == b.type and not differ(set, a, b, is_nested) then
        return false
      end
    end
  end
  return true
end

--- oneOf is read as anyOf, which is the same if no value can fit two of the alternatives.
---@param set lumat.SchemaSet
local function check_one_of(set)
  for _, alternatives in ipairs(set.one_of) do
    for k, first in ipairs(alternatives) do
      for other = k + 1, #alternatives do
        if not are_disjoint(set, first, alternatives[other]) then
          local format = "oneOf is not enforced, since its entries %d and %d may overlap; use anyOf"
          keywords.refuse(alternatives.path, format, k, other)
        end
      end
    end
  end
end

--- The most items that an array can have, by the schemas that are known to be satisfiable.
---@param shape lumat.Shape
---@return number
local function most_items(shape)
  local count = 0
  while shape.prefix[count + 1] and shape.prefix[count + 1].is_satisfiable do
    count = count + 1
  end
  local is_endless = count == #shape.prefix and shape.items.is_satisfiable
  return math.min(is_endless and math.huge or count, shape.maxItems)
end

--- Whether a value fits, by the schemas that are known to be satisfiable.
---@param set lumat.SchemaSet
---@param shape lumat.Shape
---@return boolean
local function is_satisfiable(set, shape)
  set:spend(1 + #(shape.members or shape.prefix or {}))
  if shape.literals then
    for key, literal in pairs(shape.literals) do
      shape.literals[key] = fits_shape(set, literal.value, shape) and literal or nil
    end
    return next(shape.literals) ~= nil
  elseif shape.type == "number" then
    set:spend(numbers.has_bounds(shape) and STEPS_FOR_BOUNDS or 0)
    return numbers.of_shape(shape, automaton.FINAL) ~= nil
  elseif shape.type == "array" then
    return shape.minItems <= most_items(shape)
  end
  for _, member in ipairs(shape.members or {}) do
    if member.is_required and not member.schema.is_satisfiable then
      return false
    end
  end
  return shape.type ~= "string" or shape.minLength <= shape.maxLength
end

--- Works upwards from the innermost values. A schema that always contains itself is never reached.
---@param set lumat.SchemaSet
local function mark_satisfiable(set)
  repeat
    local has_changed = false
    for k = #set.schemas, 1, -1 do
      local schema = set.schemas[k]
      for _, shape in ipairs(schema.shapes) do
        if not shape.is_satisfiable and is_satisfiable(set, shape) then
          shape.is_satisfiable, schema.is_satisfiable, has_changed = true, true, true
        end
      end
    end
  until not has_changed
  for _, schema in ipairs(set.schemas) do
    for _, shape in ipairs(schema.shapes) do
      shape.maxItems = shape.type == "array" and most_items(shape) or shape.maxItems
    end
  end
end

---@param given table|string
---@return lumat.Schema
local function read(given)
  local is_text = type(given) == "string"
  if is_text and #given > MOST_BYTES then
    error(("the schema may have 1 MB, but has %d bytes"):format(#given), 0)
  end
  local root = (is_text and data.from_json or data.from_lua)(given, "the schema")
  local set = schemas_of(keywords.read(root), is_text)
  check_one_of(set)
  mark_satisfiable(set)
  return set.schemas[1].is_satisfiable and set.schemas[1] or error("no value fits the schema", 0)
end

--- An error has only the reason.
---@param given table|string a Lua table or JSON text
---@return lumat.Schema
return function(given)
  return limits.run(read, given)
end
