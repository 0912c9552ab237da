--- The loop behind generate and chat: from a prompt's ids to pieces of text.
local KVCache = require "lumat.nn.kv_cache"
local check = require "lumat.check"
local lumat = require "lumat"
local sample = require "lumat.models.sampling"

local generation = {}

-- A longer prompt is read in parts, which bounds the temporaries.
local TOKENS_AT_ONCE = 256

local STOPS = check.kind("a text or a list of texts, none of them empty", function(stops)
  for key, stop in pairs(type(stops) == "table" and stops or { stops }) do
    if type(key) ~= "number" or type(stop) ~= "string" or not stop:find("^[^\x80-\xBF]") then
      return false
    end
  end
  return true
end)

local OPTIONS = {
  max_tokens = { check.COUNT, math.huge },
  temperature = { check.NOT_NEGATIVE, 0 },
  top_k = { check.SIZE },
  top_p = { check.FRACTION, 1 },
  stop = { STOPS, {} },
  cache = { KVCache.KIND },
}

--- For each cache, the ids of the generation that used it last. The cache holds the first of them.
---@type table<nn.KVCache, integer[]>
local cached_ids = setmetatable({}, { __mode = "k" })

--- Notes that the cache is about to get other ids.
---@param cache? nn.KVCache
function generation.forget(cache)
  cached_ids[cache or false] = nil
end

--- Keeps of the cache what it has in common with the prompt, but for the prompt's last token,
--- whose logits are needed.
---@param cache nn.KVCache
---@param ids integer[]
local function keep_common_start(cache, ids)
  local earlier, most, common = cached_ids[cache] or {}, math.min(cache:length(), #ids - 1), 0
  while common < most and earlier[common + 1] == ids[common + 1] do
    common = common + 1
  end
  cache:truncate(common)
end

--- Reads the ids that the cache lacks, and chooses the next.
---@param model nn.Class
---@param ids integer[]
---@param opts table
---@return integer
local function next_id(model, ids, opts)
  local cache, logits = opts.cache, nil
  if cached_ids[cache] ~= ids then
    keep_common_start(cache, ids)
  end
  for first = cache:length() + 1, #ids, TOKENS_AT_ONCE do
    local part = { unpack(ids, first, math.min(first + TOKENS_AT_ONCE - 1, #ids)) }
    logits = model(part, { cache = cache, last = true })
  end
  cached_ids[cache] = ids
  return sample(logits, opts)
end

--- Where the first stop string starts, or else where the end of the text may be the start of one.
---@param text string
---@param stops string[]
---@return integer position
---@return boolean is_whole
local function find_stop(text, stops)
  local whole, partial = math.huge, #text + 1
  for _, stop in pairs(stops) do
    whole = math.min(whole, text:find(stop, 1, true) or math.huge)
    for length = 1, math.min(#stop - 1, #text) do
      if text:sub(-length) == stop:sub(1, length) then
        partial = math.min(partial, #text - length + 1)
      end
    end
  end
  return whole < math.huge and whole or partial, whole < math.huge
end

--- An iterator over the text that follows the prompt. After the last piece it gives nil and the
--- reason: "end" for an end token, "stop" for a stop string, or "length".
---@param model nn.Class
---@param call string
---@param ids integer[] the prompt, to which the new ids are added
---@param end_ids integer[]
---@return fun(): string?, string?
function generation.pieces(model, call, ids, end_ids, ...)
  local opts, tokenizer = check.options(call, OPTIONS, ...), model.tokenizer
  if #ids > model.context then
    check.fail(call, "the prompt has %d tokens, but the model's context is %d", #ids, model.context)
  end
  opts.cache = opts.cache or model:cache()
  opts.cache:check_owner(call, model)
  local most = math.min(#ids + opts.max_tokens, model.context + 1)
  local stops, is_end = type(opts.stop) == "table" and opts.stop or { opts.stop }, {}
  for _, id in ipairs(end_ids) do
    is_end[id] = true
  end
  local decode, held, reason = tokenizer:stream(), "", nil

  local function next_piece()
    local id = #ids < most and lumat.scope(next_id, model, ids, opts) or nil
    reason = not id and "length" or is_end[id] and "end" or nil
    ids[#ids + 1] = id
    -- A model may have more rows of logits than its tokenizer has tokens.
    local text = held .. (reason and decode() or id <= tokenizer:size() and decode(id) or "")
    local position, is_stopped = find_stop(text, stops)
    position = reason and not is_stopped and #text + 1 or position
    held, reason = text:sub(position), is_stopped and "stop" or reason
    return text:sub(1, position - 1)
  end

  return function()
    while not reason do
      local piece = next_piece()
      if piece ~= "" then
        return piece
      end
    end
    return nil, reason
  end
end

return generation
