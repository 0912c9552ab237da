--- Turns what a caller gives into a template's values. All of its text counts as given.
local check = require "lumat.check"
local json = require "lumat.json"
local limits = require "lumat.jinja.limits"
local native = require "lumat.tokenizer.native"
local text = require "lumat.jinja.text"
local values = require "lumat.jinja.values"

local data = {}

-- A Lua table has no order. These keys come first, as messages, tools and their schemas usually
-- have them, and the others follow by the alphabet.
local FIRST_KEYS =
  "role content id type function name description arguments parameters properties required"
local RANKS = {}
for place, key in FIRST_KEYS:gmatch("()(%a+)") do
  RANKS[key] = place
end

-- An empty table is a dict under these keys, or as a member of `properties`, and otherwise a list.
local HOLDS_DICT = {
  arguments = true,
  parameters = true,
  properties = true,
  items = true,
  additionalProperties = true,
}

---@param a string
---@param b string
---@return boolean
local function precedes(a, b)
  local first, second = RANKS[a] or math.huge, RANKS[b] or math.huge
  return first < second or first == second and a < b
end

---@param bytes string
---@return lumat.JinjaText
local function given(bytes)
  limits.allow_text(#bytes)
  return text.given(native.repair_utf8(bytes))
end

--- A table's keys in their order, or nil if it is a list.
---@param entries table
---@param path string
---@return string[]?
local function keys_of(entries, path)
  local keys, count = {}, 0
  for key in pairs(entries) do
    keys[#keys + 1], count = type(key) == "string" and key or nil, count + 1
  end
  if #keys == count and count > 0 then
    table.sort(keys, precedes)
    return keys
  end
  for k = 1, count do
    if entries[k] == nil then
      limits.fail("%s must be a list without gaps, or a table whose keys are strings", path)
    end
  end
end

---@param value any
---@param path string how errors name it
---@param depth integer
---@param is_dict? boolean if it is empty
---@return lumat.JinjaValue
local function convert(value, path, depth, is_dict)
  local kind = type(value)
  if kind == "string" then
    return given(value)
  elseif kind == "number" then
    return values.is_exact(value) and values.int(value) or values.float(value)
  elseif kind == "boolean" then
    return value
  elseif kind ~= "table" then
    limits.fail(
      "%s must be a string, number, boolean or table, got %s",
      path,
      check.describe(value)
    )
  elseif depth > limits.MOST_NESTING then
    limits.fail("%.60s is nested more than %d deep, or contains itself", path, limits.MOST_NESTING)
  end
  local keys, contents = keys_of(value, path), {}
  if not keys then
    for k, item in ipairs(value) do
      contents[k] = convert(item, ("%s[%d]"):format(path, k), depth + 1)
    end
    return is_dict and #contents == 0 and values.dict({}, {}) or values.list(contents)
  end
  local names, has_schemas = {}, path:find("%.properties$") ~= nil
  for k, key in ipairs(keys) do
    names[k] = given(key)
    contents[k] = convert(value[key], path .. "." .. key, depth + 1, has_schemas or HOLDS_DICT[key])
  end
  return values.dict(names, contents)
end

---@param value any
---@param name string
---@return lumat.JinjaValue
function data.from_lua(value, name)
  return convert(value, name, 1)
end

local WORDS = { ["true"] = true, ["false"] = false, null = values.NONE }

--- Reads one value of a text that is known to be valid.
---@param source string
---@param place integer
---@return lumat.JinjaValue? nil at a closing bracket
---@return integer after
local function read_json(source, place)
  local first, mark = source:match("()([^%s,:\xEF\xBB\xBF])", place)
  if mark == "]" or mark == "}" then
    return nil, first + 1
  elseif mark == '"' then
    local last = source:match('()["\\]', first + 1)
    while source:sub(last, last) == "\\" do
      last = source:match('()["\\]', last + 2)
    end
    return given(json.decode(source:sub(first, last))), last + 1
  elseif mark ~= "[" and mark ~= "{" then
    local word, after = source:match("^([-+.%w]+)()", first)
    local number, is_whole = tonumber(word), not word:find("[.eE]")
    if not number then
      return WORDS[word], after
    end
    -- A whole number that Lua would round is still printed as it was written.
    local float = { kind = "float", number = number, digits = is_whole and word or nil }
    return is_whole and values.is_exact(number) and values.int(number) or float, after
  end
  local keys, contents, item, after = {}, {}, read_json(source, first + 1)
  while item ~= nil do
    table.insert(mark == "{" and #keys == #contents and keys or contents, item)
    item, after = read_json(source, after)
  end
  return mark == "{" and values.dict(keys, contents) or values.list(contents), after
end

--- Unlike json.decode, this keeps the order of keys, null, and the difference of 1 and 1.0.
---@param source string
---@param name string
---@return lumat.JinjaValue
function data.from_json(source, name)
  limits.allow_text(#source)
  local is_valid, problem = pcall(json.decode, source)
  if not is_valid then
    limits.fail("%s: %s", name, problem)
  end
  return (read_json(source, 1))
end

return data
