local Folder = require "spec.support.folder"
local files = require "spec.tokenizer.files"
local json = require "lumat.json"
local lumat = require "lumat"
local models = require "lumat.models"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"
local tokenizer = require "lumat.tokenizer"

-- The table of a precompiled normalizer whose only rule removes the byte 1.
local REMOVES_1 = "DAAAAAAAAAABDQAAAAAAgAA="

suite.on_cpu("a tokenizer from SentencePiece", function()
  local folder, new_folder = Folder.new(), tiny.scratch()

  local function load(file)
    return tokenizer.load(folder:write("tokenizer.json", json.encode(file)))
  end

  local function tokens_of(subject, text, opts)
    return files.tokens_of(subject, (subject:encode(text, opts)))
  end

  it("takes Unigram's best cut, and one <unk> for a run of unknown characters", function()
    assert.equal("▁ ab <unk> a ▁a", tokens_of(load(files.unigram()), "ab東京☃a a"))
  end)

  it("puts no space after a special token if only the first word gets one", function()
    local file = files.unigram()
    assert.equal("▁a </s> a", tokens_of(load(file), "a</s>a", { special = true }))
    file.pre_tokenizer.prepend_scheme = "always"
    assert.equal("▁a </s> ▁a", tokens_of(load(file), "a</s>a", { special = true }))
  end)

  it("builds no special token from plain text, though its model could", function()
    assert.equal("▁ < / s >", tokens_of(load(files.unigram()), "</s>"))
    local file = files.llama()
    assert.equal("▁ <s >", tokens_of(load(file), "<s>"))
    file.normalizer, file.model.ignore_merges = nil, true
    assert.equal("<s >", tokens_of(load(file), "<s>"))
  end)

  it("keeps its offsets when the normalizer removes a text's start", function()
    local file = files.unigram()
    file.normalizer = { type = "Precompiled", precompiled_charsmap = REMOVES_1 }
    local ids, offsets = load(file):encode("\1\1a \1b", { offsets = true })
    assert.same({ 12, 5, 7 }, ids)
    assert.same({ { 3, 3 }, { 4, 4 }, { 6, 6 } }, offsets)
  end)

  it("streams the bytes of a character as one piece", function()
    local llama = load(files.llama())
    assert.equal("▁a ▁ <0xE2> <0x82> <0xAC> ▁a", tokens_of(llama, "a € a"))
    local feed, pieces = llama:stream(), {}
    for k, id in ipairs(llama:encode("<s>a € a", { special = true })) do
      pieces[k] = feed(id)
    end
    assert.same({ "", "a", " ", "", "", "€", " a" }, pieces)
    assert.same(
      { " a", "\xE2" },
      { llama:bytes(llama:id("▁a")), llama:bytes(llama:id("<0xE2>")) }
    )
  end)

  it("keeps the first space of ids that continue a text", function()
    for _, subject in ipairs { load(files.llama()), load(files.unigram()) } do
      local id = subject:id("▁a")
      assert.equal("a a", subject:decode { id, id })
      assert.equal(" a", subject:decode({ id }, { continues = true }))
      assert.equal(" a", subject:stream { continues = true }(id))
    end
  end)

  it("lets a model continue a text with a space, but not begin an answer with one", function()
    local config = { tokenizer_class = "LlamaTokenizer", legacy = false }
    config.chat_template = "<s>{{ messages[0].content }}</s>"
    local contents = { ["tokenizer.json"] = files.llama(), ["tokenizer_config.json"] = config }
    local root =
      tiny.write(new_folder(), "llama", { files = contents, config = { vocab_size = 268 } })
    local model = models.load(root, { device = "cpu" })
    function model.forward()
      return lumat.onehot({ model.tokenizer:id("▁a") }, 268)
    end
    local messages = { { role = "user", content = "a<s>" } }
    assert.equal(" a", model:generate("b", { max_tokens = 1 })())
    assert.equal("a", model:chat(messages, { max_tokens = 1 })())
    assert.equal("<s> a <s > </s>", files.tokens_of(model.tokenizer, model:chat_ids(messages)))
  end)

  it("refuses a normalizer that inflates a text", function()
    local file, step = files.llama(), { type = "Replace", pattern = { String = "a" } }
    step.content = ("a"):rep(20)
    file.normalizer.normalizers = { step, step, step }
    suite.assert_fails(function()
      load(file):encode("a")
    end, "more than 100 times as long")
  end)

  it("is made again from its lists, with merges or only with scores", function()
    local lists = load(files.llama()):describe()
    assert.same({ "▁ a", "a b", "< s", "<s >" }, lists.merges)
    assert.same({ 2, 3, 3, 1 }, { unpack(lists.token_types, 1, 4) })
    assert.same({ "<0xFF>", 6 }, { lists.tokens[268], lists.token_types[268] })
    assert.same(lists.merges, tokenizer.new(lists):describe().merges)
    lists.merges, lists.added_tokens = nil, nil
    local again = tokenizer.new(lists)
    assert.equal("▁a b ab <s >", tokens_of(again, "abab<s>"))
    assert.equal("<s>", tokens_of(again, "<s>", { special = true }))
    assert.same(lists.scores, again:describe().scores)
  end)

  it("names what is wrong with such lists", function()
    for cause, changes in pairs {
      ["there are 1 scores for 2 tokens"] = { scores = { 0 } },
      ['the score of "b" is NaN'] = { scores = { 0, 0 / 0 } },
      ["there are 1 token_types for 2 tokens"] = { token_types = { 1 } },
      ["token_types[2] must be from 1 to 6, got 7"] = { token_types = { 1, 7 } },
      ["the vocabulary is not UTF-8"] = { tokens = { "a", "\xFF" } },
      ['the vocabulary lacks "ab"'] = { merges = { "a b" } },
      ["model must be a table"] = { model = false },
      ['unknown option "vocab"'] = { vocab = {} },
    } do
      local lists = { model = { type = "BPE" }, tokens = { "a", "b" }, scores = { 0, 0 } }
      for key, value in pairs(changes) do
        lists[key] = value
      end
      suite.assert_fails(function()
        tokenizer.new(lists)
      end, "tokenizer.new: " .. cause)
    end
  end)
end)
