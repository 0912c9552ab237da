-- The right arguments of one call: they agree in dtype, device, and the sizes m, n and k.
-- Files are made in the current folder.
local bytes = require "spec.support.bytes"
local dice = require "spec.support.mistakes.dice"
local ffi = require "ffi"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local nerv = require "lumat.nerv"
local nerv_object = require "lumat.nerv.object"
local nn = require "lumat.nn"
local signatures = require "spec.support.mistakes.signatures"

local among, chance, one_of, fn = dice.among, dice.chance, dice.one_of, lumat.fn

local Scene, words = {}, {}
Scene.__index = Scene

-- More than any memory, and 1 if cut to 32 bits.
Scene.ABSURD = 2 ^ 46 + 1

local MARGIN = 2

local function size()
  return chance(0.04) and 0 or math.random(chance(0.04) and 70 or 4)
end

function Scene.new(device)
  local scene = { m = size(), n = size(), k = size(), ["1"] = 1, device = device }
  if chance(0.04) then
    scene.m, scene.n, scene.k = unpack(among { { Scene.ABSURD, 0, 0 }, { 0, Scene.ABSURD, 0 } })
  end
  scene.dtype = chance(0.05) and "int" or one_of("float", "double")
  lumat.set_default { dtype = scene.dtype == "int" and "float" or scene.dtype, device = device }
  nerv.set_device(device)
  nerv.set_early_indexing(false)
  return setmetatable(scene, Scene)
end

-- Half of the matrices are views of one block, where they overlap.
function Scene:matrix(nrow, ncol, dtype)
  local function fresh(rows, cols)
    local values = lumat.rand(rows, cols)
    if rows * cols > 0 and chance(0.1) then
      values:set(math.random(rows), math.random(cols), one_of(0 / 0, 1 / 0, -1 / 0, -1e30, 0))
    end
    return values:to { dtype = dtype or self.dtype }
  end
  local side = math.max(self.m, self.n, self.k, 1) + MARGIN
  if dtype or side > Scene.ABSURD or chance(0.5) then
    return fresh(nrow, ncol)
  end
  self.block = self.block or fresh(side, side)
  local i, j = math.random(MARGIN), math.random(MARGIN)
  return self.block:rows(i, i + nrow - 1):cols(j, j + ncol - 1)
end

function Scene:value(word)
  local nrow, ncol, kind = word:match("^([mnk1])([mnk1])_?(%a*)$")
  if kind == "nerv" then
    return nerv_object.convert(nerv.CuMatrixFloat, self:matrix(self[nrow], self[ncol]))
  elseif kind then
    return self:matrix(self[nrow], self[ncol], kind == "int" and kind or nil)
  end
  return (assert(words[word], word)(self))
end

-- A matrix like the result of the operation, whose arguments follow `out` in the list.
function Scene:out(name, list)
  local has_result, result = pcall(lumat[name:match("[%w_]+$")], unpack(list, 2, list.n))
  if not has_result then
    return self:value("mn")
  end
  local dtype, side = result:dtype(), math.max(self.m, self.n, self.k)
  local fits_block = dtype == self.dtype and math.max(result:shape()) <= side
  return self:matrix(result:nrow(), result:ncol(), not fits_block and dtype or nil)
end

-- A list with its length in `n`.
function Scene:arguments(name)
  local list = { n = 0 }
  local signature = among(signatures[name])
  for word, optional in signature:gmatch("([%w_]+)(%??)") do
    list.n = list.n + 1
    if word ~= "out" and (optional == "" or chance(0.5)) then
      list[list.n] = self:value(word)
    end
  end
  if signature:find("^out ") then
    list[1] = self:out(name, list)
  end
  return list
end

local function few(count, make)
  local list = {}
  for position = 1, math.min(count, 100) do
    list[position] = make()
  end
  return list
end

local function position_within(count)
  return math.random(math.min(math.max(count, 1), 100))
end

local function choices(...)
  local list = { ... }
  return function()
    return among(list)
  end
end

-- Each option is present half of the time.
local function options(word_of)
  return function(scene)
    local opts = {}
    for _, key in ipairs(dice.keys(word_of)) do
      if chance(0.5) then
        opts[key] = scene:value(word_of[key])
      end
    end
    return opts
  end
end

for _, name in ipairs { "m", "n", "k", "device" } do
  words[name] = function(scene)
    return scene[name]
  end
end

words.number = choices(0, 1, -1, 2, 0.5, -2.5)
words.fraction = choices(0, 0.25, 0.9, 1)
words.rate = choices(8000, 11025)
words.bit = choices(0, 0, 1)
words.beta = choices(0, 0, 0, 1)
words.boolean = choices(true, false)
words.precision = choices("bfloat16", "float")
words.transpose = choices("N", "N", "N", "T")
words.dtype = choices("float", "double", "int", "float", "double", "half", "bfloat16")
words.compact_format = choices("half", "bfloat16", "q8")
words.mode = choices("mean", "meanvar", "minmax")
words.approximation = choices("none", "tanh")
words.class = choices(nn.Linear, nn.ReLU)
words.generator = choices(math.max, math.min)
words.path = choices("saved.safetensors")
words.matrix_path = choices("m.npy", "m.csv", "m.tsv", "m.txt")
words.archive_path = choices("all.ark", "all.ark", "all.safetensors")
words.cuda_source = choices('extern "C" __global__ void idle() {}')
words.cuda_name = choices("idle")

