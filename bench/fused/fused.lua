--- lumat's side of bench/fused/fused.py. Arguments: the rows, the columns and the device.
local lumat = require "lumat"
local now = require "bench.harness.clock"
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

--- Saves the inputs, and the results of each case as "CASE.1", "CASE.2", ...
---@param path string
local function save(path)
  local entries = { x = x, y = y }
  for case, compute in pairs(cases) do
    for k, result in ipairs { compute() } do
      entries[case .. "." .. k] = result
    end
  end
  lumat.save(path, entries)
end

io.stdout:setvbuf("line")
print(("lumat %s, %d threads"):format(lumat._VERSION, lumat.threads()))
for request in io.lines() do
  if request == "memory" then -- asked first, while the peak is still that of the inputs
    local before = lumat.memory().in_use
    cases.rowsum()
    print(lumat.memory().peak - before)
  elseif request:find("^check ") then
    save(request:match(" (.*)"))
    print("done")
  else
    local case, calls = request:match("(%a+) (%d+)")
    local seconds = {}
    for k = 1, tonumber(calls) do
      local start = now()
      cases[case]()
      seconds[k] = now() - start
    end
    print(table.concat(seconds, " "))
  end
end
