--- A chunk's metadata as the text of a Lua table, on one line.
local check = require "lumat.nerv.check"
local sorted_keys = require("lumat.check").sorted_keys

local DEEPEST = 100

---@param number number
---@return string
local function number_text(number)
  local short = tostring(number)
  return tonumber(short) == number and short or ("%.17g"):format(number)
end

---@param text string
---@return string
local function quoted(text)
  local escaped = text:gsub('[%c"\\]', function(letter)
    return letter:find("%c") and ("\\%03d"):format(letter:byte()) or "\\" .. letter
  end)
  return '"' .. escaped .. '"'
end

local KEYWORDS = " and break do else elseif end false for function goto if in local nil not or "
  .. "repeat return then true until while "

---@param key any
---@return boolean
local function is_name(key)
  return type(key) == "string"
    and key:find("^[%a_][%w_]*$") ~= nil
    and not KEYWORDS:find(" " .. key .. " ")
end

---@param value any
---@param depth integer
---@return string
local function text_of(value, depth)
  local kind = type(value)
  if kind == "string" then
    return quoted(value)
  elseif kind == "number" then
    return number_text(value)
  elseif kind == "boolean" then
    return tostring(value)
  elseif kind ~= "table" then
    check.fail("metadata holds strings, numbers, booleans and tables, got a %s", kind)
  elseif depth > DEEPEST then
    check.fail("the metadata contains itself, or is nested more than %d deep", DEEPEST)
  end
  local list, named = {}, {}
  for position, entry in ipairs(value) do
    list[position] = text_of(entry, depth + 1)
  end
  for key, entry in pairs(value) do
    if not list[key] then
      local key_text = is_name(key) and key or "[" .. text_of(key, depth + 1) .. "]"
      named[key_text] = text_of(entry, depth + 1)
    end
  end
  for _, key_text in ipairs(sorted_keys(named)) do
    list[#list + 1] = key_text .. "=" .. named[key_text]
  end
  return "{" .. table.concat(list, ",") .. "}"
end

---@param metadata table
---@return string
return function(metadata)
  return text_of(metadata, 1)
end
