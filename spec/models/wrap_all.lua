-- Wraps every layer within a model. Returns the set of the names of those not yet called.
local Layer = require "lumat.nn.layer"
local members = require "lumat.nn.members"
local nn = require "lumat.nn"

local Wrapper = nn.class("Wrapper")
Wrapper.wraps = "inner"

function Wrapper:init(inner, on_call)
  self.inner, self.on_call = inner, on_call
end

function Wrapper:forward(...)
  self.on_call()
  return self.inner(...)
end

return function(model)
  local places, uncalled = {}, {}
  members.walk(model, function(name, value, holder, key)
    places[name] = Layer.KIND.accepts(value) and { holder, key } or nil
  end)
  for name, place in pairs(places) do
    local holder, key = unpack(place)
    uncalled[name] = true
    holder[key] = Wrapper(holder[key], function()
      uncalled[name] = nil
    end)
  end
  return uncalled
end
