--- The named metatables on which nerv.class builds. nerv has them from Torch7's luaT: a class's
--- methods lie in its metatable, whose own metatable is that of the parent class.
local check = require "lumat.nerv.check"

local types = {}

---@type table<string, table>
local by_name = {}

local EVENTS = { "add", "sub", "mul", "div", "mod", "pow", "unm", "concat", "lt", "le", "call" }

---@param name any
---@return table?
function types.metatable(name)
  return by_name[name]
end

---@param name any
---@return table
local function existing(name)
  return by_name[name] or check.fail("there is no class %s", check.describe(name))
end

---@param value any
---@return string?
function types.name_of(value)
  local metatable = getmetatable(value)
  if type(metatable) == "table" then
    return rawget(metatable, "__typename")
  end
end

---@param object table
---@param name string
---@return table object
function types.assign(object, name)
  return setmetatable(object, existing(name))
end

--- A class defines an operator as a method, such as __add__.
---@param name string
---@return table
local function new_metatable(name)
  local metatable = {}
  metatable.__typename, metatable.__index = name, metatable
  for _, event in ipairs(EVENTS) do
    local method = "__" .. event .. "__"
    metatable["__" .. event] = function(...)
      return (metatable[method] or error(("%s has no method %s"):format(name, method), 2))(...)
    end
  end
  function metatable.__tostring(object)
    return metatable.__tostring__ and metatable.__tostring__(object) or name
  end
  return metatable
end

--- The global table that "a.b.Name" belongs in, and "Name".
---@param name string
---@return table, string
local function home_of(name)
  local home = _G
  for part in name:gmatch("([^.]*)%.") do
    if type(home[part]) ~= "table" then
      check.fail("the class %s needs a table %s to lie in", name, part)
    end
    home = home[part]
  end
  return home, name:match("[^.]*$")
end

--- Makes the class, unless it exists, and puts a table under its name that a call constructs it by.
---@param name string
---@param parent? string
---@param constructor? function
---@return table metatable
function types.define(name, parent, constructor)
  if type(name) ~= "string" then
    check.fail("the name must be a string, got %s", check.describe(name))
  end
  local home, key = home_of(name)
  local inherited = parent and existing(parent)
  local metatable = by_name[name] or setmetatable(new_metatable(name), inherited)
  if getmetatable(metatable) ~= inherited then
    check.fail("the class %s exists, with another parent", name)
  end
  by_name[name] = metatable
  home[key] = setmetatable({}, {
    __index = metatable,
    __newindex = metatable,
    __call = function(_, ...)
      return (constructor or error(name .. " has no constructor", 2))(...)
    end,
  })
  return metatable
end

--- Enters the matrix classes, and links their metatables into the chain that nerv.is_type follows.
---@param classes table<string, any>
function types.adopt(classes)
  for _, class in pairs(classes) do
    if type(class) == "table" and class.__typename then
      by_name[class.__typename] = class
      local link, of_objects = getmetatable(class), rawget(class, "metatable")
      if link and link.__index then
        setmetatable(link, link.__index)
      end
      if of_objects then
        of_objects.__typename = class.__typename
        setmetatable(of_objects, class)
      end
    end
  end
end

return types
