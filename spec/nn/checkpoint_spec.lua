-- What layer:load takes from other programs' checkpoints, and what it refuses.
local Folder = require "spec.support.folder"
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local Holder = nn.class("Holder")

function Holder:init(fields)
  for name, value in pairs(fields) do
    self[name] = value
  end
end

suite.on_each_placement("a checkpoint", function(opts)
  local folder = Folder.new()

  local function zeros(nrow, ncol, role)
    return nn.parameter(lumat.zeros(nrow, ncol, opts), role)
  end

  local function saved(name, matrices, save_opts)
    lumat.save(folder:path(name), matrices, save_opts)
    return folder:path(name)
  end

  local function assert_refused(layer, source, load_opts, ...)
    suite.assert_fails(function()
      layer:load(source, load_opts)
    end, "checkpoint_spec.lua:", ...)
    for _, matrix in pairs(layer:parameters()) do
      suite.assert_matrix(0, matrix)
    end
  end

  it("keeps any shape, and takes that shape or its matrix", function()
    local layer, ones =
      Holder { w = zeros(16, 18, { shape = { 16, 2, 3, 3 } }) }, { w = lumat.ones(16, 18) }
    layer:to { dtype = "double" }:save(folder:path("own"))
    assert.same({ 16, 2, 3, 3 }, lumat.open(folder:path("own")):shape("w"))
    local channels_last = saved("a.safetensors", ones, { shapes = { w = { 16, 3, 3, 2 } } })
    assert_refused(layer, channels_last, nil, '"w" is a 16x3x3x2 tensor, but must be 16x2x3x3')
    suite.assert_matrix(1, layer:load(saved("flat.safetensors", ones)).w)
    suite.assert_matrix(0, layer:load(folder:path("own")).w)
  end)

  it("may be sharded, or an .npz", function()
    saved("1.safetensors", { a = lumat.full(1, 2, 1) })
    saved("2.safetensors", { b = lumat.full(2, 1, 2) })
    local index = '{"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}'
    index = folder:write("model.safetensors.index.json", index)
    for _, path in ipairs { index, saved("a.npz", (lumat.load(index))) } do
      local layer = Holder({ a = zeros(1, 2), b = zeros(2, 1) }):load(path)
      assert.same({ { { 1, 1 } }, { { 2 }, { 2 } } }, { layer.a:totable(), layer.b:totable() })
    end
  end)

  it("whose last tensor is damaged changes nothing", function()
    saved("a.npz", { a = lumat.full(1, 1, 2), b = lumat.full(1, 1, 3, { dtype = "float" }) })
    local path = folder:write("a.npz", (folder:read("a.npz"):gsub("\n%z%z\x40\x40", "\n\0\0\0\0")))
    assert_refused(Holder { a = zeros(1, 1), b = zeros(1, 1) }, path, nil, 'entry "b"', "CRC error")
  end)

  it("is refused if two names of a tied matrix differ, also in one late element", function()
    local tied, values = zeros(300, 300), lumat.ones(300, 300)
    values:set(1, 1, 0 / 0)
    for _, twin in ipairs { tied, nn.parameter(tied:rows(1, 300)) } do
      local layer = Holder { first = zeros(1, 1), x = tied, y = twin }
      local entries = { first = lumat.ones(1, 1), x = values, y = values:clone() }
      for _, other in ipairs { 2, 0 / 0 } do
        entries.y:set(300, 300, other)
        assert_refused(layer, entries, nil, 'different values for "x" and "y"')
        assert_refused(
          layer,
          saved("a.safetensors", entries),
          { strict = false },
          "one tied matrix"
        )
      end
      entries.y = values:to { dtype = "double" }
      assert.equal(1, layer:load(saved("a.safetensors", entries)).y:get(300, 300))
      tied:fill(0)
    end
  end)

  it("compares tied int buffers too", function()
    local count = nn.buffer(lumat.zeros(1, 1, { dtype = "int", device = opts.device }))
    local layer, one = Holder { a = count, b = count }, lumat.ones(1, 1)
    assert_refused(layer, { a = one, b = 2 * one }, nil, "different values")
    assert.equal(1, layer:load({ a = one, b = one }).b:item())
  end)

  it("may lack BatchNorm's num_batches_tracked", function()
    local row, layer = lumat.full(1, 2, 3), nn.BatchNorm(2):to(opts)
    layer:load(
      saved("a.safetensors", { weight = row, bias = row, running_mean = row, running_var = row })
    )
    suite.assert_matrix(3, layer.running_var)
    assert.equal(0, layer.num_batches_tracked:item())
  end)

  it("loads in part with strict = false, which returns the missing and surplus names", function()
    local entries = { b = lumat.ones(1, 1), z = lumat.ones(2, 2), y = lumat.ones(2, 2) }
    for _, source in ipairs { entries, saved("a.safetensors", entries) } do
      local layer = Holder { a = zeros(1, 1), b = zeros(1, 1), c = zeros(1, 1) }
      assert_refused(layer, source, nil, '"a" is missing', "strict = false")
      local same, missing, surplus = layer:load(source, { strict = false })
      assert.equal(layer, same)
      assert.same({ { "a", "c" }, { "y", "z" } }, { missing, surplus })
      assert.same({ 0, 1 }, { layer.a:item(), layer.b:item() })
      assert_refused(Holder { b = zeros(1, 2) }, source, { strict = false }, "but must be 1x2")
    end
  end)

  it("of another model gives an error of a few lines", function()
    local fields, entries = {}, {}
    for k = 1, 200 do
      fields["lost" .. k], entries[("\n"):rep(1000) .. k] = zeros(1, 1), lumat.ones(1, 1)
      fields["wide" .. k], entries["wide" .. k] = zeros(1, 2), lumat.ones(1, 1)
    end
    local layer = Holder(fields)
    local _, message = pcall(layer.load, layer, entries)
    assert.equal(3, select(2, message:gsub("and 197 more", "")))
    assert.equal(2, select(2, message:gsub("\n", "")))
    assert.is_true(#message < 800)
  end)

  it("may be a table of the layer's own matrices under other names", function()
    local layer = Holder { a = zeros(1, 1), b = nn.parameter(lumat.ones(1, 1, opts)) }
    layer:load { a = layer.b, b = layer.a:row(1) }
    assert.same({ 1, 0 }, { layer.a:item(), layer.b:item() })
  end)
end)

suite.on_cpu("layer:load", function()
  local folder = Folder.new()

  it("holds one tensor at a time beside the model", function()
    local output = suite.output_of(([[
      local lumat, nn = require "lumat", require "lumat.nn"
      local model = nn.class("Model")()
      for k = 1, 8 do
        model[k] = nn.parameter(lumat.ones(256, 1024, { device = "cpu", dtype = "float" }))
      end
      local path = %q
      model:save(path)
      local before = lumat.memory("cpu").peak
      model:load(path)
      print(lumat.memory("cpu").peak - before)
    ]]):format(folder:path("model")))
    assert.equal(2 ^ 20, tonumber(output))
  end)
end)

suite.on_cpu("a parameter's shape", function()
  for message, role in pairs {
    ["a 2x6 matrix cannot be saved with shape = {3, 2, 2}, which is for 3x4"] = {
      shape = { 3, 2, 2 },
    },
    ["cannot be saved with shape = {12}"] = { shape = { 12 } },
    ["cannot be saved with dims = 1"] = { dims = 1 },
    ["shape must be a list of whole numbers from 0"] = { shape = { 2, -2, -3 } },
    ["must be a list"] = { shape = { 2, 6, n = 2 } },
    ["not both"] = { shape = { 2, 6 }, dims = 2 },
  } do
    it("is refused: " .. message, function()
      suite.assert_fails(function()
        nn.parameter(lumat.ones(2, 6), role)
      end, message)
    end)
  end
end)
