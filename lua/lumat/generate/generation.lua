--- The loop behind generate and chat: from a prompt's ids to pieces of text.
local KVCache = require "lumat.nn.kv_cache"
local prefix_cache = require "lumat.generate.prefix_cache"
local check = require "lumat.check"
local generation_config = require "lumat.generate.config"
local lumat = require "lumat"
local sampling = require "lumat.generate.sampling"
local settings = require "lumat.models.loading.settings"
local text_until = require "lumat.generate.stop_strings"

local generation = {}

-- A longer prompt is read in parts, which bounds the temporaries.
local TOKENS_AT_ONCE = 256

local OPTIONS = {
  max_tokens = { check.COUNT },
  temperature = { check.NOT_NEGATIVE },
  top_k = { check.SIZE },
  top_p = { check.FRACTION },
  repetition_penalty = { check.POSITIVE },
  stop = { generation_config.STOPS },
  cache = { KVCache.KIND },
}

--- The call's options, with the folder's for those that it leaves out.
---@param model nn.Class
---@param call string
---@param prompt_length integer
---@return table
local function options_of(model, call, prompt_length, ...)
  local opts, config = check.options(call, OPTIONS, ...), model.generation_config
  if config.refusal then
    check.fail(call, "%s", config.refusal)
  end
  local is_chosen = opts.temperature or opts.top_k or opts.top_p
  opts.drawing = is_chosen
      and { temperature = opts.temperature or 1, top_k = opts.top_k, top_p = opts.top_p }
    or config.drawing
  opts.repetition_penalty = opts.repetition_penalty or config.repetition_penalty
  opts.stop = settings.as_list(opts.stop or config.stop)
  opts.max_tokens = opts.max_tokens or config.max_tokens
  if not opts.max_tokens and prompt_length >= (config.max_length or math.huge) then
    local format = "the prompt has %d tokens, but the folder's max_length is %d; give max_tokens"
    check.fail(call, format, prompt_length, config.max_length)
  end
  opts.max_tokens = opts.max_tokens or (config.max_length or math.huge) - prompt_length
  return opts
end

--- Reads the ids that the cache lacks, and gives the logits for the next.
---@param model nn.Class
---@param ids integer[]
---@param cache any an nn.KVCache
---@return lumat.Matrix
local function read_rest(model, ids, cache)
  local logits
  cache:truncate(math.min(cache:length(), #ids - 1)) -- if the last step failed after reading
  cache:reserve(#ids)
  for first = cache:length() + 1, #ids, TOKENS_AT_ONCE do
    local part = { unpack(ids, first, math.min(first + TOKENS_AT_ONCE - 1, #ids)) }
    logits = model(part, { cache = cache, last = true })
  end
  return logits
end

--- The same with the caller's cache, which others may have used.
---@param model nn.Class
---@param ids integer[]
---@param cache nn.KVCache
---@return lumat.Matrix
local function read_changes(model, ids, cache)
  local content = prefix_cache.keep_common_start(cache, model, ids)
  local logits = read_rest(model, ids, cache)
  prefix_cache.remember(cache, content)
  return logits
end

--- An iterator over the text that follows the prompt. After the last piece it gives nil and the
--- reason: "end" for an end token, "stop" for a stop string, or "length".
---@param model nn.Class
---@param call string
---@param ids integer[] the prompt, to which the new ids are added
---@param end_ids integer[]
---@return fun(): string?, string?
function generation.pieces(model, call, ids, end_ids, ...)
  model:check_tokens(call, "the prompt", ids)
  local opts, is_end, reason = options_of(model, call, #ids, ...), {}, nil
  local read, cache = opts.cache and read_changes or read_rest, opts.cache or model:cache()
  cache:check_owner(call, model)
  local most = math.min(#ids + opts.max_tokens, model.context + 1)
  local text_of = text_until(model.tokenizer, opts.stop)
  for _, id in ipairs(end_ids) do
    is_end[id] = true
  end

  local function next_id()
    local logits = read(model, ids, cache)
    local largest = logits:max()
    if largest ~= largest or math.abs(largest) == math.huge then
      check.fail(call, "a logit is %s; are the model's weights all finite?", largest)
    end
    return sampling.draw(sampling.penalized(logits, ids, opts.repetition_penalty), opts.drawing)
  end

  return function()
    while not reason do
      local id = #ids < most and lumat.scope(next_id) or nil
      reason = not id and "length" or is_end[id] and "end" or nil
      ids[#ids + 1] = id
      local piece, is_stopped = text_of(id, reason ~= nil)
      reason = is_stopped and "stop" or reason
      if piece ~= "" then
        return piece
      end
    end
    return nil, reason
  end
end

return generation
