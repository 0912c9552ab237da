-- The kernels of nn.LSTM and nn.GRU, against a loop over the cells, which are chains of operations.
local assert_close = require("lumat.testing").assert_close
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local REFERENCE = { dtype = "double", device = "cpu" }
local TOLERANCES = { float = 1e-5, double = 1e-13 }

local function repeated(count, length)
  local lengths = {}
  for k = 1, count do
    lengths[k] = length
  end
  return lengths
end

-- The CPU packs the weight for many sequences, and gives each thread its own from six on.
local GEOMETRIES = {
  ["one sequence"] = { size = 5, lengths = { 4 } },
  ["one step"] = { size = 16, lengths = repeated(13, 1) },
  ["a few sequences, some empty"] = { size = 19, lengths = { 0, 3, 5, 5, 1, 0, 4, 0 } },
  ["many sequences"] = { size = 9, lengths = { 2, 0, 5, 4, unpack(repeated(15, 4)) } },
}

-- The outputs of one direction for one sequence, and then its last h and c.
local function run_cell(cell, x, direction, h, c)
  local outputs = {}
  for step = 1, x:nrow() do
    local row = direction == 1 and step or x:nrow() + 1 - step
    h, c = cell(x:row(row), h, c)
    outputs[row] = h
  end
  return #outputs > 0 and lumat.concat_rows(outputs) or h:rows(1, 0), h, c
end

-- What the bidirectional layer with these parameters should return.
local function run_cells(kind, params, lengths)
  local size, results = params.weight_hh_l0:ncol(), { y = {}, h = {}, c = {} }
  for direction, suffix in ipairs { "_l0", "_l0_reverse" } do
    local cell, ys, hs, cs, last = nn[kind .. "Cell"](params.x:ncol(), size), {}, {}, {}, 0
    for name in pairs(cell:parameters()) do
      cell[name] = params[name .. suffix]
    end
    for k, length in ipairs(lengths) do
      local function first(state)
        return state and state:row(k):cols((direction - 1) * size + 1, direction * size)
      end
      local x = params.x:rows(last + 1, last + length)
      ys[k], hs[k], cs[k] = run_cell(cell, x, direction, first(params.h), first(params.c))
      last = last + length
    end
    results.y[direction], results.h[direction] = lumat.concat_rows(ys), lumat.concat_rows(hs)
    results.c[direction] = params.c and lumat.concat_rows(cs)
  end
  local state = { h = lumat.concat_cols(results.h), c = params.c and lumat.concat_cols(results.c) }
  return lumat.concat_cols(results.y), lengths, state
end

-- A layer, and its parameters with an input and a first state among them.
local function problem(kind, size, lengths, opts)
  lumat.seed(1)
  local layer = nn[kind](3, size, { bidirectional = true }):to(opts)
  local params, rows = layer:parameters(), lumat.matrix(lengths, REFERENCE):sum()
  params.x, params.h = lumat.randn(rows, 3, opts), lumat.randn(#lengths, 2 * size, opts)
  params.c = kind == "LSTM" and lumat.randn(#lengths, 2 * size, opts) or nil
  return params,
    function()
      return layer(params.x, lengths, { h = params.h, c = params.c })
    end
end

-- The gradients of a loss to which each output and each last state adds, and those themselves.
local function results_of(run, params)
  local _, results, outputs = lumat.grad(function()
    local y, _, state = run()
    local outputs = lumat.concat_rows { y, state.h, state.c }
    return (3 * outputs):sin():allsum(), outputs
  end, params)
  results.outputs = outputs
  return results
end

suite.on_each_placement("a recurrent layer", function(opts)
  for _, kind in ipairs { "LSTM", "GRU" } do
    for title, geometry in pairs(GEOMETRIES) do
      it(("%s equals a loop over its cell, for %s"):format(kind, title), function()
        local params, run = problem(kind, geometry.size, geometry.lengths, opts)
        local exact = {}
        for name, matrix in pairs(params) do
          exact[name] = matrix:to(REFERENCE)
        end
        local expected = results_of(function()
          return run_cells(kind, exact, geometry.lengths)
        end, exact)
        local results, y = results_of(run, params), run()
        for name, matrix in pairs(expected) do
          local tolerance = TOLERANCES[opts.dtype] * matrix:abs():max()
          assert_close(results[name], matrix, { rtol = 0, atol = tolerance })
        end
        assert_close(y, results.outputs:rows(1, y:nrow()), { rtol = 0, atol = 0 })
      end)
    end
  end

  it("saturates without overflow, and keeps a NaN within its sequence", function()
    local x = lumat.matrix({ { 1e30 }, { -1e30 }, { 0 / 0 }, { 1 }, { 1 } }, opts)
    for _, layer in ipairs { nn.LSTM(1, 9), nn.GRU(1, 9) } do
      local y = layer:to(opts)(x, { 2, 2, 1 })
      suite.assert_matrix({ { 9 }, { 9 }, { 0 }, { 0 }, { 9 } }, lumat.le(y:abs(), 1):rowsum())
    end
  end)
end)

suite.on_cpu("a recurrent layer has the same bits with 1, 2 and 7 threads #large", function()
  local threads_before = lumat.threads()
  teardown(function()
    lumat.set_threads(threads_before)
  end)

  for _, count in ipairs { 2, 36, 45 } do
    it(("for %d sequences"):format(count), function()
      local lengths = { 3, 0, unpack(repeated(count - 2, 4)) }
      local params, run = problem("LSTM", 63, lengths, { dtype = "float", device = "cpu" })
      local first
      for _, threads in ipairs { 1, 2, 7 } do
        lumat.set_threads(threads)
        local results = results_of(run, params)
        first = first or results
        for name, matrix in pairs(results) do
          assert.equal(0, lumat.ne(first[name], matrix):sum(), name)
        end
      end
    end)
  end
end)
