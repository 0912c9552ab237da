local lumat = require "lumat"
local suite = require "spec.support.suite"

local THREAD_COUNTS = { 1, 2, 7 }

local WITHOUT_PARAMETERS = [[
  rowsum colsum allsum rowvar colvar rownorm colnorm rowargmax colargmax
  softmax logsoftmax logsumexp rowcumsum normalize gelu
]]

local computations = {}
for name in WITHOUT_PARAMETERS:gmatch("%S+") do
  computations[name] = lumat[name]
end

function computations.softmax_grad(x)
  return lumat.softmax_grad(x, x)
end

function computations.sum_rows_by(x)
  local groups = {}
  for i = 1, x:nrow() do
    groups[i] = i % 3 + 1
  end
  return x:sum_rows_by(groups, 3)
end

function computations.rowtopk(x)
  return select(2, x:rowtopk(3))
end

function computations.randn(x)
  lumat.seed(5)
  return lumat.randn(x:nrow(), x:ncol(), { dtype = x:dtype(), device = x:device() })
end

suite.on_each_placement("results have the same bits with 1, 2 and 7 threads #large", function(opts)
  local inputs, threads_before
  setup(function()
    threads_before = lumat.threads()
    lumat.seed(1)
    inputs =
      { lumat.randn(9001, 13, opts), lumat.randn(61, 1100, opts), lumat.randn(2, 131101, opts) }
  end)

  teardown(function()
    lumat.set_threads(threads_before)
  end)

  for name, compute in pairs(computations) do
    it("in " .. name, function()
      for _, x in ipairs(inputs) do
        local first
        for _, count in ipairs(THREAD_COUNTS) do
          lumat.set_threads(count)
          local result = compute(x):to({ device = "cpu" })
          first = first or result
          assert.are.equal(0, lumat.ne(first, result):sum())
        end
      end
    end)
  end
end)
