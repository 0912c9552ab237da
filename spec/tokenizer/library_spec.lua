-- Compares with the tokenizers library, in the Python that LUMAT_TEST_PYTHON names, on the models
-- in LUMAT_MODELS and on small tokenizers with other settings.
--
-- LUMAT_TOKENIZER_MEGABYTES=1 takes a megabyte of real text, and every character.
local Folder = require "spec.support.folder"
local json = require "lumat.json"
local load_tokenizer = require("lumat.tokenizer").load
local pretrained = require "spec.support.pretrained"
local python = require "spec.support.python"
local suite = require "spec.support.suite"

local MEGABYTES = os.getenv("LUMAT_TOKENIZER_MEGABYTES") or 0.02
local SMALL = { "roberta", "gpt2-pattern", "llama3", "qwen2", "digits", "bert-steps", "cased" }
local MODELS =
  { "all-MiniLM-L6-v2", "ms-marco-MiniLM-L6-v2", "gpt2", "SmolLM2-135M-Instruct", "whisper-tiny" }

local function from_1(ids)
  local shifted = {}
  for k, id in ipairs(ids) do
    shifted[k] = id + 1
  end
  return shifted
end

local function assert_ids(expected, actual, text)
  for k = 1, math.max(#expected, #actual) do
    if actual[k] ~= (expected[k] and expected[k] + 1) then
      error(("token %d differs in %s"):format(k, json.encode(text):sub(1, 500)))
    end
  end
end

local function compare(tokenizer, texts, expected)
  for group, list in pairs(texts) do
    for k, ids in ipairs(expected[group] or {}) do
      assert_ids(ids, tokenizer:encode(list[k]), list[k])
    end
  end
  for k, ids in ipairs(expected.special) do
    local text = texts.random[k]
    assert_ids(ids, tokenizer:encode(text, { special = true, marks = false }), text)
    local rest = { unpack(from_1(ids), 2) } -- which may start within a word or a character
    local decoded = { tokenizer:decode(rest), tokenizer:decode(rest, { special = true }) }
    assert.are.same(expected.decoded[k], decoded)
  end
  for k, case in ipairs(expected.pairs) do
    local pair, opts = { unpack(texts.random, k, k + 1) }, { special = true, max_length = case[1] }
    assert_ids(case[2], tokenizer:encode(pair[1], opts), pair[1])
    local ids, types = tokenizer:encode(pair, opts)
    assert_ids(case[3], ids, pair)
    assert_ids(case[4], types, pair)
  end
end

suite.on_cpu("the tokenizers library", function()
  local folder = Folder.new()
  local names, paths = { unpack(SMALL) }, {}
  for _, name in ipairs(MODELS) do
    local path = pretrained.path(name)
    if path then
      names[#names + 1], paths[#paths + 1] = name, ("'%s'"):format(path)
    else
      pending("agrees on " .. name)
    end
  end

  python.it("agrees on " .. table.concat(names, ", "), function()
    python.run("spec/tokenizer/library.py", folder.root, MEGABYTES, unpack(paths))
    local texts = json.read(folder:path("texts.json"))
    assert(#texts.real >= 5, "/usr/share/locale has too few translations")
    for _, name in ipairs(names) do
      local tokenizer = load_tokenizer(folder:path(name .. ".json"))
      local expected = json.read(folder:path(name .. ".expected"))
      local agrees, problem = pcall(compare, tokenizer, texts, expected)
      assert(agrees, ("%s: %s"):format(name, problem))
    end
  end)
end)
