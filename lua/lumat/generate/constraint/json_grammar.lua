--- The automaton of the JSON texts that fit a schema. Properties come in the schema's order.
local automaton = require "lumat.generate.constraint.automaton"
local json = require "lumat.json"
local numbers = require "lumat.generate.constraint.json_numbers"
local strings = require "lumat.generate.constraint.json_strings"

local either, lazy, pattern, text =
  automaton.either, automaton.lazy, automaton.pattern, automaton.text

-- Models like to indent, but must not go on with that for ever.
local SPACE = "| |\n[ \t]{0,16}"

local value

--- What follows the opening bracket or an entry.
---@param is_first boolean
---@param entry? lumat.State the next, if there may be one
---@param close? lumat.State the closing bracket, if that may come
---@return lumat.State
local function separated(is_first, entry, close)
  if is_first or not entry then
    return pattern(SPACE, either { entry or close, entry and close })
  end
  return either { text(",", pattern(SPACE, entry)), close and pattern(SPACE, close) }
end

---@param shape lumat.Shape
---@param count integer of the items so far
---@param close lumat.State
---@return lumat.State
local function items(shape, count, close)
  local item = count < shape.maxItems
      and lazy(value, shape.prefix[count + 1] or shape.items, lazy(items, shape, count + 1, close))
    or nil
  return separated(count == 0, item, count >= shape.minItems and close or nil)
end

---@param shape lumat.Shape
---@param first integer the first of the shape's members that may still come
---@param is_first boolean
---@param close lumat.State
---@return lumat.State
local function members(shape, first, is_first, close)
  local function after_key(schema, next_member)
    return pattern(":(| )", lazy(value, schema, lazy(members, shape, next_member, false, close)))
  end
  local keys, may_close = {}, true
  for place = first, #shape.members do
    local member = shape.members[place]
    if may_close and member.schema.is_satisfiable then
      keys[json.encode(member.name)] = lazy(after_key, member.schema, place + 1)
      may_close = not member.is_required
    end
  end
  local starts = { next(keys) and automaton.texts(keys) }
  if may_close and shape.has_other_keys and shape.others.is_satisfiable then
    local after = after_key(shape.others, #shape.members + 1)
    table.insert(starts, strings.other_than(shape.member_of, after))
  end
  return separated(is_first, starts[1] and either(starts), may_close and close or nil)
end

---@type table<string, fun(shape: lumat.Shape, after: lumat.State): lumat.State?>
local OF_TYPE = { number = numbers.of_shape, string = strings.of_shape }

function OF_TYPE.null(_, after)
  return text("null", after)
end

function OF_TYPE.boolean(_, after)
  return pattern("true|false", after)
end

function OF_TYPE.array(shape, after)
  return text("[", lazy(items, shape, 0, text("]", after)))
end

function OF_TYPE.object(shape, after)
  return text("{", lazy(members, shape, 1, true, text("}", after)))
end

---@param schema lumat.Schema
---@param after lumat.State
---@return lumat.State
function value(schema, after)
  local starts, literals = {}, {}
  for _, shape in ipairs(schema.shapes) do
    for _, literal in pairs(shape.literals or {}) do
      literals[literal.text] = after
    end
    if shape.is_satisfiable and not shape.literals then
      table.insert(starts, OF_TYPE[shape.type](shape, after))
    end
  end
  table.insert(starts, 1, automaton.texts(literals))
  return either(starts)
end

---@param schema lumat.Schema which can be satisfied
---@return lumat.State
return function(schema)
  return lazy(value, schema, automaton.FINAL)
end
