--- x·Φ(x), or its approximation by tanh.
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local lumat = require "lumat"

local GELU = Layer.class("GELU")

local FORMS = { none = lumat.gelu, tanh = lumat.gelu_tanh }
local FORM = check.one_of { "none", "tanh" }

---@param ... { approximate: "none"|"tanh"|nil }? the options
function GELU:init(...)
  self.approximate = check.options("GELU", { approximate = { FORM, "none" } }, ...).approximate
end

---@return string
function GELU:settings_text()
  return self.approximate == "tanh" and "tanh" or ""
end

---@param x lumat.Matrix
---@return lumat.Matrix
function GELU:forward(x)
  return FORMS[self.approximate](x)
end

return GELU