words.placement = options { dtype = "dtype", device = "device" }
words.sort_options = options { descending = "boolean" }
words.stats_options = options { mode = "mode", ddof = "fraction", stats = "stats" }
words.window_options = options { mode = "mode", window = "i", center = "boolean", min_window = "j" }
words.sound_options = options { rate = "rate", channel = "j", device = "device" }
words.feature_options = options { bins = "j", snip_edges = "boolean", use_energy = "boolean" }
words.attention_options = options { heads = "j", causal = "boolean", scale = "number" }
words.rope_options = options { first = "i", base = "fraction", interleaved = "boolean" }
words.save_options = options { text = "boolean" }
words.eps_options = options { eps = "fraction" }
words.dims_options = options { dims = "bit" }
words.linear_options = options { bias = "boolean" }
words.gelu_options = options { approximate = "approximation" }
words.transformer_options = options { dim_feedforward = "k", norm_first = "boolean" }
words.optimizer_options = options { lr = "fraction", weight_decay = "fraction", groups = "groups" }
words.schedule_options = options { warmup = "bit", cosine = "k", steps = "j" }
words.loss_options = options { ignore = "j", weight = "1n", label_smoothing = "fraction" }
words.batch_options = options { size = "i", shuffle = "boolean", distributed = "boolean" }
words.pool_options = options { stride = "j", padding = "bit", ceil_mode = "boolean" }
words.convolution_options = options { stride = "j", padding = "bit", dilation = "i", groups = "j" }

function words.i(scene)
  return position_within(scene.m)
end

function words.j(scene)
  return position_within(scene.n)
end

function words.normalize_options(scene)
  return scene:value(one_of("stats_options", "window_options"))
end

function words.samples(scene)
  return lumat.rand(1, 100 * words.j(scene))
end

function words.operand(scene)
  return scene:value(one_of("mn", "mn", "mn", "1n", "m1", "11", "number"))
end

function words.weight(scene)
  local weight, format = scene:value("nk"), words.compact_format()
  return chance(0.5) and weight
    or format == "q8" and lumat.quantize(weight)
    or weight:to { dtype = format }
end

function words.image_size(scene)
  return chance(0.5) and { 1, 1 } or { 1, scene.n }
end

function words.sequence_window(scene)
  return { lengths = { scene.m }, kernel = 1, stride = words.i(scene), padding = words.bit() }
end

function words.image_window(scene)
  return { size = { 1, scene.n }, kernel = 1, stride = words.j(scene), padding = { 0, 2 } }
end

function words.pool_window(scene)
  local window = words.pool_options(scene)
  window.size, window.kernel = words.image_size(scene), { 1, words.j(scene) }
  return window
end

function words.rows(scene)
  return few(scene.m, function()
    return few(scene.n, words.number)
  end)
end

function words.labels(scene)
  local list = few(scene.m, function()
    return words.j(scene)
  end)
  return chance(0.5) and list or lumat.matrix(list, words.placement(scene))
end

function words.matrices(scene)
  return { scene:value("mn"), scene:value("mn") }
end

function words.named(scene)
  return { a = scene:value("mn"), b = scene:value("1k") }
end

function words.pointer(scene)
  return ffi.new("float[?]", scene.m * scene.n)
end

function words.stats(scene)
  return chance(0.1) and lumat.stats(scene.n) or scene:matrix(scene.m, scene.n, "float"):colstats()
end

function words.kaldi_stats(scene)
  return words.stats(scene):to_kaldi()
end

local function saved(path, save)
  save(path)
  return path
end

function words.matrix_file(scene)
  return saved(words.matrix_path(), function(path)
    lumat.save(path, scene:value("mn"))
  end)
end

function words.archive_file(scene)
  return saved(words.archive_path(), function(path)
    lumat.save(path, words.named(scene))
  end)
end

function words.sound_file(scene)
  local file = assert(io.open("sound.au", "wb"))
  -- Sun's format: the header's size, no data size, 8-bit samples, 8 kHz, one channel.
  file:write(".snd", bytes.big_endian("uint32_t", { 24, 2 ^ 32 - 1, 2, 8000, 1 }))
  file:write(("sound"):rep(words.j(scene)))
  file:close()
  return "sound.au"
end

function words.stats_file(scene)
  return saved(words.path(), function(path)
    words.stats(scene):save(path)
  end)
end

-- Gradients

function words.parameters(scene)
  scene.parameters = scene.parameters or words.named(scene)
  return { a = scene.parameters.a, b = scene.parameters.b }
end

function words.few_parameters(scene)
  return { b = words.parameters(scene).b }
end

