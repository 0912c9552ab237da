local Folder = require "spec.support.folder"
local files = require "spec.tokenizer.files"
local json = require "lumat.json"
local mutate = require "spec.support.mutator"
local pretrained = require "spec.support.pretrained"
local suite = require "spec.support.suite"
local tokenizer = require "lumat.tokenizer"

local REPLACEMENT = "\u{FFFD}"

local bpe, wordpiece, tokens_of, words = files.bpe, files.wordpiece, files.tokens_of, files.words

suite.on_cpu("a tokenizer", function()
  local folder = Folder.new()

  local function load(file)
    return tokenizer.load(folder:write("tokenizer.json", json.encode(file)))
  end

  it("splits we'll into we and 'll, with ids from 1", function()
    assert.are.same({ 17, 19 }, load(bpe()):encode("we'll"))
  end)

  pretrained.it_with("gpt2")("splits we'll so with GPT-2's own file", function()
    local gpt = tokenizer.load(pretrained.path("gpt2"))
    assert.equal("we 'll", tokens_of(gpt, gpt:encode("we'll")))
  end)

  it("cuts words into pieces, and joins them again", function()
    local bert = load(wordpiece())
    local ids = bert:encode("CAFÉS! ab")
    assert.equal("[CLS] cafe ##s ! [UNK] [SEP]", tokens_of(bert, ids))
    assert.equal("cafes!", bert:decode(ids))
    assert.equal("[CLS] cafes! [UNK] [SEP]", bert:decode(ids, { special = true }))
    assert.equal(1, select("#", bert:encode("a")))
  end)

  it("keeps text that spells a special token as text", function()
    local gpt = load(bpe())
    assert.equal("< | e n d | >", tokens_of(gpt, gpt:encode("<|end|>")))
    assert.are.same({ 17, 25 }, gpt:encode("we<|end|>", { special = true }))
    local ids = gpt:encode_parts { gpt:id("<|end|>"), "w", "e<|", "end|>", 25 }
    assert.equal("<|end|> we < | e n d | > <|end|>", tokens_of(gpt, ids))
  end)

  it("gives a pair its types, and shortens the longer text first", function()
    local bert = load(wordpiece())
    local function pair(opts)
      local ids, types = bert:encode({ "a a a a a", "b b" }, opts)
      return tokens_of(bert, ids) .. " " .. table.concat(types)
    end
    assert.equal("[CLS] a a a [SEP] b b [SEP] 11111222", pair { max_length = 8 })
    assert.equal("[CLS] a a [SEP] b [SEP] 111122", pair { max_length = 6 })
    assert.equal("a a a a b b 111122", pair { max_length = 6, marks = false })
  end)

  it("gives each token's bytes in the text as it was given", function()
    local bert, text = load(wordpiece()), " CAFÉS\xFF\xE2\x82!  b"
    local _, offsets = bert:encode(text, { offsets = true })
    assert.same({ { 1, 0 }, { 2, 6 }, { 7, 7 }, { 11, 11 }, { 14, 14 }, { 1, 0 } }, offsets)
    local _, types, of_pair = bert:encode({ "a", " b" }, { offsets = true, marks = false })
    assert.same({ { 1, 2 }, { { 1, 1 }, { 2, 2 } } }, { types, of_pair })
    local _, of_bytes = load(bpe()):encode("\xE2\x82e", { offsets = true })
    assert.same({ { 1, 2 }, { 1, 2 }, { 1, 2 }, { 3, 3 } }, of_bytes)
  end)

  it("counts offsets from the start of a long text, of which it reads the end", function()
    local file = wordpiece()
    file.truncation = { direction = "Left" }
    local opts = { offsets = true, marks = false, max_length = 1 }
    local _, offsets = load(file):encode(("a "):rep(1e5) .. "b", opts)
    assert.same({ { 200001, 200001 } }, offsets)
  end)

  it("gives the parts of a prompt the ids of its whole text", function()
    local file = files.unigram()
    file.added_tokens[2].lstrip, file.added_tokens[3].rstrip = true, true
    local subject = load(file)
    local ids = subject:encode_parts { "a ", 1, "a ", 2, " a", 3, " ", " a" }
    assert.equal("▁a ▁ <s> a <pad> ▁a </s> a", tokens_of(subject, ids))
    assert.same(subject:encode("a <s>a <pad> a</s>  a", { special = true }), ids)
  end)

  -- Each merge has a lower rank than the one to its left, so the last letter decides them all.
  it("merges a long word as a whole", function()
    local letters, tokens, merges = {}, {}, {}
    for k = 1, 1001 do
      letters[k] = string.char(0xC4 + k / 64, 0x80 + k % 64)
      tokens[k] = letters[k]
    end
    for k = 1000, 1, -1 do
      tokens[#tokens + 1] = letters[k] .. letters[k + 1]
      merges[#merges + 1] = { letters[k], letters[k + 1] }
    end
    local subject = tokenizer.new { model = { type = "BPE" }, tokens = tokens, merges = merges }
    for length = 1000, 1001 do
      local ids = subject:encode(table.concat(letters, "", 1, length))
      assert.equal(math.ceil(length / 2), #ids)
      assert.equal(length == 1000 and letters[1] .. letters[2] or letters[1], subject:token(ids[1]))
    end
  end)

  it("looks tokens up", function()
    local gpt = load(bpe())
    assert.are.same({ 25, 21, " we" }, { gpt:size(), gpt:id("Ġwe"), gpt:bytes(21) })
    assert.are.same({ true, false }, { gpt:is_special(25), gpt:is_special(24) })
    assert.is_nil(gpt:id("absent"))
  end)

  it("replaces each maximal subpart of invalid UTF-8", function()
    local counts = {
      ["\xFF"] = 1,
      ["\xE2\x82"] = 1,
      ["\xF0\x9F\x98"] = 1,
      ["\xC0\xAF"] = 2,
      ["\xE0\x9F\x80"] = 3,
      ["\xED\xA0\x80"] = 3,
      ["\xF0\x8F\x80\x80"] = 4,
      ["\xF4\x90\x80\x80"] = 4,
    }
    local gpt = load(bpe())
    for bytes, count in pairs(counts) do
      assert.equal(REPLACEMENT:rep(count), tokenizer.valid_utf8(bytes))
      assert.equal(REPLACEMENT:rep(count) .. "we", gpt:decode(gpt:encode(bytes .. "we")))
    end
  end)

  it("streams whole characters", function()
    local feed, pieces = load(bpe()):stream(), {}
    for k, id in ipairs { 17, 11, 12, 25, 13, 22, 17, 22 } do
      pieces[k] = feed(id)
    end
    assert.are.same({ "we", "", "", "", "€", "", REPLACEMENT .. "we", "" }, pieces)
    assert.are.same({ REPLACEMENT, "" }, { feed(), feed() })
  end)

  -- In quadratic time, each would take hours.
  it("takes a megabyte without spaces, or of nothing else #large", function()
    local gpt, bert = load(bpe()), load(wordpiece())
    assert.equal(2 ^ 18, #gpt:encode(("e"):rep(2 ^ 20)))
    assert.equal(2 ^ 20, #gpt:encode((" "):rep(2 ^ 20 - 1) .. "e"))
    assert.equal(2 ^ 19 + 1, #load(files.unigram()):encode(("ab"):rep(2 ^ 19)))
    assert.equal(2, #load(files.unigram()):encode(("x"):rep(2 ^ 20)))
    assert.are.same({ 2, 1, 3 }, bert:encode(("a"):rep(2 ^ 20)))
    assert.are.same({ 2, 4, 3 }, bert:encode("a" .. ("\u{301}\u{323}"):rep(2 ^ 18)))
  end)

  it("reads only as much of a long text as max_length needs", function()
    local gpt, bert = load(bpe()), load(wordpiece())
    local function assert_cut(subject, text, length)
      local ids = subject:encode(text, { marks = false })
      local cut = subject:encode(text, { marks = false, max_length = length })
      assert.same({ unpack(ids, 1, length) }, cut)
    end
    -- The first part that is read ends within these tokens.
    assert_cut(bert, (" "):rep(2 ^ 16 - 6) .. "a b cafés" .. (" c"):rep(2000), 4)
    assert_cut(gpt, ("e"):rep(2 ^ 17 + 1), 100)
    assert.same({ 17, 21 }, gpt:encode(("we "):rep(2 ^ 25), { max_length = 2 }))
    assert.same({ 25, 17 }, gpt:encode_parts({ 25, ("we "):rep(2 ^ 25), 25 }, { max_length = 2 }))
    suite.assert_fails(function()
      bert:encode((" "):rep(2 ^ 21) .. "a", { max_length = 4 })
    end, "has 2097153 bytes, but only 0 tokens in the 1048832 that may be read")
  end)

  it("refuses by name what a folder's other files ask for in vain", function()
    local file = bpe()
    file.pre_tokenizer = {
      type = "Sequence",
      pretokenizers = { { type = "Digits", individual_digits = true }, file.pre_tokenizer },
    }
    load(file)
    for cause, config in pairs {
      ['tokenizer_class = "BertJapaneseTokenizer" is not'] = {
        tokenizer_class = "BertJapaneseTokenizer",
      },
      ["add_prefix_space in a Sequence"] = { add_prefix_space = true },
      ["bos_token must be"] = { bos_token = 7 },
    } do
      folder:write("tokenizer_config.json", json.encode(config))
      suite.assert_fails(function()
        tokenizer.load(folder.root)
      end, "tokenizer.load: ", cause)
    end
  end)

  it("is collected soon after it is dropped", function()
    local file = wordpiece()
    for id = 12, 20000 do
      file.model.vocab["token" .. id] = id
    end
    local output = suite.output_of(([[
      local load = require("lumat.tokenizer").load
      local alive, most = setmetatable({}, { __mode = "k" }), 0
      for _ = 1, 20 do
        alive[load(%q)] = true
        local count = 0
        for _ in pairs(alive) do
          count = count + 1
        end
        most = math.max(most, count)
      end
      print(most)]]):format(folder:write("tokenizer.json", json.encode(file))))
    assert.is_true(tonumber(output) <= 3)
  end)

  it("names a wrong argument", function()
    local bert = load(wordpiece())
    for _, mistake in ipairs {
      { "text must be a string or a list of two, got 7", "encode", 7 },
      { "a list of two", "encode", { "a", "b", "c" } },
      { 'unknown option "truncate"', "encode", "a", { truncate = 5 } },
      {
        "max_length is 2, but the special tokens take 3",
        "encode",
        { "a", "b" },
        { max_length = 2 },
      },
      { "a text may have 64 MB", "encode", ("a"):rep(2 ^ 26 + 1) },
      { "parts[2], if no string, must be", "encode_parts", { "a", nil, "b" } },
      { "an id must be a whole number from 1 to 12, got 0", "decode", { 4, 0 } },
      { "ids must be a table", "decode", 4 },
      { "got 13", "token", 13 },
      { "got 1.5", "bytes", 1.5 },
    } do
      suite.assert_fails(function()
        bert[mistake[2]](bert, unpack(mistake, 3))
      end, "tokenizer:" .. mistake[2] .. ": ", mistake[1])
    end
    suite.assert_fails(function()
      bert.encode("a")
    end, "tokenizer_spec.lua", "call methods with a colon")
  end)

  it("loads from a folder, and a file with a byte order mark", function()
    folder:write("tokenizer.json", "\xEF\xBB\xBF" .. json.encode(bpe()) .. "\r\n")
    assert.equal(25, tokenizer.load(folder.root):size())
    assert.equal(25, tokenizer.load(folder.root .. "/"):size())
    suite.assert_fails(function()
      tokenizer.load(folder:path("absent"))
    end, "tokenizer.load: " .. folder:path("absent") .. ": ")
  end)

  it("refuses by name what it would get wrong", function()
    local function split(pattern, behavior)
      return { type = "Split", pattern = pattern, behavior = behavior or "Isolated" }
    end
    local function template(single)
      return { type = "TemplateProcessing", single = single }
    end
    local function replace(pattern)
      return { type = "Replace", pattern = pattern, content = "" }
    end
    local function after_bytes(step)
      return { type = "Sequence", decoders = { bpe().decoder, step } }
    end
    local twice =
      { type = "Sequence", pretokenizers = { bpe().pre_tokenizer, bpe().pre_tokenizer } }
    local text = { Sequence = { id = "A", type_id = 0 } }
    for _, case in ipairs {
      { "model.type", "Other", 'the model "Other" is not supported' },
      { "model", { vocab = { a = 0 } }, 'the model "WordLevel"' },
      { "model", nil, "not a tokenizer.json" },
      { "model.dropout", 0.1, '"dropout"' },
      { "model.end_of_word_suffix", "</w>", '"end_of_word_suffix"' },
      { "model.unk_token", "x", 'the vocabulary lacks "x"' },
      { "model.merges", { "w l" }, 'the vocabulary lacks "wl"' },
      { "model.merges", { "we" }, "each merge must have two tokens" },
      { "model.vocab.we", 0, "must use each id from 0 to 23 once" },
      { "model.vocab.we", "16", 'expected a whole number from 0 to 2^31 - 2 under "we"' },
      { "version", "2.0", 'the version "2.0"' },
      { "normalizer", { type = "Nmt" }, 'the normalizer "Nmt"' },
      { "normalizer", { type = "Precompiled", precompiled_charsmap = "CAAAAAAA" }, "cut short" },
      { "normalizer", { type = "Precompiled", precompiled_charsmap = "?" }, "not base64" },
      { "normalizer", replace { Regex = "a+" }, 'the Replace pattern "a+"' },
      { "normalizer", replace { String = ("a"):rep(65) }, 'at most 64 bytes under "String"' },
      { "pre_tokenizer", { type = "Whitespace" }, 'the pre-tokenizer "Whitespace"' },
      { "pre_tokenizer", { type = "Metaspace", replacement = "ab" }, "expected one character" },
      { "pre_tokenizer", twice, 'the second pre-tokenizer "ByteLevel"' },
      { "pre_tokenizer", split { Regex = "(a+)+b" }, 'the splitting pattern "(a+)+b"' },
      { "pre_tokenizer", split { String = "" }, 'the Split pattern ""' },
      { "pre_tokenizer", split({ String = "-" }, "Other"), 'behavior "Other"' },
      { "post_processor", { type = "Other" }, 'the post-processor "Other"' },
      { "post_processor", template { text, text }, 'single template with the texts "AA"' },
      { "decoder", { type = "CTC" }, 'the decoder "CTC"' },
      { "decoder", after_bytes(replace { String = "a" }), 'order of decoders, at "Replace"' },
      { "decoder", after_bytes { type = "Strip", start = 1, stop = 1 }, 'Strip option "stop"' },
      { "added_tokens.1.single_word", true, '"single_word"' },
      { "added_tokens.1.id", 30, '"<|end|>" has the id 30, not 24' },
    } do
      local file, keys = bpe(), words((case[1]:gsub("%.", " ")))
      local holder = file
      for k = 1, #keys - 1 do
        holder = holder[tonumber(keys[k]) or keys[k]]
      end
      holder[keys[#keys]] = case[2]
      suite.assert_fails(function()
        load(file)
      end, "tokenizer.load: " .. folder:path("tokenizer.json") .. ": ", case[3])
    end
  end)

  it("works or is refused after any damage to its file", function()
    local templated = bpe()
    local function text(id)
      return { Sequence = { id = id, type_id = 1 } }
    end
    templated.normalizer = { type = "Sequence", normalizers = { { type = "NFKC" } } }
    templated.post_processor = {
      type = "TemplateProcessing",
      single = { text("A"), { SpecialToken = { id = "end", type_id = 0 } } },
      pair = { text("A"), text("B") },
      special_tokens = { ["end"] = { ids = { 24 } } },
    }
    local inputs = { json.encode(bpe()), json.encode(wordpiece()), json.encode(templated) }
    inputs[4], inputs[5] = json.encode(files.llama()), json.encode(files.unigram())
    local values =
      words [[null true false 0 3 24 25 -1 2147483646 "" "w" "##" "B" "Sequence" [] {}]]
    -- Most damage breaks the JSON, so half of the rounds only swap one value for another.
    local function with_other_value(file)
      local first, last =
        file:find(math.random(2) == 1 and '[:[]"[^"]*"' or ":%w+", math.random(#file))
      return first and file:sub(1, first) .. values[math.random(#values)] .. file:sub(last + 1)
        or file
    end
    math.randomseed(1)
    local loaded = 0
    for round = 1, 2000 do
      local file = round % 2 == 0 and mutate(inputs, values)
        or with_other_value(inputs[round % 5 + 1])
      local is_loaded, result = pcall(tokenizer.load, folder:write("damaged.json", file))
      if is_loaded then
        loaded = loaded + 1
        result:decode(result:encode("we'll <|end|> € Cafés[SEP]\xFF", { special = true }))
        result:decode((result:encode { "a", " eeeee" }))
      else
        suite.assert_contains(result, "tokenizer.load: " .. folder:path("damaged.json") .. ": ")
        assert(not result:find("json.exception", 1, true), result)
      end
    end
    assert(loaded > 100 and loaded < 1000, loaded)
  end)

  it("is not loaded with lumat, and says what it needs", function()
    local output = suite.output_of [[
      require "lumat.nn"
      require "lumat.json"
      print(package.loaded["lumat.text"], io.open("/proc/self/maps"):read("*a"):find("utf8proc"))
      package.cpath = ""
      print(pcall(require, "lumat.tokenizer"))
    ]]
    suite.assert_contains(output, "nil\tnil\n", "libpcre2-8-0 libutf8proc2")
  end)
end)
