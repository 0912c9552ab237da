--- lumat's side of bench/product/products.py, which describes the requests that it answers.
local lumat = require "lumat"
local sample = require "bench.harness.sample"
local seconds = require "bench.harness.clock"
local serve = require "bench.harness.serve"

local inputs, forms = {}, {}

---@type table<string, fun(words: string[]): table>
local requests = {}

function requests.load(words)
  inputs, forms = {}, {}
  collectgarbage()
  inputs = lumat.load(words[1])
  local weight = inputs.weight
  local transposed = weight:trans()
  for form, stored in pairs {
    float = weight,
    bfloat16 = weight:to { dtype = "bfloat16" },
    half = weight:to { dtype = "half" },
    q8 = lumat.quantize(weight),
  } do
    forms[form] = function(x)
      return lumat.linear(x, stored)
    end
  end
  function forms.autocast(x)
    return lumat.autocast("bfloat16", lumat.linear, x, weight)
  end
  function forms.mm(x)
    return x * transposed
  end
  return {}
end

function requests.forms()
  return { "float", "mm", "autocast", "bfloat16", "half", "q8" }
end

function requests.sample(words)
  return sample(forms[words[2]](inputs[words[1]]), { unpack(words, 3) })
end

function requests.time(words)
  local x, call, count = inputs[words[1]], forms[words[2]], tonumber(words[3])
  call(x):free()
  local start = seconds()
  for _ = 1, count do
    call(x):free()
  end
  return { (seconds() - start) / count }
end

serve(requests)
