--- A tokenizer as lists by id, which is how a GGUF file holds it.

--- The stages, as in a tokenizer.json, and these lists.
---@class lumat.TokenizerLists: lumat.TokenizerDescription
---@field tokens string[] the added ones too; this and `merges` may be packed lists
---@field token_types? integer[]
---@field merges? (string|string[])[] each "left right", or a list of both if one has a space
---@field scores? number[] for Unigram, and for BPE without `merges`
---@field named_tokens? table<string, string> such as bos_token, for chat templates

local packed_list = require "lumat.tokenizer.packed_list"

local lists = {}

-- SentencePiece's numbers, which GGUF has kept.
local NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = 1, 2, 3, 4, 5, 6
local IS_SPECIAL = { [UNKNOWN] = true, [CONTROL] = true, [UNUSED] = true, [USER_DEFINED] = false }

local STAGES = { "normalizer", "pre_tokenizer", "post_processor", "decoder", "added_tokens" }

---@param value any
---@return any
local function deep_copy(value)
  if type(value) ~= "table" then
    return value
  end
  local copy = {}
  for key, entry in pairs(value) do
    copy[key] = deep_copy(entry)
  end
  return copy
end

---@param source lumat.TokenizerDescription
---@return table
local function copy_of_stages(source)
  local copy = { model = deep_copy(source.model) }
  for _, stage in ipairs(STAGES) do
    copy[stage] = deep_copy(source[stage])
  end
  return copy
end

---@param given lumat.TokenizerLists
---@return lumat.TokenizerDescription
function lists.to_description(given)
  local description, tokens = copy_of_stages(given), given.tokens
  local model, added = description.model, description.added_tokens or {}
  model.vocab, model.merges, model.scores = tokens, given.merges, given.scores
  local count = packed_list.length(tokens)
  if given.token_types and #given.token_types ~= count then
    error(("there are %d token_types for %d tokens"):format(#given.token_types, count), 0)
  end
  for id, kind in ipairs(given.token_types or {}) do
    if IS_SPECIAL[kind] ~= nil then
      added[#added + 1] = { content = tokens[id], special = IS_SPECIAL[kind], if_absent = true }
    elseif kind ~= NORMAL and kind ~= BYTE then
      error(("token_types[%d] must be from 1 to 6, got %s"):format(id, kind), 0)
    end
  end
  description.added_tokens = added
  return description
end

---@param native any
---@param model table
---@param id integer
---@return integer
local function type_of(native, model, id)
  local token = native:token(id)
  if token == model.unk_token or id - 1 == model.unk_id then
    return native:is_special(id) and UNKNOWN or NORMAL
  elseif native:is_added(id) then
    return native:is_special(id) and CONTROL or USER_DEFINED
  end
  return model.byte_fallback and token:find("^<0x%x%x>$") and BYTE or NORMAL
end

--- BPE with merges also gets scores, by which SentencePiece would merge in the same order.
---@param tokenizer lumat.Tokenizer
---@return lumat.TokenizerLists
function lists.of_tokenizer(tokenizer)
  local native, result = tokenizer.native, copy_of_stages(tokenizer.description)
  local lefts, rights, scores = native:model_lists()
  local has_merges = result.model.type == "BPE" and not scores[1]
  local tokens, types, merges = {}, {}, {}
  for id = 1, native:size() do
    tokens[id], types[id] = native:token(id), type_of(native, result.model, id)
    scores[id] = scores[id] or -#lefts
  end
  for rank = 1, #lefts do
    local left, right = tokens[lefts[rank]], tokens[rights[rank]]
    local id = native:id(left .. right)
    merges[rank] = (left .. right):find(" ") and { left, right } or left .. " " .. right
    scores[id] = math.max(scores[id], 1 - rank)
  end
  result.tokens, result.token_types, result.merges = tokens, types, has_merges and merges or nil
  result.scores = result.model.type ~= "WordPiece" and scores or nil
  result.named_tokens = deep_copy(tokenizer.named_tokens)
  return result
end

return lists
