-- A GPU that runs out of memory, or refuses a launch, at each point of an operation in turn.
local lumat = require "lumat"
local probe = require "spec.cuda_on_host.probe"
local suite = require "spec.support.suite"

if not probe then
  return
end

local opts = { dtype = "float", device = suite.gpu }
local CPU = { device = "cpu" }

local halved = lumat.kernel(function(x)
  return x / 2
end)

-- Each changes a matrix of this shape, in a way that shows if it is done twice.
-- stylua: ignore
local OPERATIONS = {
  ["a sum of long rows"] = { 2, 8200, function(x) x:col(1):rowsum(x) end },
  ["a sum of long columns"] = { 2100, 8, function(x) x:row(1):colsum(x) end },
  ["softmax"] = { 3, 70, function(x) x:softmax(x) end },
  ["normalize"] = { 5, 4, function(x) x:rows(1, 4):normalize(x:rows(2, 5)) end },
  ["rowcumsum"] = { 1, 8200, function(x) x:rowcumsum(x) end },
  ["a map of an odd size"] = { 1, 65537, function(x) x:add(x, x) end },
  ["a product"] = { 4, 4, function(x) x:mul(x, x, 1, 1) end },
  ["linear"] = { 4, 4, function(x) x:linear(x:clone(), x:clone(), lumat.ones(1, 4, opts)) end },
  ["a rounded product"] = { 17, 129, function(x)
    lumat.autocast("bfloat16", x.mul, x, x:cols(1, 2):clone(), x:rows(1, 2):clone(), 1, 1)
  end },
  ["attention"] = { 4, 4, function(x) x:attention(x, x, x, { lengths = { 1, 3 } }) end },
  ["rope"] = { 3, 4, function(x) x:rope(x, { first = 2, lengths = { 1, 2 } }) end },
  ["take_rows"] = { 3, 4, function(x) x:take_rows(x, { 2, 3, 1 }) end },
  ["sum_rows_by"] = { 2, 4, function(x) x:sum_rows_by(x, { 2, 2 }, 2) end },
  ["a radix sort"] = { 2, 70, function(x) x:copy((x:rowsort())) end },
  ["a fused kernel"] = { 3, 4, function(x) halved:into(x:rows(1, 2), x:rows(2, 3)) end },
  ["a wide cross_entropy"] = { 1, 8200, function(x) x:col(1):cross_entropy(x, { 2 }) end },
  ["checked indices"] = { 2, 3, function(x) x:col(1):pick(x, lumat.full(2, 1, 3, opts)) end },
  ["a copy from the CPU"] = { 3, 4, function(x) x:cols(2, 3):copy(lumat.ones(3, 2, CPU)) end },
}

local function assert_equal(expected, x)
  assert.equal(0, lumat.ne(expected, x:to(CPU)):sum())
end

-- Calls attempt(n, run, x, before, after) for n = 1, 2, ... until that has reached no failure.
-- run() changes x from `before` to `after`, with no memory and no kernel left from earlier.
local function for_each_failure(operation, attempt)
  local nrow, ncol, change = unpack(operation)
  lumat.seed(1)
  local before = lumat.rand(nrow, ncol, { dtype = "float", device = "cpu" })
  local x = before:to(opts)
  local function run()
    change(x)
  end
  run()
  local after, n = x:to(CPU), 0
  repeat
    n = n + 1
    x:copy(before)
    collectgarbage()
    lumat.empty_cache()
    probe.unload_kernels()
  until not attempt(n, run, x, before, after)
  return n - 1
end

-- The failure must be an error that leaves x as it was, and the next run must work.
local function assert_survives(kind, cause, operation)
  return for_each_failure(operation, function(n, run, x, before, after)
    local was_reached, message = probe.failing(kind, n, nil, run)
    if was_reached then
      assert.matches(cause, message)
      assert_equal(before, x)
      run()
    end
    assert_equal(after, x)
    return was_reached
  end)
end

describe("on the stand-in", function()
  for title, operation in pairs(OPERATIONS) do
    it(title .. " survives running out of memory at any point", function()
      assert.is_true(assert_survives("allocations", "out of memory", operation) > 0)
    end)

    it(title .. " is done just once when memory comes back", function()
      for_each_failure(operation, function(n, run, x, _, after)
        local was_reached, message = probe.failing("allocations", n, n, run)
        assert.is_nil(message)
        assert_equal(after, x)
        return was_reached
      end)
    end)

    it(title .. " survives a refused launch at any point", function()
      assert.is_true(assert_survives("launches", "failed", operation) > 0)
    end)
  end

  it("what is made only once can fail, and is made at the next try", function()
    local output = suite.output_of([[
      local lumat = require "lumat"
      local probe = require "spec.cuda_on_host.probe"
      local opts = { device = "cuda" }
      local x, out = lumat.ones(2, 2, opts), lumat.zeros(2, 2, opts)
      local tripled = lumat.kernel(function(a) return 3 * a end)
      for _, action in ipairs {
        function() out:mul(x, x) end,
        function() tripled:into(out, x) end,
        function() out:copy(lumat.ones(2, 2, { device = "cpu" })) end,
      } do
        local _, message = probe.failing("allocations", 1, nil, action)
        local kept = out:get(2, 2)
        action()
        print(message:match("lumat%.[%w:]+: (.*) %[cause: out_of_memory%]$"), kept, out:get(2, 2))
      end
    ]])
    assert.equal(
      "cuBLAS is probably out of memory: allocation failed\t0\t2\n"
        .. "CUDA failed while loading a kernel: out of memory\t2\t3\n"
        .. "CUDA failed while copying to the GPU: out of memory\t3\t1",
      output
    )
  end)
end)
