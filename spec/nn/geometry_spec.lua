local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

-- Adds the first length to the input, and halves that length; or ends the geometry at 1.
local Halve = nn.class("Halve")
Halve.takes_geometry = true

function Halve.forward(_, x, lengths)
  local length = lengths and lengths[1] or 0
  return x + length, length > 1 and { length / 2 } or nil
end

local Plain = nn.class("Plain")

function Plain.forward(_, x, ...)
  assert.equal(0, select("#", ...))
  return x, "not geometry"
end

suite.on_cpu("Sequential", function()
  local x = lumat.zeros(1, 1)

  it("hands geometry to the layers that take it, through nested ones too", function()
    local inner = nn.Sequential { Plain(), Halve() }
    local model = nn.Sequential { Halve(), Plain(), nn.Sequential { Plain() }, inner, Plain() }
    local y, lengths = model(x, { 8 })
    assert.same({ 12, { 2 } }, { y:item(), lengths })
  end)

  it("returns one result if there is no geometry, or none is taken", function()
    assert.equal(1, select("#", Halve()(x)))
    assert.equal(1, select("#", nn.Sequential { Halve(), Halve() }(x, { 2 })))
    assert.equal(1, select("#", nn.Sequential { Plain() }(x, { 2 })))
  end)

  it("hands nothing to a subclass whose own forward does not ask for it", function()
    local Own = nn.class("Own", nn.Sequential)
    Own.forward = Plain.forward
    assert.equal(4, nn.Sequential { Own { Halve() }, Halve() }(x, { 4 }):item())
  end)
end)
