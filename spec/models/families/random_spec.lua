-- Each family beside transformers, which makes a small model of it with random weights.
local Comparison = require "spec.models.families.comparison"
local Dropout = require "lumat.nn.layers.dropout"
local joined = require("lumat.models.blocks").joined
local lumat = require "lumat"
local models = require "lumat.models"
local python = require "spec.support.python"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"
local tiny_whisper = require "spec.models.tiny_whisper"
local variants = require "spec.models.families.variants"

local CPU = { device = "cpu" }
local GGUF = { qwen2 = "qwen2", qwen3 = "qwen3", gemma3_text = "gemma3" }

-- It reaches beyond every window, and beyond the distances that share no bucket.
local LONG = {}
for k = 1, 150 do
  LONG[k] = 5 + k * k % 251
end

-- With every variant's padding token, which has no gradient, and in RoBERTa no position.
local PADDED = { 122, 1, 2, 9, 4, 112 }

local function dropouts_in(action)
  local found, forward, attention = {}, Dropout.forward, lumat.attention
  local function note(p)
    found[#found + 1] = p > 0 and p or nil
  end
  function Dropout.forward(self, x)
    note(self.training and self.p or 0)
    return forward(self, x)
  end
  function lumat.attention(q, k, v, opts)
    note(opts.dropout)
    return attention(q, k, v, opts)
  end
  local succeeded, problem = pcall(action)
  Dropout.forward, lumat.attention = forward, attention
  assert(succeeded, problem)
  return found
end

suite.on_cpu("beside transformers,", function()
  local comparison, new_folder, is_seen = Comparison.new(), tiny.scratch(), {}

  local function pictures(sizes)
    return comparison:ask("paint", { stem = new_folder(), sizes = sizes })
  end

  for number, variant in ipairs(variants) do
    local family, class, settings, files = unpack(variant)
    local title = ("%s (variant %d)"):format(class, number)
    local opts = { config = joined(settings, { architectures = { class } }), files = files }
    local case

    local function load()
      if not case then
        case = { class = class, folder = tiny.write_settings(new_folder(), family, opts) }
        case.sequences, case.source = { LONG, PADDED }, family == "t5" and LONG or nil
        case.images = files and pictures { { 30, 41 }, { 9, 7 } }
        comparison:ask("make", case)
      end
      return models.load(case.folder, CPU)
    end

    python.it(title .. " gives its outputs, from the older settings too", function()
      local model = load()
      comparison:assert_outputs(model, case)
      tiny.write_settings(case.folder, family, opts)
      local outputs = Comparison.outputs(model, case):totable()
      suite.assert_matrix(outputs, Comparison.outputs(load(), case))
    end)

    python.it(title .. " drops out where it does, in training alone", function()
      local model = load()
      local short = joined(case, { sequences = { { 122, 112 } } })
      local function run()
        Comparison.outputs(model, short)
      end
      assert.same({}, dropouts_in(run))
      model:train()
      assert.same(comparison:ask("dropouts", short), dropouts_in(run))
    end)

    python.it(title .. " has its gradients", function()
      comparison:assert_gradients(load(), case)
    end)

    python.it(title .. " is changed, and saved for it", function()
      local model, saved = load(), new_folder()
      for _, parameter in pairs(model:parameters()) do
        parameter:add(parameter, parameter:sin(), 1, 0.1)
      end
      table.remove(model:part("layers"))
      model:save_pretrained(saved)
      local _, misfits = comparison:assert_outputs(model, joined(case, { folder = saved }))
      assert.same({ {}, {} }, { misfits.missing_keys, misfits.unexpected_keys })
      local outputs = Comparison.outputs(model, case):totable()
      suite.assert_matrix(outputs, Comparison.outputs(models.load(saved, CPU), case))
    end)

    if class:find("LMHead") or class:find("CausalLM") or family == "t5" then
      python.it(title .. " gives its likeliest tokens", function()
        comparison:assert_greedy_tokens(load(), case)
      end)
    end

    if not is_seen[family] then
      is_seen[family] = true

      -- A new version of transformers may fail this: give its new keys rules.
      python.it(("each key that it declares for %s has a rule"):format(family), function()
        local keys = comparison:ask("keys", { family = family })
        assert.is_true(#keys > 20)
        assert.same({}, tiny.keys_without_rule(keys, load))
      end)
    end

    if GGUF[family] and not is_seen[family .. ".gguf"] then
      is_seen[family .. ".gguf"] = true
      python.it(title .. " is saved in GGUF under llama.cpp's names", function()
        local model, path = load(), new_folder() .. ".gguf"
        model.context = family == "gemma3_text" and 200 or 5
        model:save_pretrained(path)
        local tensors, stored =
          lumat.load(path, CPU), lumat.load(case.folder .. "/model.safetensors", CPU)
        for name, other in
          pairs(comparison:ask("gguf_names", case, { architecture = GGUF[family] }))
        do
          local offset = family == "gemma3_text" and name:find("norm") and 1 or 0
          suite.assert_matrix((stored[name] + offset):totable(), tensors[other])
        end
      end)
    end
  end

  python.it("pictures are prepared as by its image processors", function()
    local images =
      pictures { { 333, 500 }, { 480, 97 }, { 20, 20 }, { 1, 1 }, { 2, 700 }, { 1280, 9 } }
    local bit = { image_processor_type = "BitImageProcessor" }
    for _, config in ipairs {
      { size = 20 },
      { size = { height = 40, width = 18 }, resample = 3, image_std = { 0.1, 0.2, 0.4 } },
      { size = { 20, 10 }, do_center_crop = true, crop_size = 13, do_normalize = false },
      joined(bit, { size = 37, crop_size = 33 }),
      joined(bit, { size = { shortest_edge = 8 }, crop_size = 11, resample = 2 }),
      joined(bit, { do_resize = false, crop_size = 23, rescale_factor = 0.001, image_mean = 0 }),
    } do
      local opts =
        { config = variants[#variants][3], files = { ["preprocessor_config.json"] = config } }
      comparison:assert_prepared(models.load(tiny.write(new_folder(), "vit", opts), CPU), images)
    end
  end)

  python.it("Whisper cuts recordings at its timestamps", function()
    -- The limits end a window's text after a whole segment, after a pair, and within a segment.
    for _, case in ipairs { { 12345 }, { 40000 }, { 35000, 6 }, { 25000, 4 }, { 25000, 5 } } do
      local changes = { max_initial_timestamp_index = 10, max_new_tokens = case[2] }
      local model = models.load(tiny_whisper.write(new_folder(), changes, tiny_whisper.TIMED), CPU)
      comparison:assert_segments(model, tiny_whisper.sweep(case[1]))
    end
  end)
end)
