local blocks = require "lumat.models.blocks"
local files = require "spec.models.gguf.files"
local json = require "lumat.json"
local llama = require "lumat.models.families.llama"
local lumat = require "lumat"
local models = require "lumat.models"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local IDS = { 5, 200, 17, 17, 98, 3, 150, 42 }
local QUESTION = { { role = "user", content = " ab <|end|> é" } }

local function values_of(weight)
  local floats = lumat.is_matrix(weight) and weight or weight:dequantize()
  return { weight:dtype(), floats:totable() }
end

suite.on_each_device("model:save_pretrained with GGUF", function()
  local scratch = tiny.scratch()

  local function saved(model, name)
    local path = scratch() .. (name or ".gguf")
    model:save_pretrained(path)
    return path
  end

  local function assert_same_model(expected, model)
    suite.assert_matrix(expected(IDS):totable(), model(IDS), 2e-4)
    assert.same(expected:chat_ids(QUESTION), model:chat_ids(QUESTION))
    assert.equal(expected.context, model.context)
  end

  it("writes what llama.cpp's converter would, with the types that llama.cpp insists on", function()
    local root = files.folder(scratch(), { attention_bias = true, rope_theta = 100 })
    local expected, names, keys = lumat.load(files.convert(root))
    local path = saved(models.load(root))
    local tensors, own_names, metadata = lumat.load(path)
    assert.same(names, own_names)
    for _, name in ipairs(names) do
      assert.same(values_of(expected[name]), values_of(tensors[name]))
    end
    keys["general.license"], keys["tokenizer.ggml.tokens"] = nil, nil
    keys["llama.attention.layer_norm_rms_epsilon"] = lumat.full(1, 1, 1e-6):item()
    for key, value in pairs(keys) do
      assert.same({ key, value }, { key, metadata[key] })
    end
    assert.equal(tiny.VOCABULARY, #metadata["tokenizer.ggml.tokens"])
    assert.equal("float", getmetatable(metadata).types["llama.rope.freq_base"])
    assert.same({ 64 }, lumat.open(path):shape("output_norm.weight"))
  end)

  for title, scaling in pairs {
    linear = { rope_type = "linear", factor = 3 },
    ["Llama 3's"] = {
      rope_type = "llama3",
      factor = 8,
      low_freq_factor = 1,
      high_freq_factor = 4,
      original_max_position_embeddings = 32,
    },
  } do
    it(("goes to a file and back to a folder with %s rope"):format(title), function()
      local model = models.load(files.folder(scratch(), { rope_scaling = scaling }))
      model.context = 200
      local from_file = models.load(saved(model))
      assert_same_model(model, from_file)
      assert_same_model(model, models.load(saved(from_file, "folder")))
    end)
  end

  it(
    "keeps quantized weights, the licence and how to generate, also over the mapped file",
    function()
      local config =
        { do_sample = true, temperature = 0.5, stop_strings = "x", eos_token_id = { 1, 2, 3, 4 } }
      local root = files.folder(scratch(), { intermediate_size = 640 })
      tiny.write_file(root, "generation_config.json", config)
      local model = models.load(root, { weights = "q4" })
      local path = saved(model)
      local again = models.load(path)
      assert.same(model.generation_config, again.generation_config)
      assert.equal(0.5, lumat.open(path):metadata()["general.sampling.temp"])
      assert.same(values_of(model.lm_head.weight), values_of(again.lm_head.weight))
      local before = again(IDS):totable()
      again:save_pretrained(path)
      assert.same(before, models.load(path)(IDS):totable())
      models.load(files.convert(files.folder(scratch()))):save_pretrained(path)
      assert.equal("mit", lumat.open(path):metadata()["general.license"])
      assert.same(before, again(IDS):totable())
    end
  )

  it("stores as floats the quantized rows that are no whole blocks", function()
    local model =
      models.load(files.folder(scratch(), { intermediate_size = 40 }), { weights = "q8" })
    local file = lumat.open(saved(model))
    assert.same(
      { "q8", "float" },
      { file:dtype("blk.0.ffn_up.weight"), file:dtype("blk.0.ffn_down.weight") }
    )
  end)

  it("keeps a tokenizer of SentencePiece, through a folder too", function()
    local path = files.convert(files.folder(scratch()), function(metadata)
      local tokens, types, scores = { "<unk>", "<s>", "</s>" }, { 2, 3, 3 }, {}
      for byte = 0, 255 do
        tokens[#tokens + 1], types[#types + 1] = ("<0x%02X>"):format(byte), 6
      end
      for _, token in ipairs { "ab", "▁a", "▁", "a", "b" } do
        tokens[#tokens + 1], types[#types + 1] = token, 1
      end
      for id = 1, #tokens do
        scores[id] = -id
      end
      metadata["tokenizer.ggml.model"], metadata["tokenizer.ggml.eos_token_id"] = "llama", nil
      metadata["tokenizer.ggml.tokens"], metadata["tokenizer.ggml.token_type"] = tokens, types
      metadata["tokenizer.ggml.scores"] = scores
    end)
    local model = models.load(path)
    local in_folder = models.load(saved(model, "folder"))
    for _, one in ipairs { model, in_folder, models.load(saved(in_folder)) } do
      assert.same({ 2, 262, 261, 262, 260, 4 + 0x63 }, one.tokenizer:encode(" a abc"))
      assert.equal(" a abc", one.tokenizer:decode(one.tokenizer:encode(" a abc")))
      assert.same({ 3 }, one.generation_config.end_ids)
    end
  end)

  it("takes a family's own names, keys and offset of norms", function()
    local family = blocks.settings.flattened { llama }
    family.config =
      { llama.config, window = { blocks.settings.SIZE, 1 }, note = { blocks.settings.STRING, "" } }
    family.gguf = {
      architecture = "other",
      keys = { window = { "attention.sliding_window", "uint32" } },
      dropped = "note",
      tensors = { post_attention_layernorm = "post_attention_norm" },
      norm_offset = 1,
    }
    models.register("other_text", family)
    local model =
      models.load(files.folder(scratch(), { model_type = "other_text", window = 9, note = "a" }))
    local path, layer = saved(model), model.model.layers[1]
    local tensors, _, metadata = lumat.load(path)
    assert.equal(9, metadata["other.attention.sliding_window"])
    assert.same(layer.self_attn.q_proj.weight:totable(), tensors["blk.0.attn_q.weight"]:totable())
    local gain = layer.post_attention_layernorm.weight + 1
    assert.same(gain:totable(), tensors["blk.0.post_attention_norm.weight"]:totable())
    assert_same_model(model, models.load(path))
  end)

  it("refuses what GGUF cannot hold, and leaves the old file", function()
    local path, spaced = scratch("old.gguf"), files.folder(scratch())
    suite.write_file(path, "old")
    local tokenizer = json.read(spaced .. "/tokenizer.json")
    tokenizer.normalizer = { type = "Lowercase" }
    tiny.write_file(spaced, "tokenizer.json", tokenizer)
    for cause, model in pairs {
      ["the family BERT has no layout in GGUF"] = models.load(tiny.write(scratch(), "bert")),
      ['cannot hold hidden_act = "gelu"'] = models.load(
        files.folder(scratch(), { hidden_act = "gelu" })
      ),
      ["no name for a tokenizer with the stages"] = models.load(spaced),
      ["no doubles"] = models.load(files.folder(scratch())):to { dtype = "double" },
    } do
      suite.assert_fails(function()
        model:save_pretrained(path)
      end, ":save_pretrained: " .. path .. ": ", cause)
    end
    assert.equal("old", suite.read_file(path))
  end)
end)

suite.on_cpu("a loaded model", function()
  local scratch = tiny.scratch()

  local function is_mapped(path)
    collectgarbage()
    collectgarbage()
    return suite.read_file("/proc/self/maps"):find(path, 1, true) ~= nil
  end

  it("maps the weights that it uses as stored, and training leaves the file as it was", function()
    local root = files.folder(scratch())
    for name, path in pairs {
      [root] = root .. "/model.safetensors",
      [root .. ".gguf"] = files.convert(root),
    } do
      local copied, converted =
        models.load(name, { map = false }), models.load(name, { weights = "q8" })
      assert.is_false(is_mapped(path))
      local model, content = models.load(name), suite.read_file(path)
      assert.is_true(is_mapped(path))
      assert.same(copied(IDS):totable(), model(IDS):totable())
      for _, parameter in pairs(model:train():parameters()) do
        parameter:fill(0)
      end
      assert.is_true(content == suite.read_file(path))
      assert.equal("q8", converted.lm_head.weight:dtype())
    end
  end)
end)
