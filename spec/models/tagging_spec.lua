-- families/published.lua compares a real tagger's entities with those of transformers' pipeline.
local lumat = require "lumat"
local models = require "lumat.models"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local LABELS = { "O", "B-NAME", "I-NAME", "B-PLACE", "S-SIGN", "E-NAME", "VERB" }
local WORDS = "[UNK] [CLS] [SEP] [PAD] [MASK] ada love ##lace in zur ##ich , met"

suite.on_each_device("model:tag", function(device)
  local new_folder = tiny.scratch()

  local function load(is_wordpiece)
    local config = { architectures = { "BertForTokenClassification" }, num_labels = 3 }
    local root = tiny.write(new_folder(), "bert", { config = config })
    if is_wordpiece then
      os.remove(root .. "/tokenizer.json")
      tiny.write_file(root, "vocab.txt", (WORDS:gsub(" ", "\n")))
    end
    return models.load(root, { device = device })
  end

  -- Gives each token the column that `choose(token, place, count)` returns, with odds of 3 to 1.
  local function labelling(model, choose)
    model.labels = LABELS
    function model.forward(_, ids)
      local columns = {}
      for k, id in ipairs(ids) do
        columns[k] = choose(model.tokenizer:token(id), k, #ids) or 1
      end
      return lumat.onehot(columns, #LABELS, { device = device }) * math.log(18)
    end
    function model.logits(_, states)
      return states
    end
    return model
  end

  local function entities_of(model, text, opts)
    local found = {}
    for k, entity in ipairs(model:tag(text, opts)) do
      found[k] = entity.label .. " " .. text:sub(entity.first, entity.last)
      suite.assert_near(0.75, entity.score, 1e-6)
    end
    return found
  end

  it("is the method of a tagger, and gives the mean probability of an entity's words", function()
    local model = load(true)
    assert.same({ "tagger", nil }, { model.kind, model.classify })
    assert.same({}, model:tag(""))
    model.labels = { "I-X", "I-X", "I-X" }
    local scores =
      model:logits(model(model.tokenizer:encode("Ada Lovelace met"))):softmax():rowmax()
    local entities = model:tag(" Ada Lovelace met ")
    suite.assert_near(scores:take_rows({ 2, 3, 5 }):mean(), entities[1].score, 1e-6)
    assert.same({ { label = "X", first = 2, last = 17, score = entities[1].score } }, entities)
  end)

  it("gives a word its first token's label, and joins words as their labels say", function()
    local columns =
      { ada = 2, love = 3, ["##lace"] = 4, zur = 4, [","] = 5, met = 7, ["[UNK]"] = 6 }
    local model = labelling(load(true), function(token)
      return columns[token]
    end)
    assert.same(
      { "NAME Ada", "NAME Ada  Lovelace", "PLACE Zürich", "SIGN ,", "SIGN ,", "VERB met met" },
      entities_of(model, "Ada Ada  Lovelace in Zürich,, met met")
    )
    assert.same({ "NAME Ada 東", "NAME Love" }, entities_of(model, "Ada 東 Love"))
  end)

  it("finds words by their letters where the tokenizer does not mark them", function()
    -- The tokens are bytes. Those of 東 and 京 start with æ and ä, and that of Ö with Ã.
    local columns = { A = 2, L = 3, ["Ã"] = 4, ["æ"] = 4, ["ä"] = 2, ["Ġ"] = 1 }
    local model = labelling(load(), function(token)
      return columns[token]
    end)
    assert.same(
      { "NAME Ada\nLövelace", "PLACE Ösa", "PLACE 東", "NAME 京" },
      entities_of(model, "Ada\nLövelace,Ösa—東京")
    )
  end)

  it("reads a long text in windows, and takes no label from near an inner end of one", function()
    local model = labelling(load(true), function(token, place, count)
      assert(count <= 18 and (token == "[CLS]") == (place == 1))
      assert((token == "[SEP]") == (place == count))
      return (place <= 3 or place > count - 3) and 4 or ({ ada = 2, love = 3 })[token]
    end)
    model.context = 18
    for count = 4, 15 do
      local expected = { "PLACE in", "PLACE in" }
      for _ = 1, count do
        expected[#expected + 1] = "NAME Ada Lovelace"
      end
      table.move(expected, 1, 2, #expected + 1)
      assert.same(expected, entities_of(model, "in in " .. ("Ada Lovelace "):rep(count) .. "in in"))
    end
    assert.equal(16, #entities_of(model, ("ada "):rep(99), { truncate = true }))
  end)

  it("fails for what is no text, and for weights that are not finite", function()
    local model = load()
    suite.assert_fails(function()
      model:tag { "a" }
    end, "BERT:tag: the text must be a string")
    model.classifier.bias:set(1, 1, 0 / 0)
    suite.assert_fails(function()
      model:tag("a")
    end, "weights all finite?")
  end)
end)
