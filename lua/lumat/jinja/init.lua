--- Jinja, as transformers sets it up for chat templates. It is no part of the public interface.
--- A template sees only the values that it is given, and limits.lua bounds what it may spend.
local capture = require "lumat.jinja.statements"
local globals = require "lumat.jinja.globals"
local limits = require "lumat.jinja.limits"
local native = require "lumat.tokenizer.native"

local jinja = {}

local MOST_KILOBYTES = 256

---@param source string
---@return lumat.JinjaNode[] template
function jinja.parse(source)
  local parse = require "lumat.jinja.parser" -- only now, since it needs LPeg
  if #source > MOST_KILOBYTES * 1024 then
    limits.fail("a template may have %d KB, but this has %d bytes", MOST_KILOBYTES, #source)
  elseif native.repair_utf8(source) ~= source then
    limits.fail("a template must be saved as UTF-8")
  end
  return limits.run(parse, source)
end

---@param template lumat.JinjaNode[]
---@param read_variables fun(): table<string, lumat.JinjaValue> called within the limits
---@return lumat.JinjaText
function jinja.render(template, read_variables)
  return limits.run(function()
    return (capture(template, setmetatable(read_variables(), { __index = globals })))
  end)
end

return jinja