function words.loss(scene)
  local params, operation = words.parameters(scene), one_of("tanh", "softmax", "trans", "clone")
  return function()
    return lumat.allsum(params.a[operation](params.a)) + lumat.allmean(params.b)
  end
end

-- Kernels

function words.element(scene)
  local element = scene:value("number")
  lumat.kernel(function(x)
    element = chance(0.8) and x or element
    return x
  end)
  return element
end

function words.formula()
  local unary, binary = one_of(fn.exp, fn.floor, fn.gelu), one_of(fn.maximum, fn.pow, fn.lt)
  local constant = words.number()
  return function(x, y)
    return binary(unary(x) * constant, y) - x / y
  end
end

function words.kernel()
  return lumat.kernel(words.formula())
end

-- Networks

local LAYERS = {}
for _, name in ipairs(dice.keys(nn)) do
  LAYERS[#LAYERS + 1] = type(nn[name]) == "table" and name or nil
end

function words.layer(scene)
  local name = among(LAYERS)
  local arguments = scene:arguments("nn." .. name)
  scene.layer = nn[name](unpack(arguments, 1, arguments.n))
  return chance(0.3) and scene.layer:eval() or scene.layer
end

function words.layers(scene)
  return { nn.LayerNorm(scene.n), words.layer(scene) }
end

function words.perceptron(scene)
  return nn.Sequential { nn.Linear(scene.n, scene.k), nn.ReLU() }
end

function words.lora_options(scene)
  return { targets = { "0" }, rank = scene.k }
end

function words.adapted(scene)
  return nn.lora(words.perceptron(scene), words.lora_options(scene))
end

function words.cell(scene)
  return one_of(nn.GRUCell, nn.LSTMCell)(scene.n, scene.k)
end

words.recurrent_options = options { num_layers = "j", bidirectional = "boolean", bias = "boolean" }

function words.recurrent(scene)
  return one_of(nn.GRU, nn.LSTM)(scene.n, scene.k)
end

function words.two_lengths(scene)
  local first = words.i(scene) - 1
  return { first, scene.m - first }
end

function words.state(scene)
  return { h = scene:matrix(2, scene.k), c = scene:matrix(2, scene.k) }
end

function words.ctc_options(scene)
  return { lengths = words.two_lengths(scene) }
end

function words.targets(scene)
  return { { words.j(scene), scene.n }, {} }
end

function words.input(scene)
  return scene:value(scene.layer.class_name == "Embedding" and "labels" or "mn")
end

function words.layer_entries(scene)
  local entries = {}
  for _, entry in ipairs(members.entries(scene.layer)) do
    entries[entry.name] = entry.matrix + 1
  end
  return entries
end

function words.layer_file(scene)
  return saved(words.path(), function(path)
    scene.layer:save(path)
  end)
end

function words.groups()
  return { { params = "b", lr = words.fraction() } }
end

function words.random_state()
  return lumat.random_state()
end

function words.optimizer(scene)
  local name = one_of("SGD", "Adam", "AdamW")
  scene.optimizer = nn[name](words.parameters(scene), name == "SGD" and { momentum = 0.9 } or nil)
  if chance(0.5) then
    scene.optimizer:step(words.named(scene))
  end
  return scene.optimizer
end

function words.optimizer_file(scene)
  return saved(words.path(), function(path)
    scene.optimizer:save(path)
  end)
end

-- nerv

function words.zeros_nerv(scene)
  return nerv.CuMatrixFloat(1, chance(0.5) and 1 or scene.k)
end

function words.row_nerv(scene)
  return scene:value("1n_nerv")[0]
end

local Param = { __typename = "nerv.Param", get_info = type, set_info = type }
setmetatable(Param, {
  __call = function(_, id)
    return setmetatable({ id = id }, { __index = Param })
  end,
})

function Param:read(handle)
  self.handle = handle
end

function Param:write(handle)
  self.value:save(handle)
end

words.chunk_id = choices("w")
words.chunk_mode = choices("r")

function words.chunk_text()
  return '{id="text",type="nerv.Param"}'
end

function words.chunk_metadata()
  return { id = "w", type = "nerv.Param" }
end

function words.chunk(scene)
  local chunk = Param("w")
  chunk.value = scene:value("mn_nerv")
  return chunk
end

function words.chunk_writer()
  return nerv.ChunkFile("abandoned.nerv", "w")
end

function words.chunk_path(scene)
  local file = nerv.ChunkFile("saved.nerv", "w")
  file:write_chunk(words.chunk(scene))
  file:close()
  return "saved.nerv"
end

function words.chunk_reader(scene)
  nerv.Param = Param
  return nerv.ChunkFile(words.chunk_path(scene), "r")
end

function words.read_handle(scene)
  return words.chunk_reader(scene):read_chunk("w").handle
end

-- A handle is valid only while its chunk's write is running.
function words.write_handle()
  local file = words.chunk_writer()
  local write = coroutine.wrap(file.write_chunkdata)
  return (select(2, write(file, words.chunk_metadata(), { write = coroutine.yield })))
end

return Scene
