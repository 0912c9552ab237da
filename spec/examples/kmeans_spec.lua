local suite = require "spec.support.suite"

local SMALL = "examples/kmeans.lua --points 400 --clusters 4 --features 16"

suite.on_each_device("examples/kmeans.lua", function(device)
  it("finds the blobs", function()
    local output, status = suite.luajit(SMALL .. " --device " .. device)
    assert(status == 0, output)
    suite.assert_contains(output, "device: " .. device, ", 0 points changed cluster")
    assert(tonumber(output:match("purity: ([%d.]+)%%")) >= 99, output)

    local distance = math.huge
    for text in output:gmatch("mean squared distance ([%d.]+)") do
      assert(tonumber(text) <= distance, output)
      distance = tonumber(text)
    end
    -- Each of the 16 features has a variance of 1 within a blob.
    suite.assert_near(16, distance, 1)
  end)
end)

suite.on_cpu("examples/kmeans.lua", function()
  it("depends on the seed and nothing else", function()
    local function run(seed)
      return (suite.luajit(SMALL .. " --device cpu --seed " .. seed))
    end
    local first = run(1)
    assert.equal(first, run(1))
    assert.not_equal(first, run(2))
  end)

  it("refuses more clusters than points", function()
    local output, status = suite.luajit("examples/kmeans.lua --points 3 --clusters 4")
    assert.equal(1, status)
    suite.assert_contains(output, "--clusters is 4, but --points is only 3")
  end)
end)
