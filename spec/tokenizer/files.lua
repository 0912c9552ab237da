-- Tiny tokenizer.json files, as Lua values.
local files = {}

local function words(text)
  local list = {}
  for word in text:gmatch("%S+") do
    list[#list + 1] = word
  end
  return list
end

files.words = words

local function vocabulary(text)
  local ids = {}
  for k, token in ipairs(words(text)) do
    ids[token] = k - 1
  end
  return ids
end

local function special(id, content)
  local token = { id = id, content = content, special = true, normalized = false }
  token.lstrip, token.rstrip, token.single_word = false, false, false
  return token
end

-- Ġ is a space, â Ĥ ¬ are the bytes of €, and ï ¿ ½ those of U+FFFD.
function files.bpe()
  return {
    added_tokens = { special(24, "<|end|>") },
    pre_tokenizer = { type = "ByteLevel", add_prefix_space = false },
    decoder = { type = "ByteLevel" },
    model = {
      type = "BPE",
      vocab = vocabulary "w e ' l Ġ < | n d > â Ĥ ¬ ï ¿ ½ we ll 'll we'll Ġwe âĤ ee eeee",
      merges = { "w e", "l l", { "'", "ll" }, "we 'll", "Ġ we", "â Ĥ", "e e", "ee ee" },
    },
  }
end

function files.wordpiece()
  return {
    added_tokens = { special(0, "[UNK]"), special(1, "[CLS]"), special(2, "[SEP]") },
    normalizer = {
      type = "BertNormalizer",
      clean_text = true,
      handle_chinese_chars = true,
      lowercase = true,
    },
    pre_tokenizer = { type = "BertPreTokenizer" },
    post_processor = { type = "BertProcessing", cls = { "[CLS]", 1 }, sep = { "[SEP]", 2 } },
    decoder = { type = "WordPiece", prefix = "##", cleanup = true },
    model = {
      type = "WordPiece",
      unk_token = "[UNK]",
      continuing_subword_prefix = "##",
      max_input_chars_per_word = 100,
      vocab = vocabulary "[UNK] [CLS] [SEP] a b c cafe ##s ! [ ] sep",
    },
  }
end

-- As Llama 2's, whose normalizer puts a space before each text.
function files.llama()
  local bytes = {}
  for byte = 0, 255 do
    bytes[byte + 1] = ("<0x%02X>"):format(byte)
  end
  local function replace(from, to)
    return { type = "Replace", pattern = { String = from }, content = to }
  end
  local prepend = { type = "Prepend", prepend = "▁" }
  local strip = { type = "Strip", content = " ", start = 1, stop = 0 }
  return {
    added_tokens = { special(0, "<unk>"), special(1, "<s>"), special(2, "</s>") },
    normalizer = { type = "Sequence", normalizers = { prepend, replace(" ", "▁") } },
    decoder = {
      type = "Sequence",
      decoders = { replace("▁", " "), { type = "ByteFallback" }, { type = "Fuse" }, strip },
    },
    model = {
      type = "BPE",
      byte_fallback = true,
      fuse_unk = true,
      unk_token = "<unk>",
      vocab = vocabulary("<unk> <s> </s> ▁ a b < s > ▁a ab <s " .. table.concat(bytes, " ")),
      merges = { "▁ a", "a b", "< s", "<s >" },
    },
  }
end

function files.unigram()
  local vocab = {}
  for k, token in ipairs(words "<s> <pad> </s> <unk> ▁ a b < / s > ▁a ab") do
    vocab[k] = { token, k <= 4 and 0 or token == "ab" and -1 or -2 }
  end
  local metaspace = { type = "Metaspace", replacement = "▁", prepend_scheme = "first" }
  return {
    added_tokens = {
      special(0, "<s>"),
      special(1, "<pad>"),
      special(2, "</s>"),
      special(3, "<unk>"),
    },
    pre_tokenizer = metaspace,
    decoder = metaspace,
    model = { type = "Unigram", unk_id = 3, vocab = vocab },
  }
end

-- The tokens of some ids, with spaces between them.
function files.tokens_of(tokenizer, ids)
  local tokens = {}
  for k, id in ipairs(ids) do
    tokens[k] = tokenizer:token(id)
  end
  return table.concat(tokens, " ")
end

return files
