-- Each family on every device. transformers_spec.lua checks the CPU, which is the reference here.
local lumat = require "lumat"
local models = require "lumat.models"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local IDS, LENGTHS = { 5, 80, 9, 200, 31, 7, 7 }, { 4, 3 }
local CONFIGS = {
  bert = { architectures = { "BertForSequenceClassification" }, num_labels = 3 },
  gpt2 = {},
  llama = { num_key_value_heads = 2, tie_word_embeddings = true },
}

local function assert_close(expected, actual, tolerance)
  suite.assert_matrix(expected:totable(), actual, tolerance or 1e-5)
end

local function text_of(model, opts)
  local pieces = {}
  lumat.seed(3)
  for piece in model:generate("once", opts) do
    pieces[#pieces + 1] = piece
  end
  return table.concat(pieces)
end

local function assert_same_texts(on_cpu, model)
  if model.kind == "classifier" then
    local texts = { "one", { "a", "pair" } }
    assert_close(on_cpu:embed(texts), model:embed(texts))
    assert_close(on_cpu:classify(texts), model:classify(texts))
    return
  end
  local sampling =
    { max_tokens = 3, temperature = 1, top_k = 9, top_p = 0.9, repetition_penalty = 2 }
  for _, opts in ipairs { { max_tokens = 3 }, sampling } do
    assert.equal(text_of(on_cpu, opts), text_of(model, opts))
  end
end

for family, config in pairs(CONFIGS) do
  suite.on_each_device(family, function(device)
    local new_folder = tiny.scratch()
    local folder, model, on_cpu
    setup(function()
      folder = tiny.write(new_folder(), family, { config = config })
      model, on_cpu =
        models.load(folder, { device = device }), models.load(folder, { device = "cpu" })
    end)

    it("gives for a batch what the CPU gives for each sequence alone", function()
      local rows = model(lumat.matrix(IDS, { device = device }), { lengths = LENGTHS })
      assert.equal(device, rows:device())
      assert_close(
        lumat.concat_rows { on_cpu { unpack(IDS, 1, 4) }, on_cpu { unpack(IDS, 5) } },
        rows
      )
      assert.equal(0, model({}):nrow())
    end)

    it("takes the lengths that Sequential hands along", function()
      local rows, lengths = nn.Sequential { model, nn.Tanh() }(IDS, LENGTHS)
      assert_close(on_cpu(IDS, { lengths = LENGTHS }):tanh(), rows)
      assert.same(LENGTHS, lengths)
      assert.equal(1, select("#", model(IDS)))
    end)

    for _, format in ipairs { "half", "bfloat16", "q8" } do
      it(("loads in %s as compact converts, and is saved so"):format(format), function()
        local compact, saved =
          models.load(folder, { device = device, weights = format }), new_folder()
        local expected = models.load(folder, { device = device }):compact(format)(IDS)
        assert_close(expected, compact(IDS), 1e-3)
        assert.is_true((expected:to { device = "cpu" } - on_cpu(IDS)):abs():max() > 0)
        compact:save_pretrained(saved .. "/within")
        local again = models.load(saved .. "/within", { device = device, weights = format })
        assert_close(expected, again(IDS), 1e-3)
      end)
    end

    it("saves and loads a checkpoint as any layer does, and computes in double", function()
      local other = models.load(folder, { device = device })
      for _, parameter in pairs(other:parameters()) do
        parameter:fill(0)
      end
      model:save(folder .. "/checkpoint")
      local rows = other:load(folder .. "/checkpoint"):to { dtype = "double" }(IDS)
      assert.equal("double", rows:dtype())
      assert_close(on_cpu(IDS), rows)
    end)

    it("refuses bad arguments by name", function()
      for cause, arguments in pairs {
        ["ids must be a list or a matrix"] = { "text" },
        ["is outside 1 to 264"] = { { 0 } },
        ["lengths sum to 6, but there are 7 ids"] = { IDS, { lengths = { 3, 3 } } },
        ["each length must be"] = { IDS, { lengths = { 8, -1 } } },
        ['unknown option "length"'] = { IDS, { length = 7 } },
        ["301 tokens, but the model's context is 300 [cause: full_context]"] = {
          lumat.ones(1, 301),
        },
      } do
        suite.assert_fails(function()
          model(unpack(arguments))
        end, cause)
      end
    end)

    if device ~= "cpu" then
      it("has the CPU's gradients", function()
        local function gradients_of(layer)
          return select(
            2,
            lumat.grad(function()
              return layer(IDS, { lengths = LENGTHS }):sin():allmean()
            end, layer:parameters())
          )
        end
        local found = gradients_of(model)
        for name, expected in pairs(gradients_of(on_cpu)) do
          assert_close(expected, found[name])
        end
      end)

      it("takes texts as the CPU does", function()
        assert_same_texts(on_cpu, model)
      end)
    end

    if family == "bert" then
      return
    end

    it("gives the same logits through a cache, and with `last`", function()
      local cache, all = model:cache(), on_cpu(IDS)
      assert_close(all:rows(1, 4), model({ unpack(IDS, 1, 4) }, { cache = cache }))
      assert_close(all:row(5), model({ IDS[5] }, { cache = cache }))
      assert_close(all:row(7), model({ unpack(IDS, 6) }, { cache = cache, last = true }))
      local lasts = on_cpu(IDS, { lengths = LENGTHS }):take_rows { 4, 7 }
      assert_close(lasts, model(IDS, { lengths = LENGTHS, last = true }))
      for cause, opts in pairs {
        ["a cache holds one sequence"] = { cache = cache, lengths = LENGTHS },
        ["belongs to another model"] = { cache = on_cpu:cache() },
        ["sequence 1 is empty"] = { lengths = { 0, 7 }, last = true },
      } do
        suite.assert_fails(function()
          model(IDS, opts)
        end, cause)
      end
      assert.equal(7, cache:length())
    end)

    it("generates the same text with a cache that has read the prompt", function()
      local expected, opts = text_of(model, { max_tokens = 3 }), { max_tokens = 3 }
      assert.is_true(#expected > 0)
      opts.cache = model:cache()
      assert.same({ expected, expected }, { text_of(model, opts), text_of(model, opts) })
    end)
  end)
end
