-- Llama's relatives in GGUF. families/random_spec.lua checks the names of their tensors.
local joined = require("lumat.models.blocks").joined
local lumat = require "lumat"
local models = require "lumat.models"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"
local variants = require "spec.models.families.variants"

local IDS = { 5, 200, 17, 17, 98, 3, 150, 42, 7, 9 }

suite.on_cpu("in GGUF,", function()
  local scratch = tiny.scratch()

  local function load(family, changes)
    for _, variant in ipairs(variants) do
      if variant[1] == family then
        return models.load(tiny.write(scratch(), family, { config = joined(variant[3], changes) }))
      end
    end
  end

  local function saved(model, ending)
    local path = scratch() .. ending
    model:save_pretrained(path)
    return models.load(path)
  end

  local function assert_same_logits(expected, model)
    suite.assert_matrix(expected(IDS):totable(), model(IDS), 2e-4)
  end

  for title, case in pairs {
    ["Mistral"] = { "mistral", { sliding_window = 300 } },
    ["Qwen2"] = { "qwen2", { use_sliding_window = false } },
    ["Qwen3"] = { "qwen3", { max_window_layers = 2, tie_word_embeddings = true } },
    ["Gemma 3"] = { "gemma3_text", {} },
    ["Gemma 3 without windows"] = { "gemma3_text", { sliding_window_pattern = 1 } },
  } do
    it(title .. " gives its logits, and again from the folder that it then saves", function()
      local model = load(unpack(case))
      local from_file = saved(model, ".gguf")
      assert_same_logits(model, from_file)
      assert_same_logits(model, saved(from_file, ""))
    end)
  end

  it("Gemma 3 has llama.cpp's defaults for the keys that its converter leaves out", function()
    local defaults = { sliding_window_pattern = 6, rope_local_base_freq = 10000 }
    local model = load("gemma3_text", joined(defaults, { num_hidden_layers = 7 }))
    local tensors, _, metadata = lumat.load(saved(model, ".gguf").folder)
    local function without(key)
      assert(metadata[key], key)
      metadata[key] = nil
      local path = scratch() .. ".gguf"
      lumat.save(path, tensors, { metadata = metadata })
      return models.load(path)
    end
    assert_same_logits(model, without "gemma3.attention.sliding_window_pattern")
    assert_same_logits(model, without "gemma3.rope.freq_base_swa")
    local full = load("gemma3_text", { sliding_window_pattern = 1, num_hidden_layers = 7 })
    assert_same_logits(full, without "gemma3.attention.sliding_window")
  end)

  it("a window or a scale that llama.cpp would not apply is refused", function()
    local irregular = { "full_attention", "sliding_attention", "sliding_attention" }
    local scaled = { sliding_attention = { rope_type = "linear", factor = 2 } }
    for cause, case in pairs {
      ["how far layer 1 attends; first set model.context = 5"] = { "mistral", {} },
      ["how far layer 2 attends; first"] = { "qwen2", {} },
      ["how far layer 2 attends"] = { "gemma3_text", { layer_types = irregular } },
      ["query_pre_attn_scalar = 7"] = { "gemma3_text", { query_pre_attn_scalar = 7 } },
      ["a scaled rope for sliding_attention"] = { "gemma3_text", { rope_parameters = scaled } },
    } do
      suite.assert_fails(function()
        saved(load(unpack(case)), ".gguf")
      end, "GGUF cannot hold " .. cause)
    end
  end)
end)
