-- What the specs of gradients and networks share.
local assert = require "luassert"
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local gradients = {}

-- Describes body(opts) for each device in double, which is also the default while its specs run.
function gradients.in_double(title, body)
  local busted = require "busted"
  suite.on_each_device(title, function(device)
    local before
    busted.before_each(function()
      local probe = lumat.zeros(0, 0)
      before = { dtype = probe:dtype(), device = probe:device() }
      lumat.set_default { dtype = "double", device = device }
      lumat.seed(1)
    end)
    busted.after_each(function()
      lumat.set_default(before)
    end)
    body { dtype = "double", device = device }
  end)
end

-- A loss in which each element of compute() has another weight, so that a gradient in the wrong
-- place shows.
function gradients.weighted(compute)
  local weights
  return function()
    local result = compute()
    weights = weights or lumat.randn(result:shape()):to { dtype = result:dtype() }
    return lumat.mul_elem(result, weights):allsum()
  end
end

function gradients.assert_right(compute, params)
  local largest, key, i, j = nn.gradcheck(gradients.weighted(compute), params)
  assert(largest < 1e-7, ("error %g at %s[%s][%s]"):format(largest, key, i, j))
end

return gradients
