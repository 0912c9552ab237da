-- The layers for images, and Conv1d. LUMAT_GEOMETRIES sets how many random ones meet PyTorch.
local Folder = require "spec.support.folder"
local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local nn = require "lumat.nn"
local python = require "spec.support.python"
local suite = require "spec.support.suite"

local GEOMETRIES = tonumber(os.getenv("LUMAT_GEOMETRIES") or 80)
local random = math.random

local function coin()
  return random() < 0.5
end

-- A window along each axis, and the least length of an input for it.
local function random_window(axes, pools)
  local window = { kernel = {}, stride = {}, padding = {}, dilation = {}, least = {} }
  for axis = 1, axes do
    local kernel, dilation = random(4), coin() and 1 or random(3)
    local padding = random(0, pools and math.floor(kernel / 2) or 3)
    window.kernel[axis], window.stride[axis] = kernel, random(3)
    window.padding[axis], window.dilation[axis] = padding, dilation
    window.least[axis] = math.max((kernel - 1) * dilation + 1 - (pools and 0 or 2 * padding), 1)
  end
  return window
end

local function random_size(window)
  return { window.least[1] + random(0, 5), window.least[2] + random(0, 5) }
end

-- These return a layer's arguments and options, and its input's channels and geometry.

local function convolution(axes)
  local window, groups = random_window(axes), random(3)
  local inputs, outputs = groups * random(2), groups * random(2)
  local opts = { groups = groups, bias = coin() }
  for _, name in ipairs { "kernel", "stride", "padding", "dilation" } do
    opts[name] = axes == 1 and window[name][1] or window[name]
  end
  if random() < 0.2 then
    opts.padding, opts.stride = "same", 1
  end
  local kernel, least = opts.kernel, window.least[1]
  local geometry = axes == 2 and random_size(window) or { least + random(0, 9), least, least + 1 }
  opts.kernel = nil
  return { inputs, outputs, kernel }, opts, inputs, geometry
end

local function pool(own_option)
  local window = random_window(2, true)
  local opts = { stride = coin() and window.stride or nil, padding = window.padding }
  opts.ceil_mode, opts[own_option] = coin(), window[own_option] or coin()
  return { window.kernel }, opts, random(5), random_size(window)
end

local function whole_images()
  return {}, nil, random(5), { random(4), random(4) }
end

local function batch_norm(has_size)
  local channels, opts = random(10), { eps = random() / 10, momentum = random() }
  return { channels }, opts, channels, has_size and { random(4), random(4) } or nil
end

-- stylua: ignore
local KINDS = {
  { "Conv2d", convolution, 2 }, { "Conv2d", convolution, 2 }, { "Conv2d", convolution, 2 },
  { "Conv1d", convolution, 1 }, { "Conv1d", convolution, 1 },
  { "MaxPool2d", pool, "dilation" }, { "AvgPool2d", pool, "count_include_pad" },
  { "BatchNorm2d", batch_norm, true }, { "BatchNorm", batch_norm, false },
  { "GlobalAvgPool", whole_images }, { "Flatten", whole_images },
}

