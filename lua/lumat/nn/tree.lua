--- Layers within layers, as tostring and errors show them.
local members = require "lumat.nn.members"

local tree = {}

--- All that nn.class has made.
---@type table<table, boolean>
tree.classes = setmetatable({}, { __mode = "k" })

---@param value any
---@return boolean
function tree.is_layer(value)
  return type(value) == "table" and tree.classes[getmetatable(value)] == true
end

---@param layer nn.Class
---@return string
function tree.heading(layer)
  return ("%s(%s)"):format(layer.class_name, layer:settings_text())
end

--- The layers directly within this one.
---@param layer nn.Class
---@return { name: string, layer: nn.Class }[]
function tree.children(layer)
  local found = {}
  members.walk(layer, function(name, value, _, key)
    if tree.is_layer(value) then
      found[#found + 1] = { name = name ~= "" and name or key, layer = value }
      return true
    end
  end)
  return found
end

---@param layer nn.Class
---@param ancestors? table<nn.Class, boolean> a layer may refer to one that holds it
---@return string
function tree.text(layer, ancestors)
  local lines, above =
    { tree.heading(layer) }, setmetatable({ [layer] = true }, { __index = ancestors })
  for _, child in ipairs(tree.children(layer)) do
    if not above[child.layer] then
      lines[#lines + 1] = ("%s: %s"):format(child.name, tree.text(child.layer, above))
    end
  end
  return (table.concat(lines, "\n"):gsub("\n", "\n  "))
end

return tree
