--- What a folder's settings say about its tokenizer, as transformers reads them.
local check = require "lumat.check"
local classes = require "lumat.tokenizer.classes"
local settings = require "lumat.models.loading.settings"

---@class lumat.TokenizerConfig
---@field class lumat.TokenizerClass
---@field class_name? string
---@field given table<string, any> the settings that the files have
---@field options lumat.TokenizerOptions those, and the class's own tokens for the other roles
---@field added_tokens table[] to follow those of a tokenizer.json
---@field named_tokens table<string, string> such as bos_token, for chat templates

local KNOWN_CLASS = settings.key_of(classes.BY_NAME)
local CLASS = {
  settings.choice(KNOWN_CLASS.words, function(name)
    return type(name) == "string" and KNOWN_CLASS.accepts((name:gsub("Fast$", "")))
  end),
  optional = true,
}
local MODEL_CONFIG = { tokenizer_class = CLASS, model_type = { check.STRING, optional = true } }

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
    [[
    do_lower_case strip_accents tokenize_chinese_chars add_prefix_space trim_offsets legacy
    add_bos_token add_eos_token
  ]]
  ),
  clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output = settings.only(false),
  fix_mistral_regex = settings.only(false),
  settings.not_implemented "fast_tokenizer_files init_inputs",
  -- The model reads these.
  settings.harmless "model_max_length max_len model_input_names chat_template",
  -- transformers ignores these.
  settings.harmless [[
    do_basic_tokenize never_split errors vocab merges sp_model_kwargs use_default_system_prompt
  ]],
  settings.harmless "language task predict_timestamps", -- `transcribe` makes Whisper's prompt
  settings.harmless "extra_ids", -- T5's tokenizer.json has these tokens already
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

--- The special tokens by their roles: the usual ones, and a model's own, such as image_token.
---@param folder lumat.ModelFolder
---@param given table
---@param defaults table<string, string|table>
---@return string[] roles in the order in which they are added
---@return table<string, string|table> tokens
local function named_tokens(folder, given, defaults)
  local roles, tokens = {}, {}
  local function add(role, token)
    if not tokens[role] and TOKEN.accepts(token) and content_of(token) ~= "" then
      roles[#roles + 1], tokens[role] = role, token
    end
  end
  for role in ROLES:gmatch("%S+") do
    add(role, given[role] or defaults[role])
  end
  local all = folder:has("tokenizer_config.json") and folder:read("tokenizer_config.json") or {}
  for _, source in ipairs { given.extra_special_tokens or {}, all } do
    for _, key in ipairs(check.sorted_keys(source)) do
      if type(key) == "string" and (source ~= all or key:find("_token$")) then
        add(key, source[key])
      end
    end
  end
  return roles, tokens
end

--- The tokens that were added to the vocabulary, in the order of their ids.
---@param folder lumat.ModelFolder
---@param decoder? table<string, string|table>
---@param is_special table<string, boolean>
---@return (string|table)[]
local function numbered_tokens(folder, decoder, is_special)
  local by_id, tokens = {}, {}
  for id, token in pairs(decoder or {}) do
    by_id[tonumber(id) or id] = token
  end
  if not decoder and folder:has("added_tokens.json") then
    folder:settings("added_tokens.json", {})
    for content, id in pairs(folder:read("added_tokens.json")) do
      local special = is_special[content] == true
      by_id[id] =
        { content = content, special = special, normalized = not special, if_absent = true }
    end
  end
  for k, id in ipairs(check.sorted_keys(by_id)) do
    tokens[k] = by_id[id]
  end
  return tokens
end

---@param folder lumat.ModelFolder
---@param given table
---@param roles string[]
---@param named table<string, string|table>
---@return table[]
local function added_tokens(folder, given, roles, named)
  local specials, is_special = {}, {}
  local function add_special(token)
    local own = type(token) == "table" and token or { content = token }
    specials[#specials + 1] = settings.flattened { own, { special = true, if_absent = true } }
    is_special[own.content] = true
  end
  for _, role in ipairs(roles) do
    add_special(named[role])
    -- It is special even if it has been added before.
    specials[#specials + 1] = { content = content_of(named[role]), special = true }
  end
  for _, list in ipairs { given.extra_special_tokens or {}, given.additional_special_tokens } do
    for _, token in ipairs(list) do
      add_special(token)
    end
  end
  local entries = numbered_tokens(folder, given.added_tokens_decoder, is_special)
  for k, token in ipairs(entries) do
    entries[k] = type(token) == "table" and token or { content = token }
  end
  return table.move(specials, 1, #specials, #entries + 1, entries)
end

---@param folder lumat.ModelFolder
---@return lumat.TokenizerConfig
return function(folder)
  local optional = { optional = true }
  local given = folder:settings("tokenizer_config.json", CONFIG, optional)
  if not given.added_tokens_decoder then -- which has superseded this file
    for key, value in pairs(folder:settings("special_tokens_map.json", SPECIAL_TOKENS, optional)) do
      given[key] = value
    end
  end
  local rules = given.tokenizer_class and { model_type = MODEL_CONFIG.model_type } or MODEL_CONFIG
  local model = folder:settings("config.json", rules, optional)
  local class_name = given.tokenizer_class or model.tokenizer_class
  local class = classes.choose(class_name, model.model_type)
  -- A tokenizer.json has the special tokens that it needs.
  local defaults = not folder:has("tokenizer.json") and class.tokens or {}
  local roles, named = named_tokens(folder, given, defaults)
  local options, contents = settings.flattened { given }, {}
  for role, token in pairs(settings.flattened { class.tokens or {}, named }) do
    options[role], contents[role] = content_of(token), content_of(named[role])
  end
  return {
    class = class,
    class_name = class_name,
    given = given,
    options = options,
    added_tokens = added_tokens(folder, given, roles, named),
    named_tokens = contents,
  }
end
