-- Folders whose tokenizers spec/models/transformers_spec.lua compares with transformers.
local assert = require "luassert"
local files = require "spec.tokenizer.files"
local json = require "lumat.json"
local load_tokenizer = require("lumat.tokenizer").load
local pretrained = require "spec.support.pretrained"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local TEXT = " Héllo Wörld, 東京 ☃ <x><pad><y> and [MASK] <mask></s>a b  2024!"

-- Each source gives the files of a folder, and names the published model that they are from.
local function published(name)
  local function read(file)
    return suite.read_file(pretrained.path(name) .. "/" .. file)
  end
  return function()
    return { ["config.json"] = read("config.json"), ["tokenizer.json"] = read("tokenizer.json") }
  end
end

local function vocabulary_of(name, model_type)
  return function()
    local lists, ids = load_tokenizer(pretrained.path(name)):describe(), {}
    local folder = { ["config.json"] = { model_type = model_type } }
    if not lists.merges then
      folder["vocab.txt"] = table.concat(lists.tokens, "\n") .. "\n"
      return folder
    end
    -- The first merges of GPT-2 make the tokens after its bytes.
    for id = 1, 3256 do
      ids[lists.tokens[id]] = id - 1
    end
    folder["vocab.json"] = ids
    folder["merges.txt"] = "#version: 0.2\n" .. table.concat(lists.merges, "\n", 1, 3000) .. "\n"
    return folder
  end
end

local function made(file, model_type)
  return function()
    return { ["config.json"] = { model_type = model_type }, ["tokenizer.json"] = json.encode(file) }
  end
end

local BERT, GPT2 = "all-MiniLM-L6-v2", "gpt2"
local LLAMA = made(files.llama(), "llama")

-- The model that is needed, the source, tokenizer_config.json, and any further files.
-- stylua: ignore
local FOLDERS = {
  ["do_lower_case = false"] = { BERT, published(BERT), { do_lower_case = false } },
  ["strip_accents = false"] = { BERT, published(BERT), { strip_accents = false } },
  ["other special tokens, and no spaces around Chinese"] = { BERT, published(BERT),
    { tokenize_chinese_chars = false, cls_token = "[MASK]", sep_token = "[SEP]",
      unk_token = "[PAD]" } },
  ["a class without options"] = { BERT, published(BERT),
    { tokenizer_class = "PreTrainedTokenizerFast", do_lower_case = false } },
  ["add_prefix_space and truncation_side"] = { GPT2, published(GPT2),
    { add_prefix_space = true, truncation_side = "left" } },
  ["added_tokens_decoder"] = { GPT2, published(GPT2), { pad_token = "<pad>", image_token = "<y>",
    added_tokens_decoder = {
      ["50256"] = { content = "<|endoftext|>", special = true },
      ["50257"] = { content = "<x>", lstrip = true, special = false } } } },
  ["added_tokens.json and special_tokens_map.json"] = { GPT2, published(GPT2), {}, {
    ["added_tokens.json"] = { ["<x>"] = 50258, ["<y>"] = 50257 },
    ["special_tokens_map.json"] = { pad_token = { content = "<pad>" }, eos_token = "!" } } },
  ["only DistilBERT's vocab.txt"] = { BERT, vocabulary_of(BERT, "distilbert"), {} },
  ["only a cased vocab.txt, and added tokens"] = { BERT, vocabulary_of(BERT, "bert"),
    { do_lower_case = false, additional_special_tokens = { "<y>" } },
    { ["added_tokens.json"] = { ["<x>"] = 30522, ["<y>"] = 30523 } } },
  ["only MPNet's vocab.txt"] = { BERT, vocabulary_of(BERT, "mpnet"), {} },
  ["only GPT-2's vocab.json"] = { GPT2, vocabulary_of(GPT2, "gpt2"),
    { add_bos_token = true, add_eos_token = true, eos_token = "</s>" } },
  ["only RoBERTa's vocab.json"] = { GPT2, vocabulary_of(GPT2, "roberta"), {} },
  ["only RoBERTa's vocab.json, and its options"] = { GPT2, vocabulary_of(GPT2, "roberta"),
    { add_prefix_space = true, trim_offsets = false } },
  ["only Qwen's vocab.json"] = { GPT2, vocabulary_of(GPT2, "qwen3"), {} },
  ["only Whisper's vocab.json"] = { GPT2, vocabulary_of(GPT2, "whisper"),
    { additional_special_tokens = { "<|startoftranscript|>", "<|notimestamps|>" } } },
  ["Llama's legacy = false"] = { nil, LLAMA,
    { tokenizer_class = "LlamaTokenizer", legacy = false } },
  ["Llama's legacy = true"] = { nil, LLAMA, { tokenizer_class = "LlamaTokenizer", legacy = true } },
  ["Llama's add_prefix_space = false"] = { nil, LLAMA,
    { tokenizer_class = "LlamaTokenizerFast", add_prefix_space = false } },
  ["Mistral's ignored options"] = { nil, made(files.llama(), "mistral"),
    { tokenizer_class = "LlamaTokenizer", add_prefix_space = false } },
  ["XLM-R's options"] = { nil, made(files.unigram(), "xlm-roberta"),
    { add_prefix_space = false, bos_token = "<pad>", mask_token = "<mask>" } },
}

local cases = {}

for title, case in pairs(FOLDERS) do
  local function prepare(new_folder)
    local folder = new_folder()
    for _, group in ipairs { case[2](), { ["tokenizer_config.json"] = case[3] }, case[4] } do
      for name, content in pairs(group) do
        tiny.write_file(folder, name, content)
      end
    end
    return { task = "tokenize", folder = folder, text = TEXT }, function(result)
      local tokenizer = load_tokenizer(folder)
      local ids, offsets = tokenizer:encode(TEXT, { special = true, offsets = true })
      assert.same(result.ids, ids)
      assert.same(result.offsets, offsets)
      assert.same(result.cut, tokenizer:encode(TEXT, { special = true, max_length = 5 }))
      assert.same(result.pair, { tokenizer:encode { "a", "b" } })
      assert.equal(result.text, tokenizer:decode(ids))
    end
  end
  cases[("a tokenizer with %s gives its ids"):format(title)] = { prepare, needs = case[1] }
end

return cases
