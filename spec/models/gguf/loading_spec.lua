local files = require "spec.models.gguf.files"
local lumat = require "lumat"
local models = require "lumat.models"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local IDS = { 5, 200, 17, 17, 98, 3, 150, 42 }
local QUESTION = { { role = "user", content = "ab <|end|>" } }

local function assert_same_logits(expected, model)
  suite.assert_matrix(expected(IDS):totable(), model(IDS), 2e-4)
end

local function text_of(pieces)
  local text = ""
  for piece in pieces do
    text = text .. piece
  end
  return text
end

suite.on_each_device("a Llama from GGUF", function()
  local scratch = tiny.scratch()

  for title, config in pairs {
    ["fewer heads of keys"] = {},
    ["a tied head"] = { tie_word_embeddings = true },
    ["biases, narrow heads and its own base"] = {
      attention_bias = true,
      mlp_bias = true,
      head_dim = 6,
      rope_theta = 50,
    },
  } do
    it("gives its folder's logits with " .. title, function()
      local root = files.folder(scratch(), config)
      local model = models.load(files.convert(root))
      assert_same_logits(models.load(root), model)
      assert.equal(not config.tie_word_embeddings, model.lm_head ~= nil)
    end)
  end

  it("keeps quantized weights as they are, unless `weights` says otherwise", function()
    local root = files.folder(scratch())
    local path = files.convert(root, function(_, tensors)
      for name, tensor in pairs(tensors) do
        tensors[name] = lumat.quantize(tensor, name:find("attn_k") and "q4" or "q8")
      end
    end)
    local model, floats = models.load(path), models.load(path, { weights = "float" })
    local layer = model.model.layers[1]
    assert.same(
      { "q4", "q8" },
      { layer.self_attn.k_proj.weight:dtype(), layer.mlp.up_proj.weight:dtype() }
    )
    assert.equal("float", layer.input_layernorm.weight:dtype())
    assert.is_nil(model:parameters()["lm_head.weight"])
    assert.equal("float", floats:parameters()["lm_head.weight"]:dtype())
    assert.is_true((model(IDS) - floats(IDS)):norm() < 0.1 * floats(IDS):norm())
  end)

  it(
    "exchanges checkpoints with its folder's model, though its rows are in another order",
    function()
      local root, path =
        files.folder(scratch(), { attention_bias = true }), scratch("a.safetensors")
      local original, model = models.load(root), models.load(files.convert(root))
      model:save(path)
      local saved = lumat.load(path)
      for name, tensor in pairs((lumat.load(root .. "/model.safetensors"))) do
        assert.same(tensor:totable(), saved[name]:totable())
      end
      for _, parameter in pairs(model:parameters()) do
        parameter:fill(0)
      end
      assert_same_logits(original, model:load(root .. "/model.safetensors"))
    end
  )
end)

