-- Made the files in this folder. It was run once, from the repository's root, with a build of
-- release 0.1.0 (commit b9226f5): luajit spec/io/released/write.lua
--
-- Do not run it with a later build: the files stand for those that users of that release have.
-- Each line of values.txt is a group, a name, and the values that the release held in memory.
local lumat = require "lumat"
local nn = require "lumat.nn"
local scenario = require "spec.io.released.scenario"

local FOLDER = "spec/io/released/"

local lines = {}
local function record(group, matrices)
  for name, matrix in pairs(matrices) do
    local words = { group, name }
    for _, row in ipairs(matrix:totable()) do
      for _, value in ipairs(row) do
        words[#words + 1] = ("%.17g"):format(value)
      end
    end
    lines[#lines + 1] = table.concat(words, " ") .. "\n"
  end
end

lumat.seed(1)
for _, run in ipairs(scenario.RUNS) do
  local model = scenario.model(run.dtype)
  local optimizer = nn[run.class](model:parameters(), run.opts)
  scenario.train(model, optimizer, 1, 3)
  model:save(FOLDER .. run.name .. ".model")
  optimizer:save(FOLDER .. run.name .. ".optimizer")
  record(run.name .. ".model", scenario.model_values(model))
  for key, state in pairs(optimizer.state) do
    for name, matrix in pairs(state) do
      record(run.name .. ".optimizer", { [key .. "." .. name] = matrix })
    end
  end
  scenario.train(model, optimizer, 4, 6)
  record(run.name .. ".resumed", scenario.model_values(model))
end

local ann, bob = scenario.batch(1, "float"):colstats(), scenario.batch(2, "double"):colstats()
ann:save(FOLDER .. "one.stats")
lumat.save_stats(FOLDER .. "speakers.stats", { ann = ann, bob = bob })
record("ann", scenario.stats_values(ann))
record("bob", scenario.stats_values(bob))
ann:update(scenario.batch(3, "double"))
record("ann.updated", scenario.stats_values(ann))

table.sort(lines)
local file = assert(io.open(FOLDER .. "values.txt", "w"))
assert(file:write(table.concat(lines)) and file:close())
