-- The errors that lumat allows itself, relative to the scale that the reference gives each value.
local dtypes = require "spec.support.dtypes"

local function ulps(count)
  return { float = count * dtypes.float.epsilon, double = count * dtypes.double.epsilon }
end

return {
  ulps = ulps,
  sum = { float = 1e-6, double = 2e-15 },
  variance = { float = 1e-5, double = 1e-12 },
  softmax = { float = 1e-5, double = 1e-13 },
  product = { float = 2e-6, double = 4e-15 },
}
