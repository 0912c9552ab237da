--- The stages of the usual kinds of tokenizer, as transformers builds them from its options. Each
--- function gives a description that is shaped like a tokenizer.json without its vocabulary.
local native = require "lumat.tokenizer.native"

---@class lumat.TokenizerDescription
---@field model table
---@field normalizer? table
---@field pre_tokenizer? table
---@field post_processor? table whose special tokens need no ids
---@field decoder? table
---@field added_tokens? table[] whose fields but `content` are optional; see also `if_absent`
---@field truncation? table

--- The keys of tokenizer_config.json, with each token as its text.
---@alias lumat.TokenizerOptions table<string, any>

local stages = {}

local SPACE = "▁"
local BYTE_LEVEL = { type = "ByteLevel" }

--- The items of a TemplateProcessing: "A" and "B" are the texts, and the others special tokens.
---@param type_id integer
---@param names (string|false)[] of which the false ones are left out
---@param list? table[] to add them to
---@return table[]
local function items(type_id, names, list)
  list = list or {}
  for _, name in ipairs(names) do
    local kind = (name == "A" or name == "B") and "Sequence" or "SpecialToken"
    list[#list + 1] = name and { [kind] = { id = name, type_id = type_id } } or nil
  end
  return list
end

--- For add_bos_token and add_eos_token.
---@param options lumat.TokenizerOptions
---@return table
local function template(options)
  local bos = options.add_bos_token and options.bos_token or false
  local eos = options.add_eos_token and options.eos_token or false
  local pair = items(1, { bos, "B", eos }, items(0, { bos, "A", eos }))
  return { type = "TemplateProcessing", single = items(0, { bos, "A", eos }), pair = pair }
end

---@param first string
---@param last string
---@param trims_offsets boolean
---@param has_prefix_space boolean
---@return table
local function roberta_template(first, last, trims_offsets, has_prefix_space)
  return {
    type = "RobertaProcessing",
    cls = { first },
    sep = { last },
    trim_offsets = trims_offsets,
    add_prefix_space = has_prefix_space,
  }
end

---@param options lumat.TokenizerOptions
---@return lumat.TokenizerDescription
function stages.bert(options)
  local cls, sep = { options.cls_token }, { options.sep_token }
  return {
    normalizer = {
      type = "BertNormalizer",
      clean_text = true,
      handle_chinese_chars = options.tokenize_chinese_chars ~= false,
      lowercase = options.do_lower_case ~= false,
      strip_accents = options.strip_accents,
    },
    pre_tokenizer = { type = "BertPreTokenizer" },
    model = {
      type = "WordPiece",
      unk_token = options.unk_token,
      continuing_subword_prefix = "##",
      max_input_chars_per_word = 100,
    },
    post_processor = { type = "BertProcessing", cls = cls, sep = sep },
    decoder = { type = "WordPiece", prefix = "##", cleanup = true },
  }
end

---@param options lumat.TokenizerOptions
---@return lumat.TokenizerDescription
function stages.mpnet(options)
  local description = stages.bert(options)
  description.post_processor = roberta_template(options.cls_token, options.sep_token, true, false)
  return description
end

---@param options lumat.TokenizerOptions
---@return lumat.TokenizerDescription
function stages.gpt2(options)
  return {
    pre_tokenizer = { type = "ByteLevel", add_prefix_space = options.add_prefix_space == true },
    model = { type = "BPE" },
    post_processor = template(options),
    decoder = BYTE_LEVEL,
  }
end

---@param options lumat.TokenizerOptions
---@return lumat.TokenizerDescription
function stages.roberta(options)
  local description, trims = stages.gpt2(options), options.trim_offsets ~= false
  description.post_processor =
    roberta_template(options.cls_token, options.sep_token, trims, options.add_prefix_space == true)
  return description
end

---@param options lumat.TokenizerOptions
---@return lumat.TokenizerDescription
function stages.qwen2(options)
  local description = stages.gpt2(options)
  local split =
    { type = "Split", pattern = { Regex = native.patterns.qwen2 }, behavior = "Isolated" }
  local bytes = description.pre_tokenizer --[[@as table]]
  bytes.use_regex = false
  description.normalizer = { type = "NFC" }
  description.pre_tokenizer = { type = "Sequence", pretokenizers = { split, bytes } }
  return description
end

---@param options lumat.TokenizerOptions
---@return lumat.TokenizerDescription
function stages.whisper(options)
  local description = stages.gpt2(options)
  local start = { "<|startoftranscript|>", "<|notimestamps|>", "A" }
  description.post_processor.single = items(0, { options.eos_token }, items(0, start))
  description.post_processor.pair = items(1, { "B", options.eos_token }, items(0, start))
  return description
end

--- SentencePiece's BPE, as in Llama 2 and Mistral; without add_prefix_space, as in Gemma.
---@param options lumat.TokenizerOptions
---@return lumat.TokenizerDescription
function stages.llama(options)
  local prepends = options.add_prefix_space ~= false
  return {
    pre_tokenizer = {
      type = "Metaspace",
      replacement = SPACE,
      prepend_scheme = not prepends and "never" or options.legacy and "always" or "first",
      split = false,
    },
    model = { type = "BPE", byte_fallback = true, fuse_unk = true, unk_token = options.unk_token },
    post_processor = template(options),
    decoder = {
      type = "Sequence",
      decoders = {
        { type = "Replace", pattern = { String = SPACE }, content = " " },
        { type = "ByteFallback" },
        { type = "Fuse" },
        prepends and { type = "Strip", content = " ", start = 1, stop = 0 } or nil,
      },
    },
  }
end

--- Without the normalizer, whose table only the file has.
---@param options lumat.TokenizerOptions
---@return lumat.TokenizerDescription
function stages.xlm_roberta(options)
  local scheme = options.add_prefix_space == false and "never" or "always"
  local metaspace = { type = "Metaspace", replacement = SPACE, prepend_scheme = scheme }
  return {
    pre_tokenizer = {
      type = "Sequence",
      pretokenizers = { { type = "WhitespaceSplit" }, metaspace },
    },
    model = { type = "Unigram", unk_id = 3 },
    post_processor = roberta_template(options.bos_token, options.eos_token, false, false),
    decoder = metaspace,
  }
end

return stages