suite.on_cpu("a model from GGUF", function()
  local scratch = tiny.scratch()
  local root
  setup(function()
    root = files.folder(scratch())
  end)

  local function load(keys)
    return models.load(files.convert(root, files.with_keys(keys)))
  end

  it("chats and generates from that file alone, under any name", function()
    local original, path = models.load(root), scratch("sha256-0123")
    assert(os.rename(files.convert(root), path))
    local model, opts = models.load(path), { max_tokens = 12 }
    assert.equal(path, models.find(path))
    assert.same(
      original.tokenizer:encode("abé"),
      require("lumat.tokenizer").load(path):encode("abé")
    )
    assert.same(original:chat_ids(QUESTION), model:chat_ids(QUESTION))
    assert.equal(text_of(original:generate("ab", opts)), text_of(model:generate("ab", opts)))
    assert.same({ tiny.END, tiny.TURN_END }, model.generation_config.end_ids)
  end)

  it("slows rope by a factor, and by a tensor with one for each pair", function()
    local linear = files.folder(scratch(), { rope_scaling = { rope_type = "linear", factor = 4 } })
    assert_same_logits(models.load(linear), load { ["llama.rope.scaling.factor"] = 4 })
    local unscaled = load { ["llama.rope.scale_linear"] = 4, ["llama.rope.scaling.type"] = "none" }
    assert_same_logits(models.load(root), unscaled)

    -- The pairs turn 1.59, 0.5, 0.16... times within ten positions.
    local scaling = { rope_type = "llama3", factor = 8, original_max_position_embeddings = 10 }
    scaling.low_freq_factor, scaling.high_freq_factor = 0.6, 1.5
    local path = files.convert(root, function(_, tensors)
      tensors["rope_freqs.weight"] = lumat.matrix { 1, 8, 8, 8, 8, 8, 8, 8 }
    end)
    assert_same_logits(
      models.load(files.folder(scratch(), { rope_scaling = scaling })),
      models.load(path)
    )
  end)

  it("draws as the file says", function()
    local config = load({
      ["general.sampling.temp"] = 0.5,
      ["general.sampling.top_k"] = 7,
      ["general.sampling.penalty_repeat"] = 1.25,
    }).generation_config
    assert.same({ 0.5, 7 }, { config.sampling.temperature, config.sampling.top_k })
    assert.equal(1.25, config.repetition_penalty)
    assert.equal(0, load({}).generation_config.sampling.temperature)
  end)

  it(
    "splits text as its pre-tokenizer's name says, and adds the tokens that it asks for",
    function()
      local function ids(keys, text)
        local path = files.convert(root, function(metadata)
          files.with_keys(keys)(metadata)
          metadata["tokenizer.ggml.tokens"][257], metadata["tokenizer.ggml.merges"] =
            "12", { "1 2" }
          metadata["tokenizer.ggml.bos_token_id"] = tiny.TURN_START - 1
        end)
        return models.load(path).tokenizer:encode(text)
      end
      local one, two, twelve = 50, 51, 257
      assert.same({ two, two, one, two }, ids({ ["tokenizer.ggml.pre"] = "smollm" }, "2212"))
      assert.same({ two, two, twelve }, ids({ ["tokenizer.ggml.pre"] = "gpt-2" }, "2212"))
      local threes = ids({ ["tokenizer.ggml.pre"] = "llama-bpe" }, "121212")
      assert.same({ tiny.TURN_START, twelve, one, two, twelve }, threes)
      assert.same({ twelve, tiny.END }, ids({ ["tokenizer.ggml.add_eos_token"] = true }, "12"))
    end
  )

  it("refuses by name what it does not implement", function()
    for key, value in pairs {
      ["general.architecture"] = "mamba",
      ["general.type"] = "adapter",
      ["general.sampling.mirostat"] = 2,
      ["llama.expert_count"] = 8,
      ["llama.attention.causal"] = false,
      ["llama.attention.head_count_kv"] = { 2, 4 },
      ["llama.attention.value_length"] = 8,
      ["llama.attention.scale"] = 0.5,
      ["llama.rope.dimension_count"] = 8,
      ["llama.rope.scaling.type"] = "yarn",
      ["llama.block_count"] = files.ABSENT,
      ["lumat.tokenizer"] = "1",
      ["prism.hadamard.version"] = 1,
      ["tokenizer.ggml.model"] = "rwkv",
      ["tokenizer.ggml.pre"] = "default",
      ["tokenizer.ggml.merges"] = files.ABSENT,
      ["tokenizer.ggml.normalizer.lowercase"] = true,
      ["tokenizer.ggml.eos_token_id"] = tiny.VOCABULARY,
    } do
      suite.assert_fails(function()
        load { [key] = value }
      end, "models.load: " .. root .. ".gguf: ", key)
    end
    for cause, edit in pairs {
      ['"blk.0.ffn_gate_inp.weight" is not implemented'] = function(_, tensors)
        tensors["blk.0.ffn_gate_inp.weight"] = lumat.ones(1, 1)
      end,
      ['"model.norm.weight" is missing'] = function(_, tensors)
        tensors["output_norm.weight"] = nil
      end,
      ["has 3 factors for 8 pairs"] = function(_, tensors)
        tensors["rope_freqs.weight"] = lumat.ones(1, 3)
      end,
      ["must be 38400000x64"] = files.with_keys { ["llama.feed_forward_length"] = 38400000 },
      ["its tokenizer: "] = files.with_keys { ["tokenizer.ggml.merges"] = { 1, 2 } },
    } do
      suite.assert_fails(function()
        models.load(files.convert(root, edit))
      end, root .. ".gguf", cause)
    end
    suite.assert_fails(function()
      models.load(root .. "/none.gguf")
    end, "none.gguf: No such file")
  end)
end)
