-- layer:save and layer:load with quantized weights.
local Folder = require "spec.support.folder"
local blocks = require "spec.support.references.blocks"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

suite.on_each_device("a checkpoint in GGUF", function()
  local folder = Folder.new()

  local function network(seed, format)
    lumat.seed(seed)
    local layer = nn.Sequential { nn.Linear(40, 32), nn.Linear(32, 3) }
    return format and layer:compact(format) or layer
  end

  local function output_of(layer)
    return layer(lumat.ones(1, 40)):totable()
  end

  local function saved(layer, name)
    layer:save(folder:path(name))
    return folder:path(name)
  end

  it("keeps quantized weights as they are, in whichever format the layer had", function()
    local trained = network(1, "q4")
    local path = saved(trained, "a.GGUF")
    assert.equal("q4", lumat.open(path):dtype("0.weight"))
    for _, source in ipairs { path, (lumat.load(path)) } do
      for _, format in ipairs { "q4", "q8" } do
        local layer = network(2, format)
        local weight = layer[1].weight
        assert.same(output_of(trained), output_of(layer:load(source)))
        assert.same(
          { "q4", format == "q4" },
          { layer[1].weight:dtype(), layer[1].weight == weight }
        )
        layer:load(saved(network(3), "b.gguf")) -- which must not reach the source
      end
    end
  end)

  it("leaves parameters what they are, and gives them the weights' values", function()
    local trained, layer = network(1, "q8"), network(2)
    layer:load(saved(trained, "a.gguf"))
    assert.equal(layer[1].weight, layer:parameters()["0.weight"])
    assert.same(trained[1].weight:dequantize():totable(), layer[1].weight:totable())
  end)

  it("holds a quantized weight as the layer does, though floats are transposed", function()
    local function turned(seed, format)
      local layer = network(seed)
      nn.parameter(layer[1].weight, { transposed = true })
      return format and layer:compact(format) or layer
    end
    local trained = turned(1, "q8")
    local path = saved(trained, "a.gguf")
    assert.same(output_of(trained), output_of(turned(2, "q8"):load(path)))
    assert.same(trained[1].weight:dequantize():totable(), turned(2):load(path)[1].weight:totable())
    assert.same({ 40, 32 }, lumat.open(saved(turned(1), "b.gguf")):shape("0.weight"))
  end)

  it("is what a format that lumat does not make needs, and floats change nothing", function()
    local function with_q5(seed)
      local layer = network(seed)
      math.randomseed(seed)
      local weight = blocks.random_weight("q5_0", 3, 32):to { device = layer[2].weight:device() }
      members.replace(layer, { [layer[2].weight] = weight })
      return layer
    end
    local layer, other = with_q5(1), with_q5(2)
    local before = output_of(layer)
    suite.assert_fails(function()
      layer:load(saved(other, "a.safetensors"))
    end, '"1.weight" is in q5_0, which lumat reads but does not make')
    assert.same(before, output_of(layer))
    assert.same(output_of(other), output_of(layer:load(saved(other, "a.gguf"))))
  end)

  it("changes nothing if a weight is beyond the range of its format", function()
    local layer, other = network(1, "q8"), network(2)
    local before = output_of(layer)
    other[2].weight:fill(1e9)
    suite.assert_fails(function()
      layer:load(saved(other, "a.gguf"))
    end, "largest magnitude")
    assert.same(before, output_of(layer))
  end)
end)
