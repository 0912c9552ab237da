-- Renders a template, with variables that are a Lua table or JSON text.
local data = require "lumat.jinja.data"
local jinja = require "lumat.jinja"

return function(source, variables)
  return jinja.render(jinja.parse(source), function()
    local read = type(variables) == "string" and data.from_json or data.from_lua
    return read(variables or { unused = true }, "variables").by_key
  end)
end
