-- Shapes at which only the CPU changes its method.
local Grid = require "spec.support.grid"
local Problem = require "spec.support.problem"
local cases = require "spec.support.cases"
local ffi = require "ffi"
local layouts = require "spec.support.layouts"
local lumat = require "lumat"
local reference = require "spec.support.references.reference"
local samplers = require "spec.support.samplers"
local suite = require "spec.support.suite"

local SKEWED = { inputs = { layouts.off_by_1, layouts.odd_stride }, out = layouts.off_by_3 }

local function check_both_ways(problem)
  problem:check_new { layouts.whole }
  problem:check_views(SKEWED)
end

local function describe_shapes(title, opts, names, shapes)
  for name in names:gmatch("%S+") do
    it(("%s, in %s"):format(title, name), function()
      for _, shape in ipairs(shapes) do
        check_both_ways(Problem.sampled(cases.named(name), opts, shape))
      end
    end)
  end
end

local function elements(matrix)
  return ffi.cast(matrix:dtype() .. "*", matrix:data()), matrix:stride()
end

local function describe_streaming(opts)
  local count = 2 ^ 20 * (opts.dtype == "float" and 6.1 or 3.1)

  -- Whole numbers add exactly, and the margins must stay as they are.
  local function check_sum(ncol, margin, repeats_row)
    local nrow = math.ceil(count / ncol)
    local a = lumat.arange(1, nrow * ncol, opts):reshape(nrow, ncol)
    local b = repeats_row and a:row(1) or a
    local whole = lumat.full(nrow, ncol + 2 * margin, -1, opts)
    whole:cols(margin + 1, margin + ncol):add(a, b)
    local values, stride = elements(whole)
    local wrong = 0
    for i = 0, nrow - 1 do
      for j = 1 - margin, ncol + margin do
        local sum = i * ncol + j + (repeats_row and j or i * ncol + j)
        local expected = j >= 1 and j <= ncol and sum or -1
        wrong = wrong + (values[i * stride + margin + j - 1] == expected and 0 or 1)
      end
    end
    assert.equal(0, wrong)
  end

  it("streams results of 24 MB past the cache", function()
    check_sum(1001, 0, false)
    check_sum(39, 0, true)
    check_sum(20011, 3, true)
  end)
end

local function describe_product_cuts(opts)
  for _, flags in ipairs { "NN", "NT", "TN", "TT" } do
    it("cuts a product among the threads, as " .. flags, function()
      local ta, tb = flags:sub(1, 1), flags:sub(2)
      local case = setmetatable({ parameters = { 2, 0, ta, tb } }, { __index = cases.named("mul") })
      function case.expect(a, b, alpha)
        return reference.product(
          ta == "T" and a:transposed() or a,
          tb == "T" and b:transposed() or b,
          alpha
        )
      end
      math.randomseed(1)
      for _, sizes in ipairs { { 131, 70, 33 }, { 29, 81, 133 } } do
        local nrow, inner, ncol = unpack(sizes)
        local a = samplers.grid(samplers.signed, nrow, inner)
        local b = samplers.grid(samplers.signed, inner, ncol)
        local inputs = { ta == "T" and a:transposed() or a, tb == "T" and b:transposed() or b }
        check_both_ways(Problem.new(case, opts, inputs))
      end
    end)
  end
end

-- Rows of moderate values are not shifted by their maximum, and the others are.
local function describe_mixed_softmax(opts)
  local SPOILERS = { 49.9, -49.9, 50.1, -50.1, 90, -120, -math.huge, 0 / 0 }

  local function mixed_rows(ncol)
    math.randomseed(ncol)
    local rows = {}
    for i = 1, 60 do
      local row, centre = {}, ({ 0, 0, 45, -45, 300, -300 })[i <= 20 and 1 or math.random(6)]
      for j = 1, ncol do
        row[j] = centre + math.random(-256, 256) / 64
      end
      if i > 20 and math.random(2) == 1 then
        row[({ 1, ncol, math.random(ncol) })[math.random(3)]] = SPOILERS[math.random(#SPOILERS)]
      end
      rows[i] = row
    end
    return lumat.matrix(rows, opts)
  end

  for _, ncol in ipairs { 17, 128, 129, 601 } do
    it(("gives moderate and other rows of %d their softmax, also alone"):format(ncol), function()
      local x = mixed_rows(ncol)
      check_both_ways(Problem.new(cases.named("softmax"), opts, { Grid.of(x) }))
      local together = x:softmax()
      for i = 1, x:nrow() do
        suite.assert_matrix(x:row(i):softmax():totable(), together:row(i))
      end
    end)
  end
end

for _, dtype in ipairs(suite.real_dtypes) do
  suite.on_cpu(("the CPU in %s #large"):format(dtype), function()
    local opts = { dtype = dtype, device = "cpu" }
    local threads_before = lumat.threads()
    setup(function()
      lumat.set_threads(2)
    end)
    teardown(function()
      lumat.set_threads(threads_before)
    end)

    describe_shapes(
      "gives narrow rows a lane each",
      opts,
      "rowsum rowmin rowvar rownorm rowargmax",
      { { 67, 3 }, { 2101, 4 }, { 67, 5 }, { 67, 12 }, { 67, 13 } }
    )
    describe_shapes(
      "joins narrow rows and cuts wide ones into strips",
      opts,
      "colsum colmax colvar normalize",
      { { 53, 39 }, { 3001, 39 }, { 40, 64 }, { 11, 513 }, { 3, 4097 } }
    )
    describe_shapes("takes many long rows whole", opts, "softmax", { { 8, 131073 } })
    describe_mixed_softmax(opts)
    describe_streaming(opts)
    describe_product_cuts(opts)

    it("adds a row to four rows abreast, also in place", function()
      for _, shape in ipairs { { 4, 16 }, { 7, 17 }, { 71, 35 } } do
        local nrow, ncol = unpack(shape)
        local x, expected = lumat.arange(1, nrow * ncol, opts):reshape(nrow, ncol), {}
        for i = 1, nrow do
          expected[i] = {}
          for j = 1, ncol do
            expected[i][j] = (i - 1) * ncol + 2 * j
          end
        end
        local row = x:row(1):clone()
        suite.assert_matrix(expected, x + row)
        suite.assert_matrix(expected, x:add(x, row))
      end
    end)

    it("keeps a NaN to its own row among rows that go abreast", function()
      local x = lumat.arange(1, 8 * 40, opts):reshape(8, 40)
      x:set(3, 17, 0 / 0)
      local expected = { { 40 }, { 80 }, { 0 / 0 }, { 160 }, { 200 }, { 240 }, { 280 }, { 320 } }
      suite.assert_matrix(expected, x:rowmax())
    end)

    it("tells infinities from NaN in the extremes of statistics", function()
      local inf, nan = math.huge, 0 / 0
      local stats =
        lumat.matrix({ { inf, 1, nan, inf }, { 2, nan, 1, -inf }, { 3, 0, 2, 0 } }, opts):colstats()
      suite.assert_matrix({ { 2, nan, nan, -inf } }, stats:min())
      suite.assert_matrix({ { inf, nan, nan, inf } }, stats:max())
    end)
  end)
end
