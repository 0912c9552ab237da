-- Compares with the tokenizers library and with SentencePiece, in the Python that LUMAT_TEST_PYTHON
-- names, on each model in LUMAT_MODELS and on small tokenizers with other settings.
--
-- LUMAT_TOKENIZER_MEGABYTES=1 takes a megabyte of real text, and every character.
local Folder = require "spec.support.folder"
local json = require "lumat.json"
local lfs = require "lfs"
local python = require "spec.support.python"
local stages = require "lumat.tokenizer.stages"
local suite = require "spec.support.suite"
local tokenizer = require "lumat.tokenizer"

local MEGABYTES = os.getenv("LUMAT_TOKENIZER_MEGABYTES") or 0.02

local function model_folders()
  local home, paths = os.getenv("LUMAT_MODELS"), {}
  if home and lfs.attributes(home) then
    for name in lfs.dir(home) do
      local path = home .. "/" .. name
      paths[#paths + 1] = lfs.attributes(path .. "/tokenizer.json") and ("'%s'"):format(path) or nil
    end
  end
  return paths
end

-- `expected` is the ids, and mostly also the offsets, each as one string.
local function assert_encoding(expected, text, ids, offsets)
  local places = {}
  for k, place in ipairs(offsets) do
    places[k] = place[1] .. "-" .. place[2]
  end
  for kind, actual in ipairs { ids, expected[2] and places } do
    if table.concat(actual, " ") ~= expected[kind] then
      local wanted, k = (expected[kind] .. " none"):gmatch("%S+"), 0
      repeat
        k = k + 1
        local item = wanted()
        if item ~= tostring(actual[k]) then
          local format = "token %d at %s: %s, but the library has %s, in %s"
          error(format:format(k, places[k], actual[k], item, json.encode(text):sub(1, 500)), 0)
        end
      until false
    end
  end
end

local function compare_special(subject, samples, expected)
  for k, encoding in ipairs(expected.special) do
    local opts = { special = true, marks = false, offsets = true }
    assert_encoding(encoding, samples[k], subject:encode(samples[k], opts))
    local ids, decoded = unpack(expected.decoded[k])
    assert.are.same(decoded, { subject:decode(ids), subject:decode(ids, { special = true }) })
    local feed, pieces = subject:stream(), {}
    for step = 1, #ids + 1 do
      pieces[step] = feed(ids[step])
    end
    assert.equal(decoded[1], table.concat(pieces))
  end
  for k, case in ipairs(expected.pairs) do
    local pair = { unpack(samples, k, k + 1) }
    local opts = { special = true, max_length = case[1], offsets = true }
    assert_encoding(case[2], pair[1], subject:encode(pair[1], opts))
    local ids, types, offsets = subject:encode(pair, opts)
    assert_encoding(case[3], pair, ids, offsets)
    assert.are.same(case[4], types)
  end
end

local function compare(path, groups, texts)
  local subject = tokenizer.load(path .. ".json")
  for _, group in ipairs(groups) do
    local next_line = io.lines(path .. "." .. group)
    for _, text in ipairs(texts[group]) do
      assert_encoding(json.decode(next_line()), text, subject:encode(text, { offsets = true }))
    end
  end
  local expected = json.read(path .. ".expected")
  compare_special(subject, texts.random, expected)
  compare_special(tokenizer.new(subject:describe()), texts.random, expected)
end

local function compare_with_sentencepiece(file)
  local given = stages.llama { unk_token = "<unk>", add_prefix_space = false }
  given.normalizer = { type = "Prepend", prepend = "▁" }
  given.tokens, given.scores, given.token_types = file.tokens, file.scores, file.token_types
  local subject = tokenizer.new(given)
  for _, case in ipairs(file.cases) do
    assert.are.same(case[2], subject:encode(case[1]))
  end
  assert.are.same(file.token_types, subject:describe().token_types)
end

suite.on_cpu("the tokenizers library", function()
  local folder = Folder.new()

  python.it("gives the same ids, offsets and texts", function()
    python.run("spec/tokenizer/library.py", folder.root, MEGABYTES, unpack(model_folders()))
    local texts, problems = json.read(folder:path("texts.json")), {}
    assert(#texts.real >= 5, "/usr/share/locale has too few translations")
    for name, groups in pairs(json.read(folder:path("names.json"))) do
      local agrees, problem = pcall(compare, folder:path(name), groups, texts)
      problems[#problems + 1] = not agrees and ("%s: %s"):format(name, problem) or nil
    end
    assert(#problems == 0, table.concat(problems, "\n"))
    compare_with_sentencepiece(json.read(folder:path("sentencepiece.json")))
  end)
end)
