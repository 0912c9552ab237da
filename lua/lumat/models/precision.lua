--- The option `precision`: runs the methods of a model's kind inside lumat.autocast.
local Model = require "lumat.models.model"
local TextModel = require "lumat.models.text_model"
local lumat = require "lumat"

--- An iterator that the function returns, such as that of generate, runs inside it too.
---@param precision lumat.Precision
---@param f function
---@return function
local function under(precision, f)
  local function pass_on(...)
    if type((...)) == "function" then
      return under(precision, (...)), select(2, ...)
    end
    return ...
  end
  return function(...)
    return pass_on(lumat.autocast(precision, f, ...))
  end
end

---@param model nn.Class
---@param precision lumat.Precision
return function(model, precision)
  local class = getmetatable(model)
  while class ~= Model and class ~= TextModel do
    for name, method in pairs(class) do
      if type(method) == "function" and not name:find("^__") and not rawget(model, name) then
        model[name] = under(precision, method)
      end
    end
    class = getmetatable(class).__index
  end
end
