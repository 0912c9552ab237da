--- lumat's side of fused.py. Arguments: the rows, the columns and the device.
local lumat = require "lumat"
local serve = require "bench.harness.serve"
local timing = require "bench.harness.timing"
local fn = lumat.fn

local nrow = tonumber(arg[1]) --[[@as integer]]
local ncol = tonumber(arg[2]) --[[@as integer]]
lumat.set_default { device = arg[3] }
lumat.seed(0)
local x, y, out = lumat.randn(nrow, ncol), lumat.randn(nrow, ncol), lumat.zeros(nrow, ncol)

local formula = lumat.kernel(function(a, b)
  return fn.relu(a * b + 0.5) * (a - b) + fn.abs(a) * 0.25
end)

-- stylua: ignore
local cases = {
  new = function() return formula(x, y) end,
  into = function() return formula:into(out, x, y) end,
  rowsum = function() return formula:rowsum(x, y) end,
  colsum = function() return formula:colsum(x, y) end,
}

function cases.gradient()
  local total, grads = lumat.grad(function()
    return formula:allsum(x, y)
  end, { x, y })
  return total, grads[1], grads[2]
end

local requests = {}

--- Saves the inputs, and the results of each case as "CASE.1", "CASE.2", ...
function requests.check(words)
  local entries = { x = x, y = y }
  for case, compute in pairs(cases) do
    for k, result in ipairs { compute() } do
      entries[case .. "." .. k] = result
    end
  end
  lumat.save(words[1], entries)
  return {}
end

-- Asked first, while the peak is still that of the inputs.
function requests.memory()
  local before = lumat.memory().in_use
  cases.rowsum()
  return { lumat.memory().peak - before }
end

function requests.time(words)
  return timing.each(words[2], cases[words[1]])
end

serve(requests)
