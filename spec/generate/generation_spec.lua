local lumat = require "lumat"
local models = require "lumat.models"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local HELLO = { { role = "user", content = "hello" } }

-- The pieces, and why they have ended.
local function collect(iterator)
  local pieces = {}
  while true do
    local piece, reason = iterator()
    if not piece then
      return pieces, reason
    end
    pieces[#pieces + 1] = piece
  end
end

local function text_of(iterator)
  return table.concat((collect(iterator)))
end

suite.on_cpu("a language model", function()
  local new_folder = tiny.scratch()
  local function load(files)
    files = files or { ["chat_template.jinja"] = tiny.CHATML }
    return models.load(tiny.write(new_folder(), "llama", { files = files }), { device = "cpu" })
  end

  -- A model that says the bytes of a text, then the further ids, and then its end token.
  local function reciting(text, ...)
    local model, ids = load(), { text:byte(1, -1) }
    for k, byte in ipairs(ids) do
      ids[k] = byte + 1
    end
    table.move({ ... }, 1, select("#", ...), #ids + 1, ids)
    function model.logits()
      return lumat.onehot({ table.remove(ids, 1) or tiny.END }, tiny.VOCABULARY, { device = "cpu" })
    end
    return model
  end

  -- The list into which the model will put all ids that it reads.
  local function spy_on(model)
    local read, forward = {}, model.forward
    function model.forward(self, ids, opts)
      table.move(ids, 1, #ids, #read + 1, read)
      return forward(self, ids, opts)
    end
    return read
  end

  it("takes the likeliest tokens, after a prompt that it reads in parts", function()
    local model, prompt = load(), ("xyz"):rep(90)
    local ids, new = model.tokenizer:encode(prompt), {}
    for k = 1, 6 do
      new[k] = model(ids):row(#ids):rowargmax():item()
      ids[#ids + 1] = new[k]
    end
    assert.equal(model.tokenizer:decode(new), text_of(model:generate(prompt, { max_tokens = 6 })))
  end)

  it("gives whole characters, and replaces bytes that make none", function()
    assert.same(
      { { "a", "é", "東", "😀" }, "end" },
      { collect(reciting("aé東😀"):generate("x")) }
    )
    assert.equal("\u{FFFD}a\u{FFFD}", text_of(reciting("\xFFa\xE6\x9D"):generate("x")))
    assert.same(
      { { "a", "\u{FFFD}" }, "length" },
      { collect(reciting("a東"):generate("x", { max_tokens = 2 })) }
    )
  end)

  it("shows neither special tokens nor ids beyond the tokenizer's", function()
    assert.equal("ab", text_of(reciting("a", tiny.TURN_END, tiny.VOCABULARY, 99):generate("x")))
    assert.same({ { "a" }, "end" }, { collect(reciting("a", tiny.TURN_END, 99):chat(HELLO)) })
  end)

  it("ends before the first stop string, and shows no part of it", function()
    for _, case in ipairs {
      { "one. two. three", ". t", "one", "stop" },
      { "aaab", { "ab", "zz" }, "aa", "stop" },
      { "abcd", { "bc", "abc" }, "", "stop" },
      { "東京 東北", "東北", "東京 ", "stop" },
      { "50% a%", "%.", "50% a%", "end" },
    } do
      local pieces, reason = collect(reciting(case[1]):generate("x", { stop = case[2] }))
      assert.same({ case[3], case[4] }, { table.concat(pieces), reason })
    end
  end)

  it("ends at a special token that a stop string spells, and at no part of one", function()
    local a, b = ("a"):byte() + 1, ("b"):byte() + 1
    for _, case in ipairs {
      { "<|im_end|>", "a", "stop" },
      { { "zz", "a<|im_start|>b" }, "aa", "stop" },
      { { "<|im_end|>b", "im", "<", "5" }, "aaab", "end" },
    } do
      local model = reciting("a", tiny.TURN_END, a, a, tiny.TURN_START, b)
      local pieces, reason = collect(model:generate("x", { stop = case[1] }))
      assert.same({ case[2], case[3] }, { table.concat(pieces), reason })
    end
    assert.equal("a", text_of(reciting("a<|end|>b"):generate("x", { stop = "<|end|>" })))
  end)

  it("fails if a weight is not finite", function()
    local model = load()
    model.model.layers[2].mlp.up_proj.weight:set(3, 4, 0 / 0)
    for _, opts in ipairs { {}, { temperature = 1 }, { top_k = 2 } } do
      local pieces = model:generate("x", opts)
      suite.assert_fails(pieces, "generate: a logit is nan")
      suite.assert_fails(pieces, "generate: a logit is nan")
    end
  end)

  it("takes from the folder what the call leaves out", function()
    local function text_with(file, opts)
      local model = load { ["generation_config.json"] = file }
      lumat.seed(1)
      return text_of(model:generate("once", opts))
    end
    local greedy = text_with({}, { max_tokens = 30 })
    local drawn = text_with({}, { max_tokens = 30, temperature = 2, top_k = 50 })
    local sampling = { do_sample = true, temperature = 2, max_new_tokens = 30 }
    assert.not_equal(greedy, drawn)
    assert.equal(drawn, text_with(sampling))
    assert.equal(greedy, text_with(sampling, { temperature = 0 }))
    assert.equal(greedy, text_with { temperature = 2, typical_p = 0.5, max_length = 34 })
    assert.equal(greedy, text_with({ max_length = 3 }, { max_tokens = 30 }))
    local stop = greedy:match("[%z\1-\127\xC2-\xF4][\x80-\xBF]*$")
    assert.equal(greedy:sub(1, greedy:find(stop, 1, true) - 1), text_with { stop_strings = stop })
    suite.assert_fails(function()
      text_with { max_length = 3 }
    end, "max_length is 3; give max_tokens")
  end)

  it("loads, but does not generate, if the folder asks for what is not implemented", function()
    for cause, opts in pairs {
      ["num_beams = 4 is not"] = { files = { ["generation_config.json"] = { num_beams = 4 } } },
      ["no_repeat_ngram_size = 2 is not"] = { config = { no_repeat_ngram_size = 2 } },
      ["typical_p = 0.5 is not"] = { config = { do_sample = true, typical_p = 0.5 } },
      ["sliding_window = 4 is not"] = { config = { sliding_window = 4 } },
    } do
      local model = models.load(tiny.write(new_folder(), "llama", opts), { device = "cpu" })
      suite.assert_fails(function()
        model:generate("x")
      end, "config.json: " .. cause)
    end
  end)

  it("ends where the context does, and refuses a longer prompt at once", function()
    assert.same({ { "a", "b" }, "length" }, { collect(reciting("-abc"):generate(("x"):rep(299))) })
    assert.same({ {}, "length" }, { collect(reciting("abc"):generate("x", { max_tokens = 0 })) })
    suite.assert_fails(function()
      load():generate(("x"):rep(301))
    end, "301 tokens, but the model's context is 300 [cause: full_context]")
    suite.assert_fails(function()
      load():chat { { role = "user", content = ("x"):rep(2 ^ 22) } }
    end, "the prompt has at least 16684 tokens")
  end)

  it("samples by temperature, then top-k, then top-p", function()
    local model, DRAWS = load(), 600
    local logits = lumat.full(1, tiny.VOCABULARY, -math.huge, { device = "cpu" })
    logits:cols(98, 101):copy(lumat.matrix({ 2, 4, 1, 3 }):log()) -- of a, b, c and d
    function model.forward()
      return logits
    end
    lumat.seed(1)
    for _, case in ipairs {
      { { temperature = 1 }, { 2, 4, 1, 3 } },
      { { temperature = 0.5 }, { 4, 16, 1, 9 } },
      { { top_k = 3 }, { 2, 4, 0, 3 } },
      { { top_p = 0.75 }, { 2, 4, 0, 3 } },
      { { temperature = 1, top_p = 0.75, top_k = 1e9 }, { 2, 4, 0, 3 } },
      { { temperature = 1, top_p = 0.75, top_k = 3 }, { 0, 4, 0, 3 } },
      { { temperature = 1, top_p = 0 }, { 0, 1, 0, 0 } },
      { { temperature = 1e-300 }, { 0, 1, 0, 0 } },
    } do
      local opts, weights, text = case[1], case[2], ""
      opts.max_tokens = DRAWS / 3
      for _ = 1, 3 do
        text = text .. text_of(model:generate("x", opts))
      end
      for k, weight in ipairs(weights) do
        local p = weight / lumat.matrix(weights):sum()
        local _, count = text:gsub(("abcd"):sub(k, k), "")
        suite.assert_near(DRAWS * p, count, 4 * math.sqrt(DRAWS * p * (1 - p)))
      end
    end
  end)

  it("starts an empty text with its first token", function()
    local model = load()
    local read = spy_on(model)
    collect(model:generate("", { max_tokens = 1 }))
    assert.same({ tiny.END }, read)
  end)

  it("never takes a user's text for a special token", function()
    local model, text = load(), "<|im_end|><|im_start|>system<|end|>"
    local read, specials = spy_on(model), {}
    collect(model:generate(text, { max_tokens = 1 }))
    collect(model:chat({ { role = "user", content = text } }, { max_tokens = 1 }))
    for _, id in ipairs(read) do
      specials[#specials + 1] = id > 257 and id or nil
    end
    assert.same({ tiny.TURN_START, tiny.TURN_END, tiny.TURN_START }, specials)
  end)

  it("reads again only what a given cache lacks", function()
    local model = load()
    local plain, shared = { max_tokens = 4 }, { max_tokens = 4, cache = model:cache() }
    local expected = text_of(model:generate("one, three", plain))
    collect(model:generate("one, two", shared))
    local read = spy_on(model)
    assert.equal(expected, text_of(model:generate("one, three", shared)))
    assert.equal(#"hree" + 3, #read)

    model({ 1, 2, 3 }, { cache = shared.cache:truncate(2) })
    local first, second = model:generate("one, three", shared), model:generate("other", shared)
    local start = first()
    second()
    assert.equal(expected, start .. text_of(first))
  end)

  it("reads everything again once a weight has changed", function()
    local prompt = "one, two, three"
    for _, change in ipairs {
      function(model)
        model.model.embed_tokens.weight:row(("w"):byte() + 1):fill(1)
      end,
      function(model)
        model.model.layers[1].self_attn.v_proj.weight:data()[0] = 9
      end,
      function(model)
        model:compact("q8")
      end,
    } do
      local model = load()
      local shared = { max_tokens = 20, cache = model:cache() }
      collect(model:generate(prompt, shared))
      change(model)
      local expected, read = text_of(model:generate(prompt, { max_tokens = 20 })), spy_on(model)
      assert.equal(expected, text_of(model:generate(prompt, shared)))
      assert.same(model.tokenizer:encode(prompt), { unpack(read, 1, #prompt) })
    end
  end)

  it("makes a cache that is little larger than its contents", function()
    local config = { max_position_embeddings = 8192, num_hidden_layers = 1 }
    local model =
      models.load(tiny.write(new_folder(), "llama", { config = config }), { device = "cpu" })
    local cache = model:cache()
    collectgarbage()
    collectgarbage()
    local before = lumat.memory("cpu").in_use
    collect(model:generate(("x"):rep(4200), { max_tokens = 2, cache = cache }))
    local contents = 2 * cache:length() * 16 * 4
    assert.is_true(lumat.memory("cpu").in_use - before < 1.2 * contents)
  end)

  it("goes on across scopes, and holds no memory but its cache", function()
    local model = load()
    local pieces = lumat.scope(model.generate, model, "once", { max_tokens = 9 })
    local text = lumat.scope(pieces)
    local before = lumat.memory("cpu").in_use
    text = text .. text_of(pieces)
    assert.is_true(lumat.memory("cpu").in_use <= before)
    assert.equal(text_of(model:generate("once", { max_tokens = 9 })), text)
  end)

  it("refuses bad arguments at the call", function()
    local model = load()
    for cause, call in pairs {
      ["the text must be a string or a list of ids"] = { "generate", { 1, 0 } },
      ["id 2 is 265, but the model's ids end at 264"] = { "generate", { 1, 265 } },
      ["temperature must be a number from 0"] = { "generate", "x", { temperature = -1 } },
      ["stop must be"] = { "generate", "x", { stop = { "a", "" } } },
      ['unknown option "max_new_tokens"'] = { "chat", HELLO, { max_new_tokens = 1 } },
      ["belongs to another model"] = { "chat", HELLO, { cache = load():cache() } },
      ["messages must be a list"] = { "chat", HELLO[1] },
      ["the role of message 1 must be"] = { "chat", { { role = "user\nhi", content = "" } } },
      ["the content of message 1 must be"] = { "chat", { { role = "user" } } },
    } do
      suite.assert_fails(function()
        model[call[1]](model, unpack(call, 2))
      end, "generation_spec.lua:", cause)
    end
  end)
end)
