--- The files of a tokenizer that came without any, from GGUF. transformers loads them too.
local json = require "lumat.json"

local to_files = {}

--- The fields that the tokenizers library requires, and that lumat's descriptions may leave out.
local REQUIRED = {
  ByteLevel = { add_prefix_space = false, trim_offsets = false },
  Split = { invert = false },
}

---@param step any
local function complete(step)
  if type(step) == "table" then
    for key, default in pairs(REQUIRED[step.type] or {}) do
      step[key] = step[key] or default
    end
    for _, inner in pairs(step) do
      complete(inner)
    end
  end
end

--- SentencePiece joins any two tokens that make a third, those with the highest score first.
---@param lists lumat.TokenizerLists
---@param ids table<string, integer>
---@return string[][]
local function merges_by_score(lists, ids)
  local merges, scores = {}, lists.scores or {}
  for _, token in ipairs(lists.tokens) do
    local left = ""
    for character in token:gmatch(".[\x80-\xBF]*") do
      left = left .. character
      local right = token:sub(#left + 1)
      merges[#merges + 1] = ids[left] and ids[right] and { left, right } or nil
    end
  end
  table.sort(merges, function(a, b)
    local first, second = ids[a[1] .. a[2]] + 1, ids[b[1] .. b[2]] + 1
    if scores[first] ~= scores[second] then
      return scores[first] > scores[second]
    end
    return first < second or first == second and #a[1] < #b[1]
  end)
  return merges
end

---@param tokenizer lumat.Tokenizer
---@param given table[] whose later entries change the earlier ones, unless they are `if_absent`
---@return table[] entries with all their fields
function to_files.added_tokens(tokenizer, given)
  local entries, by_id = {}, {}
  for _, token in ipairs(given) do
    local id = tokenizer:id(token.content) --[[@as integer]]
    local is_new, special = not by_id[id], tokenizer:is_special(id)
    if is_new then
      by_id[id] =
        { id = id - 1, content = token.content, special = special, normalized = not special }
      entries[#entries + 1] = by_id[id]
    end
    for flag in ("normalized single_word lstrip rstrip"):gmatch("%S+") do
      local is_given = token[flag] ~= nil and (is_new or not token.if_absent)
      by_id[id][flag] = (is_given and token or by_id[id])[flag] == true
    end
  end
  table.sort(entries, function(a, b)
    return a.id < b.id
  end)
  return entries
end

---@param tokenizer lumat.Tokenizer
---@param template table a TemplateProcessing
local function add_special_ids(tokenizer, template)
  template.special_tokens = {}
  for _, item in ipairs(template.pair) do
    local token = item.SpecialToken and item.SpecialToken.id
    if token then
      template.special_tokens[token] =
        { id = token, ids = { tokenizer:id(token) - 1 }, tokens = { token } }
    end
  end
end

---@param tokenizer lumat.Tokenizer
---@return table<string, string> texts by name
function to_files.texts(tokenizer)
  local lists, ids = tokenizer:describe(), {}
  if lists.model.type ~= "BPE" or (lists.post_processor or {}).type ~= "TemplateProcessing" then
    error("its tokenizer has no files, and lumat writes only those of BPE with a template", 0)
  end
  for id, token in ipairs(lists.tokens) do
    ids[token] = id - 1
  end
  local file =
    { version = "1.0", added_tokens = to_files.added_tokens(tokenizer, lists.added_tokens or {}) }
  for stage in ("model normalizer pre_tokenizer post_processor decoder"):gmatch("%S+") do
    file[stage] = lists[stage]
    complete(file[stage])
  end
  add_special_ids(tokenizer, file.post_processor)
  file.model.vocab, file.model.merges = ids, lists.merges or merges_by_score(lists, ids)
  local config = lists.named_tokens or {}
  config.tokenizer_class = "PreTrainedTokenizerFast"
  -- An empty table would be an object.
  local text =
    json.encode(file):gsub('"(added_tokens)":{}', '"%1":[]'):gsub('"merges":{}', '"merges":[]')
  return { ["tokenizer.json"] = text, ["tokenizer_config.json"] = json.encode(config) }
end

return to_files
