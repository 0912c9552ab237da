--- JSON, for the files of pretrained models. It is no part of the public interface.
local check = require "lumat.check"
local native = require "lumat.native_json"

local json = {}

--- null becomes nil, or false in a list, which so keeps its length.
---@type fun(text: string): any
json.decode = native.decode

--- The JSON text of the value under these keys. Unlike a table, it keeps the order of an object's
--- keys, nulls, and the difference between [] and {}.
---@type fun(text: string, ...: string): string
json.part = native.part

local MOST_BYTES = 2 ^ 26

--- Reads a file of up to 64 MB. An error starts with its path.
---@param path string
---@param decode? fun(text: string): any json.decode unless given
---@return any
function json.read(path, decode)
  local file, problem = io.open(path, "rb")
  if not file then
    error(problem, 0)
  end
  local _, reason = file:read(0) -- as from a folder
  local size = not reason and file:seek("end") -- a pipe has none
  if size and size > MOST_BYTES then
    reason = ("the file may have %d MB, but has %d bytes"):format(MOST_BYTES / 2 ^ 20, size)
  end
  local text
  if not reason then
    text, reason = file:read(size and file:seek("set") and size or "*a")
  end
  file:close()
  if not reason then
    local is_valid, result = pcall(decode or json.decode, text or "")
    if is_valid then
      return result
    end
    reason = result
  end
  error(("%s: %s"):format(path, reason), 0)
end

--- A table with an entry at 1 is a list, and any other an object, whose keys are sorted.
---@param value table|string|number|boolean|nil
---@return string
function json.encode(value)
  local kind, parts = type(value), {}
  if kind == "nil" or kind == "boolean" then
    return kind == "nil" and "null" or tostring(value)
  elseif kind == "string" then
    return native.quote(value)
  elseif kind == "number" and math.abs(value) < math.huge then
    local short = ("%.14g"):format(value)
    return tonumber(short) == value and short or ("%.17g"):format(value)
  elseif kind ~= "table" then
    error("JSON cannot hold " .. check.describe(value), 0)
  elseif value[1] ~= nil then
    for k, item in ipairs(value) do
      parts[k] = json.encode(item)
    end
    return "[" .. table.concat(parts, ",") .. "]"
  end
  for k, key in ipairs(check.sorted_keys(value)) do
    parts[k] = native.quote(key) .. ":" .. json.encode(value[key])
  end
  return "{" .. table.concat(parts, ",") .. "}"
end

--- The text of an object in which these keys are set, while all other values stay as they were.
---@param text string
---@param changes table<string, any>
---@return string
function json.update(text, changes)
  return native.update(text, json.encode(changes))
end

return json
