--- Between a tokenizer and GGUF's keys, which have its lists and only name its stages.
local check = require "lumat.check"
local internal = require("lumat.native").internal
local json = require "lumat.json"
local packed_list = require "lumat.tokenizer.packed_list"
local patterns = require("lumat.tokenizer.native").patterns
local settings = require "lumat.models.loading.settings"
local stages = require "lumat.tokenizer.stages"
local to_files = require "lumat.tokenizer.to_files"
local tokenizers = require "lumat.tokenizer"

local vocabulary = {}

local PREFIX = "tokenizer.ggml."
--- Has the stages as JSON, so that a tokenizer which lumat saves stays exactly what it was.
local OWN_KEY = "lumat.tokenizer"
local OWN_STAGES = { "normalizer", "pre_tokenizer", "decoder", "added_tokens" }

local SPACE = "▁"
local USER_DEFINED, UNUSED = 4, 5

--- The ways to split a text before byte-level BPE, each with llama.cpp's names for it.
---@class lumat.GgufSplitter
---@field names string
---@field pattern? string in place of GPT-2's
---@field splits_digits? boolean before that
---@field ignore_merges? boolean
---@field add_bos_token? boolean unless the file says
---@field nfc? boolean likewise

---@type lumat.GgufSplitter[]
local SPLITTERS = {
  { names = "gpt-2 phi-2 olmo mpt" },
  { names = "smollm starcoder refact command-r codeshell exaone minerva-7b", splits_digits = true },
  {
    names = "llama-bpe llama3 llama-v3 falcon3",
    pattern = patterns.llama3,
    ignore_merges = true,
    add_bos_token = true,
  },
  { names = "dbrx smaug-bpe", pattern = patterns.llama3 },
  { names = "qwen2 deepseek-r1-qwen", pattern = patterns.qwen2, nfc = true },
  {
    names = "tekken pixtral",
    pattern = patterns.tekken,
    ignore_merges = true,
    add_bos_token = true,
  },
}
local SPLITTER_NAMED = {}
for _, splitter in ipairs(SPLITTERS) do
  settings.flattened(settings.each(splitter, splitter.names), SPLITTER_NAMED)
end

--- The roles of chat templates' tokens, as GGUF spells them.
local ROLES = {
  bos_token = "bos_token_id",
  eos_token = "eos_token_id",
  unk_token = "unknown_token_id",
  pad_token = "padding_token_id",
}
local SENTENCEPIECE_IDS = { unk_token = 0, bos_token = 1, eos_token = 2 }

local LIST, FLAG = { check.TABLE, optional = true }, { check.BOOLEAN, optional = true }
local KEYS = {
  model = { settings.one_of("gpt2", "llama", "none", "no_vocab") },
  pre = { check.STRING, optional = true },
  settings.each(LIST, "tokens token_type merges scores suppress_tokens"),
  settings.each(FLAG, "add_bos_token add_eos_token add_space_prefix normalizer.nfc"),
  settings.each(
    { check.COUNT, optional = true },
    [[
    bos_token_id eos_token_id eot_token_id eom_token_id unknown_token_id padding_token_id
    fim_pad_token_id fim_rep_token_id fim_sep_token_id
  ]]
  ),
  settings.each(settings.only(false), "normalizer.lowercase normalizer.strip_accents"),
  ["metaspace.prepend_scheme"] = settings.only("never"),
  settings.harmless "clean_spaces", -- decoding keeps the text's spacing, as for a folder
  -- For encoders, and for other kinds of tokenizer.
  settings.harmless [[
    token_type_count seperator_token_id cls_token_id mask_token_id add_sep_token
    remove_extra_whitespaces precompiled_charsmap
  ]],
  -- For filling in the middle of a text.
  settings.harmless [[
    fim_pre_token_id fim_suf_token_id fim_mid_token_id prefix_token_id suffix_token_id
    middle_token_id
  ]],
}

vocabulary.RULES = { [OWN_KEY] = { check.STRING, optional = true } }
for key, rule in pairs(settings.flattened(KEYS)) do
  vocabulary.RULES[PREFIX .. key] = rule
end

--- As file:metadata(), but the long lists of strings are packed.
---@param file lumat.File
---@return table<string, any>
function vocabulary.metadata_of(file)
  local keys = { PREFIX .. "tokens", PREFIX .. "merges" }
  local metadata = internal.packed_metadata(file, keys)
  for _, key in ipairs(keys) do
    local value = metadata[key]
    if type(value) == "table" and value.packed then
      metadata[key] = packed_list.new(value.packed, value.count)
    end
  end
  return metadata
end

