-- What single families have of their own, beyond the results that random_spec.lua compares.
local blocks = require "lumat.models.blocks"
local lumat = require "lumat"
local models = require "lumat.models"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"
local variants = require "spec.models.families.variants"

local CPU = { device = "cpu" }

suite.on_cpu("the family", function()
  local new_folder = tiny.scratch()

  -- The family's first variant. `opts` are as for tiny.write.
  local function load(family, changes, opts)
    for _, variant in ipairs(variants) do
      if variant[1] == family then
        local config = blocks.joined(variant[3], { architectures = { variant[2] } }, changes)
        opts = blocks.joined({ config = config, files = variant[4] }, opts)
        return models.load(tiny.write(new_folder(), family, opts), CPU)
      end
    end
  end

  local function assert_all_fail(calls)
    for cause, call in pairs(calls) do
      suite.assert_fails(function()
        call[1](unpack(call, 2))
      end, cause)
    end
  end

  it("RoBERTa gives five tokens the positions from 2, and so has two fewer", function()
    local model, rows = load("roberta"), nil
    local positions = model.roberta.embeddings.position_embeddings
    function positions.forward(self, idx)
      rows = idx
      return self.weight:take_rows(idx)
    end
    model(lumat.matrix({ 9, 9, 9, 9, 9 }, CPU):trans())
    assert.same({ 3, 4, 5, 6, 7 }, rows) -- which count from 1
    assert.equal(298, model.context)
    assert.equal(1, model:classify({ { ("x"):rep(297), "y" } }):nrow())
  end)

  it("T5 has the known buckets in its encoder", function()
    local layer = load("t5").encoder.block[1].layer[1].SelfAttention.relative_attention_bias
    layer.weight:col(1):copy(lumat.arange(0, 31, CPU):trans())
    local columns = {}
    for k, distance in ipairs { -128, -16, -1, 0, 1, 16, 128 } do
      columns[k] = 129 + distance
    end
    suite.assert_matrix({ { 15, 10, 1, 0, 17, 26, 31 } }, layer():row(1):take_cols(columns))
  end)

  it("T5 generates its decoder's likeliest tokens, also a piece at a time in scopes", function()
    local model, ids = load("t5", { tie_word_embeddings = false }), { 1 }
    local source = model.tokenizer:encode("some text")
    local memory = model:encode(source)
    for k = 1, 6 do
      ids[k + 1] = model(ids, { memory = memory }):row(k):rowargmax():item()
    end
    assert.same({ "seq2seq", nil }, { model.kind, model.chat })
    for _, prompt in ipairs { "some text", source } do
      local pieces = {}
      for piece in lumat.scope, lumat.scope(model.generate, model, prompt, { max_tokens = 6 }) do
        pieces[#pieces + 1] = piece
      end
      assert.equal(model.tokenizer:decode { unpack(ids, 2) }, table.concat(pieces))
    end
    local texts, _, usages = model:generate_all({ "other", "some text" }, { max_tokens = 6 })
    assert.equal(#model.tokenizer:encode("other"), usages[1].prompt_tokens)
    assert.equal(model.tokenizer:decode { unpack(ids, 2) }, texts[2])
    assert_all_fail {
      ["the text has 513 tokens, but the model's context is 512"] = {
        model.generate,
        model,
        ("x"):rep(513),
      },
      ["a cache is of no use"] = { model.generate, model, "x", { cache = model:cache() } },
      ["what model:encode returns"] = { model, { 1 } },
    }
    model.context = 600
    model:save_pretrained(model.folder)
    assert.equal(600, models.load(model.folder).context)
  end)

  it("T5 takes its embeddings under any of their names, if they are equal", function()
    local function logits_with(edit)
      local model = load("t5", {}, { edit = edit })
      return model({ 1, 7 }, { memory = model:encode { 5, 6 } }):totable()
    end
    local function copied(factor, keeps)
      return function(tensors, shapes)
        tensors["encoder.embed_tokens.weight"] = tensors["shared.weight"]
        tensors["decoder.embed_tokens.weight"] = tensors["shared.weight"] * factor
        tensors["shared.weight"], shapes["shared.weight"] = keeps and tensors["shared.weight"], nil
      end
    end
    assert.same(logits_with(), logits_with(copied(1, true)))
    assert.same(logits_with(), logits_with(copied(1)))
    assert_all_fail { ['"decoder.embed_tokens.weight" differs from'] = { logits_with, copied(2) } }
  end)

  it("ViT embeds the class token's state, for any number of pictures", function()
    local model, pictures = load("vit"), {}
    for k = 1, 6 do
      pictures[k] = { (lumat.rand(1, 3 * k * 7, CPU) * 256):floor(), { k, 7 } }
    end
    local states, lengths = model(model:prepare(pictures))
    assert.same({ "image", { 10, 10, 10, 10, 10, 10 } }, { model.kind, lengths })
    suite.assert_matrix(
      states:take_rows({ 1, 11, 21, 31, 41, 51 }):totable(),
      model:embed(pictures),
      1e-5
    )
    assert.same({ 0, 3 }, { model:classify({}):shape() })

    local table_path = new_folder() .. ".npy"
    lumat.save(table_path, states)
    local base = load("vit", { architectures = { "ViTModel" } }, { files = {} })
    assert_all_fail {
      ["ViT:embed: no.png: No such file"] = { model.embed, model, "no.png" },
      ["is no PNG or JPEG file"] = { model.embed, model, { table_path } },
      ["entry 2 must be"] = { model.embed, model, { "a.png", { pictures[1][1], { 2, 7 } } } },
      ["has no preprocessor_config.json"] = { base.embed, base, pictures },
    }
  end)

  it("DINOv2 classifies only with a classifier, and is saved with a new one", function()
    local model = load("dinov2", { architectures = { "Dinov2Model" } })
    local pictures = { { lumat.full(1, 3, 99, CPU), { 1, 1 } } }
    assert_all_fail { ["has no classifier"] = { model.classify, model, pictures } }
    model.classifier, model.labels = nn.Linear(32, 2):to(CPU), { "cat", "dog" }
    model:save_pretrained(model.folder)
    local again = models.load(model.folder, CPU)
    assert.same(model.labels, again.labels)
    suite.assert_matrix(model:classify(pictures):totable(), again:classify(pictures))
  end)

  it("refuses by name the settings that it does not implement", function()
    local function preparing(config)
      return { load, "vit", {}, { files = { ["preprocessor_config.json"] = config } } }
    end
    assert_all_fail {
      ["is_decoder = true is not"] = { load, "roberta", { is_decoder = true } },
      ["leaves no position after"] = { load, "roberta", { pad_token_id = 299 } },
      ["relative_attention_num_buckets = 64 is not"] = {
        load,
        "mpnet",
        { relative_attention_num_buckets = 64 },
      },
      ["layer_types has 1"] = { load, "modernbert", { layer_types = { "full_attention" } } },
      ["layer_types is not"] = {
        load,
        "qwen3",
        { layer_types = { "full_attention", "linear_attention" } },
      },
      ['"yarn" is not'] = { load, "qwen2", { rope_scaling = { type = "yarn", factor = 4 } } },
      ["final_logit_softcapping = 30 is not"] = {
        load,
        "gemma3_text",
        { final_logit_softcapping = 30 },
      },
      ['feed_forward_proj = "gated-" is not'] = { load, "t5", { feed_forward_proj = "gated-" } },
      ["relative_attention_num_buckets = 2 must"] = {
        load,
        "t5",
        { relative_attention_num_buckets = 2 },
      },
      ["num_channels = 1 is not"] = { load, "vit", { num_channels = 1 } },
      ["resample = 0 is not"] = preparing { resample = 0 },
      ["size is not"] = preparing { size = { shortest_edge = 8, longest_edge = 9 } },
      ['"CLIPImageProcessor" is not'] = preparing { image_processor_type = "CLIPImageProcessor" },
      ["pictures of different sizes"] = preparing { size = { shortest_edge = 8 } },
      ["image_std must be"] = preparing { image_std = { 1, 0, 1 } },
    }
  end)
end)
