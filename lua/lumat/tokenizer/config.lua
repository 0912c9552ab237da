--- What a folder's other files say about its tokenizer.json, as transformers reads them.
local check = require "lumat.check"
local settings = require "lumat.models.loading.settings"

---@class lumat.TokenizerConfig
---@field changes lumat.TokenizerChanges
---@field truncation_side? "left"|"right"
---@field named_tokens? table<string, string> such as bos_token, for chat templates

--- What the native tokenizer takes beside its file.
---@class lumat.TokenizerChanges
---@field added_tokens? table[] as in the file, but with optional fields, and `if_absent`
---@field add_prefix_space? boolean for ByteLevel
---@field wordpiece_normalizer? table this and the next three are for WordPiece alone
---@field unk_token? string
---@field cls_token? string
---@field sep_token? string

--- The classes that split text as tokenizer.json does, and whether their options change its steps.
local HAS_OPTIONS = settings.flattened {
  settings.each(false, "TokenizersBackend PreTrainedTokenizer LlamaTokenizer"),
  settings.each(true, "BertTokenizer DistilBertTokenizer ElectraTokenizer MobileBertTokenizer"),
  settings.each(true, "ConvBertTokenizer SqueezeBertTokenizer MPNetTokenizer WhisperTokenizer"),
  settings.each(true, "GPT2Tokenizer GPTNeoXTokenizer CodeGenTokenizer Qwen2Tokenizer"),
  settings.each(true, "RobertaTokenizer BartTokenizer LongformerTokenizer DebertaTokenizer"),
}

local KNOWN_CLASS = settings.key_of(HAS_OPTIONS)
local CLASS = {
  settings.choice(KNOWN_CLASS.words, function(name)
    return type(name) == "string" and KNOWN_CLASS.accepts((name:gsub("Fast$", "")))
  end),
  optional = true,
}

local TOKEN = check.kind('a text, or an object with a "content"', function(token)
  return type(type(token) == "table" and token.content or token) == "string"
end)
local TOKENS = check.kind("a list or an object of tokens", function(tokens)
  return type(tokens) == "table" and settings.one_or_more(TOKEN).accepts(tokens)
end)

-- In the order in which transformers adds those that the vocabulary lacks.
local ROLES = "bos_token eos_token unk_token sep_token pad_token cls_token mask_token"
local SPECIAL_TOKENS = {
  settings.each({ TOKEN, optional = true }, ROLES),
  settings.each({ TOKENS, optional = true }, "additional_special_tokens extra_special_tokens"),
}

local CONFIG = {
  SPECIAL_TOKENS,
  tokenizer_class = CLASS,
  added_tokens_decoder = { TOKENS, optional = true },
  truncation_side = { settings.one_of("right", "left"), optional = true },
  settings.each(
    { check.BOOLEAN, optional = true },
    "do_lower_case strip_accents tokenize_chinese_chars add_prefix_space"
  ),
  clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output = settings.only(false),
  settings.not_implemented "fast_tokenizer_files init_inputs",
  -- The model reads these.
  settings.harmless "model_max_length max_len model_input_names chat_template",
  -- transformers ignores these where there is a tokenizer.json.
  settings.harmless [[
    add_bos_token add_eos_token do_basic_tokenize never_split errors vocab merges legacy
  ]],
  -- Nothing is padded, text never spells a special token, and decoding keeps the file's spacing.
  settings.harmless [[
    padding_side split_special_tokens chat_control_tokens sanitize_control_tokens
    clean_up_tokenization_spaces
  ]],
  settings.harmless "auto_map", -- the folder's own code runs only on request
}

---@param token any a text, an object or nil
---@return string?
local function content_of(token)
  return type(token) == "table" and token.content or token
end

--- The tokens that were added to the vocabulary, in the order of their ids.
---@param folder lumat.ModelFolder
---@param decoder? table<string, string|table>
---@return (string|table)[]
local function numbered_tokens(folder, decoder)
  local by_id, tokens = {}, {}
  for id, token in pairs(decoder or {}) do
    by_id[tonumber(id) or id] = token
  end
  if not decoder and folder:has("added_tokens.json") then
    folder:settings("added_tokens.json", {})
    for content, id in pairs(folder:read("added_tokens.json")) do
      by_id[id] = { content = content, normalized = true, if_absent = true }
    end
  end
  for k, id in ipairs(check.sorted_keys(by_id)) do
    tokens[k] = by_id[id]
  end
  return tokens
end

---@param folder lumat.ModelFolder
---@param config table
---@return table[]?
local function added_tokens(folder, config)
  local entries = {}
  local function add(token, is_default)
    local entry = type(token) == "table" and token or { content = token }
    if is_default then
      entry.special, entry.if_absent = true, true
    end
    entries[#entries + 1] = entry
  end
  for _, token in ipairs(numbered_tokens(folder, config.added_tokens_decoder)) do
    add(token, false)
  end
  for role in ROLES:gmatch("%S+") do
    if config[role] and content_of(config[role]) ~= "" then
      add(config[role], true)
      add({ content = content_of(config[role]), special = true }, false)
    end
  end
  for _, extra in ipairs { config.extra_special_tokens or {}, config.additional_special_tokens } do
    for _, key in ipairs(check.sorted_keys(extra)) do
      add(extra[key], true)
    end
  end
  return entries[1] and entries
end

---@param config table
---@return table<string, string>
local function named_tokens(config)
  local tokens = {}
  for name, token in pairs(config.extra_special_tokens or {}) do
    tokens[name] = type(name) == "string" and content_of(token) or nil
  end
  for role in ROLES:gmatch("%S+") do
    tokens[role] = content_of(config[role])
  end
  return tokens
end

--- With any of its options, the normalizer of transformers' classes replaces the file's.
---@param config table
---@return table?
local function bert_normalizer(config)
  local lowercase, chinese = config.do_lower_case, config.tokenize_chinese_chars
  if lowercase ~= nil or chinese ~= nil or config.strip_accents ~= nil then
    return {
      type = "BertNormalizer",
      clean_text = true,
      handle_chinese_chars = chinese ~= false,
      lowercase = lowercase ~= false,
      strip_accents = config.strip_accents,
    }
  end
end

---@param folder lumat.ModelFolder
---@return lumat.TokenizerConfig
return function(folder)
  local optional = { optional = true }
  local config = folder:settings("tokenizer_config.json", CONFIG, optional)
  if not config.added_tokens_decoder then -- which has superseded this file
    for key, value in pairs(folder:settings("special_tokens_map.json", SPECIAL_TOKENS, optional)) do
      config[key] = value
    end
  end
  local class = config.tokenizer_class
    or folder:settings("config.json", { tokenizer_class = CLASS }, optional).tokenizer_class
  local options = (not class or HAS_OPTIONS[class:gsub("Fast$", "")]) and config or {}
  return {
    truncation_side = config.truncation_side,
    named_tokens = named_tokens(config),
    changes = {
      added_tokens = added_tokens(folder, config),
      add_prefix_space = options.add_prefix_space,
      wordpiece_normalizer = bert_normalizer(options),
      unk_token = content_of(options.unk_token),
      cls_token = content_of(options.cls_token),
      sep_token = content_of(options.sep_token),
    },
  }
end
