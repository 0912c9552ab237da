local Folder = require "spec.support.folder"
local lumat = require "lumat"
local pretrained = require "spec.support.pretrained"
local python = require "spec.support.python"
local suite = require "spec.support.suite"

local MODEL = "resnet18.a1_in1k"

suite.on_cpu("examples/recognize.lua", function()
  local folder = Folder.new()
  local it_with_both = pretrained.path(MODEL) and python.it or pretrained.it_with(MODEL)

  it_with_both("names the five classes that Pillow and PyTorch find", function()
    local model = pretrained.path(MODEL)
    python.run("spec/examples/recognize.py", folder.root, model .. "/model.safetensors")
    local chances, classes = lumat.load(folder:path("chances.npy"), { device = "cpu" }):rowtopk(5)
    local names = ('{"id2label": {"%d": "caf\\u00e9, 100%%"}}'):format(classes:get(1, 1) - 1)
    local output, status = suite.luajit(
      ("examples/recognize.lua --device cpu --model %s --names %s %s"):format(
        model,
        folder:write("config.json", names),
        folder:path("photo.png")
      )
    )
    assert(status == 0, output)
    local count = 0
    for percent, class in output:gmatch("([%d.]+)%%  class +(%d+)") do
      count = count + 1
      assert.equal(classes:get(1, count) - 1, tonumber(class))
      suite.assert_near(100 * chances:get(1, count), tonumber(percent), 0.06)
    end
    assert.equal(5, count)
    assert.matches("^[^\n]*  café, 100%%\n", output)

    local by_name = "examples/recognize.lua --device cpu " .. folder:path("photo.png")
    suite.assert_contains(suite.luajit(by_name), "%  class ", "add --names")
  end)
end)
