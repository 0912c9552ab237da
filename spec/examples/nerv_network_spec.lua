local suite = require "spec.support.suite"

suite.on_each_device("examples/nerv_network.lua", function(device)
  it("learns rings that no linear classifier separates", function()
    local options = "--points 500 --hidden 16 --epochs 10 --device " .. device
    local output, status = suite.luajit("examples/nerv_network.lua " .. options)
    assert(status == 0, output)
    suite.assert_contains(output, "device: " .. device)
    local first = tonumber(output:match("epoch  1 of 10: cross%-entropy ([%d.]+)"))
    local last = tonumber(output:match("epoch 10 of 10: cross%-entropy ([%d.]+)"))
    assert(last < first / 3, output)
    assert(tonumber(output:match("test accuracy: ([%d.]+)%%")) >= 90, output)
  end)
end)
