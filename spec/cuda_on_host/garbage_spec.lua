-- How much of a GPU dropped results hold, and what that asks of the driver.
local probe = require "spec.cuda_on_host.probe"
local suite = require "spec.support.suite"

if not probe then
  return
end

local CARD_MB = 16384

-- The numbers that the source prints. Each cudaFree comes with a wait, and nothing else here does.
local function results_of(source)
  local output = suite.output_of([[
    local lumat, probe = require "lumat", require "spec.cuda_on_host.probe"
    local function drop(count, megabytes)
      for _ = 1, count do lumat.empty(megabytes, 2 ^ 18, { device = "cuda" }) end
    end
    local function frees_in(action) return probe.counts_of(action).waits or 0 end
    local function peak() return lumat.memory("cuda").peak / 2 ^ 20 end
  ]] .. source)
  local first, second = output:match("^(%S+)\t(%S+)$")
  return tonumber(first), tonumber(second)
end

describe("results that are dropped on the stand-in", function()
  it("take an eighth of the card at most beside a large heap, and are never freed", function()
    local frees, peak = results_of [[
      local heap = {}
      for i = 1, 5e5 do heap[i] = { i } end
      print(frees_in(function() drop(400, 16) end), peak())
    ]]
    assert.equal(0, frees)
    assert.is_true(peak <= CARD_MB / 8)
  end)

  it("are reused soon beside a small heap", function()
    local frees, peak = results_of "print(frees_in(function() drop(400, 1) end), peak())"
    assert.equal(0, frees)
    assert.is_true(peak < 300)
  end)

  it("are reused on a full card, whose cache stays", function()
    local frees, refusals = results_of [[
      lumat.empty(1, 2 ^ 18, { device = "cuda" }):free()
      collectgarbage("stop")
      drop(3, 2)
      local was_refused, problem
      print(frees_in(function()
        was_refused, problem = probe.failing("allocations", 1, nil, function() drop(20, 2) end)
      end), assert(not problem, problem) and was_refused and 1 or 0)
    ]]
    assert.same({ 0, 1 }, { frees, refusals })
  end)
end)
