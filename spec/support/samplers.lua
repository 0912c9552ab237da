-- Random elements for inputs. Each sampler is given the longer side of the matrix.
local Grid = require "spec.support.grid"

local random = math.random
local samplers = {}

-- Both signs, with an outlier now and then.
function samplers.signed()
  local x = 4 * random() - 2
  return random() < 0.02 and 10 * x or x
end

function samplers.positive()
  return math.exp(8 * random() - 4)
end

-- All below the 0 that a careless maximum starts from, or that a masked load supplies.
function samplers.negative()
  return -samplers.positive()
end

function samplers.fraction()
  return random()
end

-- Often equal to each other and to 0.
function samplers.few_values()
  return random(-2, 2)
end

-- Each value comes about three times along the longer side, so that ties are far apart.
function samplers.tied(length)
  return random(math.ceil(length / 3) + 1)
end

function samplers.tied_negative(length)
  return -samplers.tied(length)
end

function samplers.grid(sampler, nrow, ncol)
  local length = math.max(nrow, ncol)
  return Grid.new(nrow, ncol, function()
    return sampler(length)
  end)
end

function samplers.indices(count, limit)
  local list = {}
  for k = 1, count do
    list[k] = random(math.max(limit, 1))
  end
  return list
end

return samplers