---@param splitter lumat.GgufSplitter
---@return table
local function pre_tokenizer_of(splitter)
  local steps = { splitter.splits_digits and { type = "Digits", individual_digits = true } or nil }
  steps[#steps + 1] = splitter.pattern
    and { type = "Split", pattern = { Regex = splitter.pattern }, behavior = "Isolated" }
  steps[#steps + 1] =
    { type = "ByteLevel", add_prefix_space = false, use_regex = not splitter.pattern }
  return { type = "Sequence", pretokenizers = steps }
end

---@param folder lumat.GgufFolder
---@param keys table without their prefix
---@return lumat.TokenizerLists
local function byte_level(folder, keys)
  local name = PREFIX .. "pre"
  folder:choose({ [name] = keys.pre }, { [name] = { settings.key_of(SPLITTER_NAMED) } })
  local splitter = SPLITTER_NAMED[keys.pre]
  local options = settings.flattened { splitter, keys }
  local lists = stages.gpt2(options) --[[@as lumat.TokenizerLists]]
  local is_nfc = keys["normalizer.nfc"] or keys["normalizer.nfc"] == nil and splitter.nfc
  lists.normalizer = is_nfc and { type = "NFC" } or nil
  lists.pre_tokenizer, lists.model.ignore_merges =
    pre_tokenizer_of(splitter), splitter.ignore_merges
  lists.merges = keys.merges or folder:fail("%smerges is missing", PREFIX)
  return lists
end

--- As SentencePiece, and unlike Metaspace, it also puts a space before a text that starts with one.
---@param folder lumat.GgufFolder
---@param keys table without their prefix
---@return lumat.TokenizerLists
local function sentencepiece(folder, keys)
  local defaults = { add_bos_token = true, add_prefix_space = keys.add_space_prefix }
  local lists = stages.llama(settings.flattened { defaults, keys }) --[[@as lumat.TokenizerLists]]
  local steps = { keys.add_space_prefix ~= false and { type = "Prepend", prepend = SPACE } or nil }
  steps[#steps + 1] = { type = "Replace", pattern = { String = " " }, content = SPACE }
  lists.normalizer, lists.pre_tokenizer = { type = "Sequence", normalizers = steps }, nil
  lists.scores = keys.scores or folder:fail("%sscores is missing", PREFIX)
  return lists
end

--- llama.cpp looks for these before it normalizes the text.
---@param keys table
---@return table[]
local function user_defined_tokens(keys)
  local added = {}
  for id, kind in ipairs(keys.token_type or {}) do
    added[#added + 1] = kind == USER_DEFINED and { content = keys.tokens[id], normalized = false }
      or nil
  end
  return added
end

---@param lists lumat.TokenizerLists
---@param own_stages? string
---@return lumat.Tokenizer
local function new_tokenizer(lists, own_stages)
  local own = own_stages and json.decode(own_stages)
  if own_stages and type(own) ~= "table" then
    error(OWN_KEY .. " must be a JSON object", 0)
  end
  for _, stage in ipairs(own and OWN_STAGES or {}) do
    lists[stage] = own[stage]
  end
  return tokenizers.new(lists)
end

---@param folder lumat.GgufFolder
---@param metadata table<string, any>
---@return lumat.Tokenizer? tokenizer unless the file says that it has none
function vocabulary.to_tokenizer(folder, metadata)
  local chosen, keys, named = folder:choose(metadata, vocabulary.RULES), {}, {}
  for key, value in pairs(chosen) do
    keys[key:sub(#PREFIX + 1)] = value
  end
  if keys.model ~= "gpt2" and keys.model ~= "llama" then
    folder.tokenizer_refusal = folder.root .. " has no tokenizer"
    return nil
  elseif not keys.tokens then
    folder:fail("%stokens is missing", PREFIX)
  end
  for role, key in pairs(ROLES) do
    local id = keys[key] or keys.model == "llama" and SENTENCEPIECE_IDS[role]
    named[role] = id and keys.tokens[id + 1] or nil
    keys[role] = named[role]
    if keys[key] and not named[role] then
      folder:fail(
        "%s%s = %d is beyond the %d tokens",
        PREFIX,
        key,
        id,
        packed_list.length(keys.tokens)
      )
    end
  end
  local lists = (keys.model == "gpt2" and byte_level or sentencepiece)(folder, keys)
  lists.tokens, lists.token_types, lists.named_tokens = keys.tokens, keys.token_type, named
  lists.added_tokens = user_defined_tokens(keys)
  local is_made, result = pcall(new_tokenizer, lists, chosen[OWN_KEY])
  return is_made and result
    or folder:fail("its tokenizer: %s", (tostring(result):gsub("^.-tokenizer%.new: ", "")))
end

--- The steps of a normalizer or a pre-tokenizer, as a text that tells what matters about them.
---@param step? table
---@return string
local function signature(step)
  if not step or step.type == "Sequence" then
    local parts = {}
    for k, inner in ipairs(step and (step.pretokenizers or step.normalizers) or {}) do
      parts[k] = signature(inner)
    end
    return table.concat(parts)
  end
  local details = {
    ByteLevel = { step.add_prefix_space == true, step.use_regex ~= false },
    Digits = step.individual_digits == true,
    Split = { step.pattern, step.behavior, step.invert == true },
    Replace = { step.pattern, step.content },
    Metaspace = step.split ~= false,
  }
  return step.type .. json.encode(details[step.type])
end

---@param lists lumat.TokenizerLists
---@return string? name of llama.cpp for its splitting
local function splitter_name(lists)
  local normalizer, own = signature(lists.normalizer), signature(lists.pre_tokenizer)
  for _, splitter in
    ipairs((normalizer == "" or normalizer == signature { type = "NFC" }) and SPLITTERS or {})
  do
    local has_same_merging = not splitter.ignore_merges == not lists.model.ignore_merges
    if has_same_merging and own == signature(pre_tokenizer_of(splitter)) then
      return splitter.names:match("%S+")
    end
  end
end

--- Whether it falls back on bytes, and its stages do no more than to mark spaces.
---@param lists lumat.TokenizerLists
---@return boolean
local function is_sentencepiece(lists)
  local rest = signature(lists.normalizer) .. signature(lists.pre_tokenizer)
  for _, step in ipairs {
    { type = "Prepend" },
    { type = "Replace", pattern = { String = " " }, content = SPACE },
    { type = "Metaspace", split = false },
    { type = "Split", pattern = { String = " " }, behavior = "MergedWithPrevious" }, -- finds none
  } do
    rest = rest:gsub(signature(step):gsub("%p", "%%%0"), "")
  end
  return lists.model.byte_fallback and rest == ""
end

--- Sets the keys that say which tokens surround a text, or returns false if they cannot.
---@param tokenizer lumat.Tokenizer
---@param set fun(key: string, value: any, type: lumat.GgufType)
---@return boolean
local function set_marks(tokenizer, set)
  local marked, bare = tokenizer:encode("a"), tokenizer:encode("a", { marks = false })
  local first = marked[1] ~= bare[1] and table.remove(marked, 1) or nil
  local last = marked[#bare + 1] and table.remove(marked)
  set("add_bos_token", first ~= nil, "bool")
  set("add_eos_token", last ~= nil, "bool")
  set("bos_token_id", first and first - 1, "uint32")
  set("eos_token_id", last and last - 1, "uint32")
  return table.concat(marked, " ") == table.concat(bare, " ")
end

--- llama.cpp wants exactly one token for each row of the embeddings.
---@param lists lumat.TokenizerLists
---@param rows integer
local function fit_to_rows(lists, rows)
  local tokens, types, scores = lists.tokens, lists.token_types or {}, lists.scores or {}
  for id = #tokens + 1, rows do
    tokens[id], types[id], scores[id] = ("[PAD%d]"):format(id - 1), UNUSED, 0
  end
  for id = #tokens, rows + 1, -1 do
    tokens[id], types[id], scores[id] = nil, nil, nil
  end
end

--- Calls set(key, value, type) for each key.
---@param folder lumat.GgufFolder for errors
---@param tokenizer? lumat.Tokenizer
---@param rows integer of the token embeddings
---@param set_key lumat.SetMetadata
function vocabulary.to_metadata(folder, tokenizer, rows, set_key)
  local function set(key, value, its_type)
    set_key(PREFIX .. key, value, its_type)
  end
  if not tokenizer then
    return set("model", "none", "string")
  end
  local lists, own = tokenizer:describe(), {}
  local is_bpe = lists.model.type == "BPE"
  local name = is_bpe and splitter_name(lists)
  if not ((name or is_bpe and is_sentencepiece(lists)) and set_marks(tokenizer, set)) then
    folder:fail("GGUF has no name for a tokenizer with the stages of this model's")
  end
  fit_to_rows(lists, rows)
  set("model", name and "gpt2" or "llama", "string")
  set("pre", name or "default", "string")
  set("tokens", lists.tokens, "string")
  set("token_type", lists.token_types, "int32")
  if name then
    set("merges", lists.merges, "string")
    set("normalizer.nfc", signature(lists.normalizer) ~= "", "bool")
  else
    local first = tokenizer:token(tokenizer:encode("a", { marks = false })[1])
    set("scores", lists.scores, "float")
    set("add_space_prefix", first:sub(1, #SPACE) == SPACE, "bool")
  end
  local named = settings.flattened { { unk_token = lists.model.unk_token }, lists.named_tokens }
  for _, role in ipairs { "unk_token", "pad_token" } do
    local id = named[role] and tokenizer:id(named[role])
    set(ROLES[role], id and id - 1, "uint32")
  end
  for _, stage in ipairs(OWN_STAGES) do
    own[stage] = lists[stage]
  end
  own.added_tokens = to_files.added_tokens(tokenizer, lists.added_tokens or {})
  set_key(OWN_KEY, json.encode(own), "string")
end

return vocabulary
