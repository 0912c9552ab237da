--- Series and parallel networks of resistors: their exact resistance, and their notation.
local ffi = require "ffi"

--- A resistor is a whole number of some unit. Any other network joins two smaller ones.
---@alias resistors.Network integer|resistors.Join

---@class resistors.Join
---@field joint "+"|"|" in series or in parallel
---@field [integer] resistors.Network

local network = {}

--- Takes Lua numbers as well as the values in a kernel.
---@generic T: lumat.Element
---@param a T
---@param b T
---@return T
function network.parallel(a, b)
  return a * b / (a + b)
end

--- Both results are sums of products of different resistors, each product at most once. So they
--- are below the product of 1 + r over all resistors r.
---@param net resistors.Network
---@return any numerator, any denominator as uint64_t
local function unreduced(net)
  if type(net) == "number" then
    return ffi.new("uint64_t", net), ffi.new("uint64_t", 1)
  end
  local a, b = unreduced(net[1])
  local c, d = unreduced(net[2])
  if net.joint == "+" then
    return a * d + c * b, b * d
  end
  return a * c, a * d + c * b
end

--- The resistance in ohms.
---@param net resistors.Network
---@param units_per_ohm integer
---@return number ohms
---@return string fraction exact, and in lowest terms
function network.resistance(net, units_per_ohm)
  local numerator, denominator = unreduced(net)
  denominator = denominator * units_per_ohm
  local divisor, remainder = numerator, denominator
  while remainder ~= 0 do
    divisor, remainder = remainder, divisor % remainder
  end
  numerator, denominator = numerator / divisor, denominator / divisor
  return tonumber(numerator) / tonumber(denominator), ("%d/%d"):format(numerator, denominator)
end

--- As in "(1 + 1.2) | 1.5". Parentheses stand wherever the two joints meet.
---@param net resistors.Network
---@param units_per_ohm integer
---@param outer_joint? string of the network that this one is a side of
---@return string
function network.format(net, units_per_ohm, outer_joint)
  if type(net) == "number" then
    return ("%g"):format(net / units_per_ohm)
  end
  local text = ("%s %s %s"):format(
    network.format(net[1], units_per_ohm, net.joint),
    net.joint,
    network.format(net[2], units_per_ohm, net.joint)
  )
  return (outer_joint or net.joint) == net.joint and text or "(" .. text .. ")"
end

return network
