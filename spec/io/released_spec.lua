-- Files that release 0.1.0 wrote must open whole. released/write.lua says how they were made.
local Folder = require "spec.support.folder"
local lumat = require "lumat"
local nn = require "lumat.nn"
local scenario = require "spec.io.released.scenario"
local suite = require "spec.support.suite"

local FOLDER = "spec/io/released/"
local ROUNDING = { float = 1e-5, double = 1e-13 }

local recorded = {}
for line in io.lines(FOLDER .. "values.txt") do
  local group, name, numbers = line:match("^(%S+) (%S+) (.*)")
  local row = {}
  for number in numbers:gmatch("%S+") do
    row[#row + 1] = tonumber(number)
  end
  recorded[group] = recorded[group] or {}
  recorded[group][name] = row
end

local function assert_as_recorded(group, matrices, tolerance)
  for name in pairs(matrices) do
    assert(recorded[group][name], name .. " was not recorded")
  end
  for name, row in pairs(recorded[group]) do
    suite.assert_matrix({ row }, matrices[name]:reshape(1, #row), tolerance)
  end
end

suite.on_cpu("from release 0.1.0,", function()
  local folder = Folder.new()

  for _, run in ipairs(scenario.RUNS) do
    it(("a checkpoint and the state of %s load exactly, and resume"):format(run.class), function()
      local model = scenario.model(run.dtype):load(FOLDER .. run.name .. ".model")
      assert_as_recorded(run.name .. ".model", scenario.model_values(model))

      local optimizer = nn[run.class](model:parameters()):load(FOLDER .. run.name .. ".optimizer")
      assert.equal(3, optimizer.steps)
      for name, setting in pairs(run.opts) do
        assert.same(setting, optimizer[name])
      end
      optimizer:save(folder:path("state.safetensors"))
      assert_as_recorded(run.name .. ".optimizer", (lumat.load(folder:path("state.safetensors"))))

      scenario.train(model, optimizer, 4, 6)
      assert_as_recorded(run.name .. ".resumed", scenario.model_values(model), ROUNDING[run.dtype])
    end)
  end

  it("statistics load, alone and by name, and take further rows", function()
    local function assert_stats(group, stats)
      assert_as_recorded(group, scenario.stats_values(stats), ROUNDING.double)
    end
    local speakers = lumat.load_stats(FOLDER .. "speakers.stats")
    assert_stats("ann", speakers.ann)
    assert_stats("bob", speakers.bob)
    local ann = lumat.load_stats(FOLDER .. "one.stats")
    assert_stats("ann", ann)
    ann:update(scenario.batch(3, "double"))
    assert_stats("ann.updated", ann)
  end)
end)
