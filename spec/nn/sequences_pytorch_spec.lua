-- Recurrent layers and CTC over random geometries, here and in PyTorch.
local Folder = require "spec.support.folder"
local assert_close = require("lumat.testing").assert_close
local check = require "lumat.check"
local dice = require "spec.support.mistakes.dice"
local gradients = require "spec.support.gradients"
local json = require "dkjson"
local lumat = require "lumat"
local nn = require "lumat.nn"
local python = require "spec.support.python"

local CASES_OF_EACH, WITHIN = 12, { rtol = 0, atol = 1e-10 }

local function random_list(count, least, most)
  local list, total = {}, 0
  for k = 1, count do
    list[k] = math.random(least, most)
    total = total + list[k]
  end
  return list, total
end

-- A case has settings and inputs for PyTorch, and lumat's results under the same names as there.
local function recurrent_case(kind)
  local size, lengths, rows = math.random(20), random_list(math.random(14), 1, math.random(8))
  local opts =
    { num_layers = math.random(3), bidirectional = dice.chance(0.5), bias = dice.chance(0.8) }
  local layer = nn[kind](math.random(5), size, opts)
  local width = opts.num_layers * (opts.bidirectional and 2 or 1) * size
  local inputs = { x = lumat.randn(rows, layer.input_size), h = lumat.randn(#lengths, width) }
  inputs.c = kind == "LSTM" and lumat.randn(#lengths, width) or nil
  local params = layer:parameters()
  params.x, params.h, params.c = inputs.x, inputs.h, inputs.c
  local _, results, y, last = lumat.grad(function()
    local y, _, last = layer(inputs.x, lengths, { h = inputs.h, c = inputs.c })
    return y:sin():allsum() + lumat.concat_rows({ last.h, last.c }):sin():allsum(), y, last
  end, params)
  results.y, results.last_h, results.last_c = y, last.h, last.c
  local settings = { kind = kind, size = size, lengths = lengths, opts = opts }
  return { settings = settings, inputs = inputs, results = results, layer = layer }
end

local function ctc_case()
  local classes, lengths, rows = math.random(2, 9), random_list(math.random(4), 1, 30)
  local opts = { lengths = lengths, blank = math.random(classes), zero_infinity = true }
  opts.reduction = dice.one_of("mean", "sum", "none")
  local targets = {}
  for k, length in ipairs(lengths) do
    targets[k] = random_list(math.random(0, math.ceil(0.7 * length)), 1, classes - 1)
    for position, label in ipairs(targets[k]) do
      targets[k][position] = label < opts.blank and label or label + 1
    end
  end
  local inputs = { x = 2 * lumat.randn(rows, classes) }
  local _, results, loss = lumat.grad(function()
    local loss = nn.ctc_loss(inputs.x:logsoftmax(), targets, opts)
    return (loss ^ 2):allsum(), loss
  end, inputs)
  results.loss = loss
  return { settings = { targets = targets, opts = opts }, inputs = inputs, results = results }
end

local function assert_alike(expected, actual, factor)
  assert.same(check.sorted_keys(expected), check.sorted_keys(actual))
  for name, matrix in pairs(expected) do
    assert_close(actual[name], matrix * (factor or 1), WITHIN)
  end
end

gradients.in_double("PyTorch", function()
  local folder = Folder.new()

  python.it("agrees on LSTM, GRU and CTC, and exchanges their checkpoints", function()
    local function path(number, role)
      return folder:path(("%d.%s.safetensors"):format(number, role))
    end
    math.randomseed(1)
    local cases = {}
    for _ = 1, CASES_OF_EACH do
      table.insert(cases, recurrent_case("LSTM"))
      table.insert(cases, recurrent_case("GRU"))
      table.insert(cases, ctc_case())
    end
    for number, case in ipairs(cases) do
      folder:write(number .. ".json", json.encode(case.settings))
      lumat.save(path(number, "in"), case.inputs)
      if case.layer then
        case.layer:save(path(number, "ours"))
      end
    end
    python.run("spec/nn/sequences.py", folder.root)
    for number, case in ipairs(cases) do
      assert_alike(lumat.load(path(number, "out")), case.results)
      if case.layer then
        local loaded = case.layer:load(path(number, "theirs")):parameters()
        assert_alike(lumat.load(path(number, "ours")), loaded, 2)
      end
    end
  end)
end)