local function json(value)
  if type(value) ~= "table" then
    return type(value) == "number" and ("%.17g"):format(value)
      or (type(value) == "string" and '"%s"' or "%s"):format(tostring(value))
  end
  local is_list, parts = value[1] ~= nil or next(value) == nil, {}
  for key, entry in pairs(value) do
    parts[is_list and key or #parts + 1] = (is_list and "" or json(key) .. ": ") .. json(entry)
  end
  return (is_list and "[%s]" or "{%s}"):format(table.concat(parts, ", "))
end

local function random_case(number)
  local kind, make, setting = unpack(KINDS[number % #KINDS + 1])
  local arguments, opts, channels, geometry = make(setting)
  local case = { kind = kind, arguments = arguments, options = opts or {}, geometry = geometry }
  case.trains = coin()
  local all = { unpack(arguments) }
  all[#all + 1] = opts
  local x = kind == "Conv1d" and lumat.randn(geometry[1] + geometry[2] + geometry[3], channels)
    or lumat.randn(random(2, 3), channels * (geometry and geometry[1] * geometry[2] or 1))
  return case, nn[kind](unpack(all)), x
end

local function assert_alike(expected, actual, place)
  local is_alike, problem = pcall(suite.assert_matrix, expected:totable(), actual, 1e-10)
  assert(is_alike, ("%s: %s"):format(place, tostring(problem)))
end

local function results_of(layer, x, case)
  local params = layer:parameters()
  params.x, layer.training = x, case.trains
  local _, results, y, geometry = lumat.grad(function()
    local y, geometry = layer(x, case.geometry)
    return y:sin():allsum(), y, geometry
  end, params)
  local numbers = { unpack(geometry or {}) }
  numbers[#numbers + 1] = 0 -- so that it is never empty
  results.y, results.geometry = y, lumat.matrix(numbers)
  return results
end

gradients.in_double("layers that slide a window", function()
  local folder = Folder.new()

  python.it("agree with PyTorch over random geometries, and exchange checkpoints", function()
    math.randomseed(1)
    local cases, layers, inputs = {}, {}, {}
    for k = 1, GEOMETRIES do
      cases[k], layers[k], inputs[tostring(k - 1)] = random_case(k)
    end
    local model = nn.Sequential(layers)
    for _, entry in ipairs(members.entries(model)) do
      if entry.matrix:dtype() == "double" then
        entry.matrix:add(entry.matrix, lumat.rand(entry.matrix:shape()))
      end
    end
    model:save(folder:path("lumat.safetensors"))
    lumat.save(folder:path("inputs.safetensors"), inputs)
    folder:write("cases.json", json(cases))
    python.run("spec/nn/convolution.py", folder.root)

    local expected = lumat.load(folder:path("results.safetensors"))
    for k, case in ipairs(cases) do
      for name, result in pairs(results_of(layers[k], inputs[tostring(k - 1)], case)) do
        assert_alike(expected[("%d.%s"):format(k - 1, name)], result, name .. " of " .. json(case))
      end
    end
    local own = {}
    for _, entry in ipairs(members.entries(model)) do
      own[entry.name] = entry.matrix:clone()
      entry.matrix:fill(0)
    end
    for _, entry in ipairs(members.entries(model:load(folder:path("pytorch.safetensors")))) do
      assert_alike(entry.matrix, own[entry.name], entry.name)
    end
  end)

  it("get the size from Sequential, which Flatten ends", function()
    local features =
      nn.Sequential { nn.Conv2d(3, 4, 3, { stride = 2 }), nn.ReLU(), nn.MaxPool2d(2) }
    local images, size = lumat.randn(2, 9 * 13 * 3), { 9, 13 }
    assert.are.same({ 2, 3 }, select(2, features(images, size)))
    local results = { nn.Sequential { features, nn.Flatten(), nn.Linear(24, 5) }(images, size) }
    assert.are.same({ 1, 2, 5 }, { #results, results[1]:shape() })
  end)

  it("may use their running averages and then move them, within one gradient", function()
    local layer, x = nn.BatchNorm(1, { eps = 0 }), lumat.matrix { { 1 }, { 5 } }
    local _, grads = lumat.grad(function()
      return (layer:eval()(x) + layer:train()(x)):allsum()
    end, { x = x, weight = layer.weight })
    suite.assert_matrix(1, grads.x, 1e-15)
    suite.assert_matrix(6, grads.weight, 1e-15)
  end)

  it('take "valid" for no padding', function()
    local layer = nn.Conv2d(1, 1, 3, { padding = "valid" })
    assert.are.same({ 1, 2 }, select(2, layer(lumat.ones(1, 12), { 3, 4 })))
  end)

  it("show their settings", function()
    local layer = nn.Conv2d(2, 4, { 3, 1 }, { padding = "same", groups = 2 })
    assert.equal('Conv2d(2, 4, {3, 1}, groups = 2, padding = "same")', tostring(layer))
    assert.equal("MaxPool2d(3, stride = 2)", tostring(nn.MaxPool2d(3, { stride = 2 })))
  end)

  -- stylua: ignore
  local mistakes = {
    { "the input is 1x12, but an image of 2x3 with 3 channels is a row of 18",
      function(x) nn.BatchNorm2d(3)(x, { 2, 3 }) end },
    { "the input is 1x12, but an image of 1x5 is a row of 5 values for each channel",
      function(x) nn.Flatten()(x, { 1, 5 }) end },
    { "the size must be {height, width}", function(x) nn.Conv2d(1, 1, 1)(x) end },
    { "got {3, 4, 1}", function(x) nn.GlobalAvgPool()(x, { 3, 4, 1 }) end },
    { "such as { stride = 2 }", function() nn.MaxPool2d(2, 2) end },
    { "Conv1d: a cache holds no earlier frames", function(x)
      local model = nn.Sequential { nn.Conv1d(12, 2, 3, { padding = 1 }) }
      model(x, nil, { cache = nn.KVCache(model) })
    end },
    { "the kernel spans 3x3 pixels, but images of 2x6",
      function(x) nn.MaxPool2d(3)(x, { 2, 6 }) end },
    { "3 input and 4 output channels do not both divide into 2 groups",
      function() nn.Conv1d(3, 4, 1, { groups = 2 }) end },
    { "the kernel must be a whole number from 1, or two in a list",
      function() nn.AvgPool2d { 2 } end },
  }
  for _, mistake in ipairs(mistakes) do
    it("say: " .. mistake[1], function()
      suite.assert_fails(function()
        mistake[2](lumat.ones(1, 12))
      end, "convolution_spec.lua:", mistake[1])
    end)
  end
end)
