local suite = require "spec.support.suite"

suite.on_cpu("examples/classify.lua", function()
  it("reaches 80% on Fashion-MNIST in one epoch", function()
    local output, status = suite.luajit("examples/classify.lua --device cpu --epochs 1")
    assert(status == 0, output)
    assert(tonumber(output:match("test accuracy: ([%d.]+)%%")) >= 80, output)
  end)

  it("names the file that it misses", function()
    local output, status = suite.luajit("examples/classify.lua --device cpu --data no-such-folder")
    assert.equal(1, status)
    suite.assert_contains(output, "no-such-folder/train-images-idx3-ubyte.gz: No such file")
    assert.not_matches("traceback", output)
  end)
end)
