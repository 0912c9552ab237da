-- Groups of very different sizes. operations_spec.lua has evenly filled ones.
local lumat = require "lumat"
local suite = require "spec.support.suite"

local CPU_DOUBLES = { dtype = "double", device = "cpu" }

suite.on_each_placement("sum_rows_by #large", function(opts)
  -- The CPU adds up to four columns in slices of 16,384 rows, and cuts wide rows into strips.
  for _, shape in ipairs { { 33000, 1 }, { 33001, 3 }, { 33001, 4 }, { 7000, 5 }, { 40, 4100 } } do
    local nrow, ncol = unpack(shape)
    it(("sums a %dx%d matrix of which one group has most rows"):format(nrow, ncol), function()
      lumat.seed(1)
      -- Whole numbers have exact sums. The first group and the last stay empty.
      local values = (lumat.rand(nrow, ncol, CPU_DOUBLES) * 100):floor()
      local groups = (lumat.rand(nrow, 1, CPU_DOUBLES) ^ 8 * 20 + 2):floor()
      local expected = lumat.mul(lumat.onehot(groups, 22, CPU_DOUBLES), values, 1, 0, "T")
      local sums = values:to(opts):sum_rows_by(groups, 22)
      assert.equal(0, lumat.ne(expected, sums:to(CPU_DOUBLES)):sum())
    end)
  end
end)
