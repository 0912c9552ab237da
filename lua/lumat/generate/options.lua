--- From the options of generate and chat, and the folder's defaults, to a Sequence.
local KVCache = require "lumat.nn.kv_cache"
local Sequence = require "lumat.generate.sequence"
local check = require "lumat.check"
local generation_config = require "lumat.generate.config"
local processors = require "lumat.generate.processors"
local sampling = require "lumat.generate.sampling"
local settings = require "lumat.models.loading.settings"

local OPTIONS = {
  max_tokens = { check.COUNT },
  temperature = { check.NOT_NEGATIVE },
  top_k = { check.SIZE },
  top_p = { check.FRACTION },
  repetition_penalty = { check.POSITIVE },
  stop = { generation_config.STOPS },
  cache = { KVCache.KIND },
}

---@alias lumat.SamplingOptions { temperature: number?, top_k: integer?, top_p: number? }

--- A call that sets none of the options takes all from the folder.
---@param opts lumat.GenerateOptions
---@param config lumat.GenerationConfig
---@return lumat.Sampler
local function sampler_of(opts, config)
  local chosen = (opts.temperature or opts.top_k or opts.top_p) and opts or config.sampling
  if chosen.temperature == 0 then
    return sampling.greedy
  end
  local filters = { chosen.top_k and sampling.top_k(chosen.top_k) }
  filters[#filters + 1] = chosen.temperature and sampling.temperature(chosen.temperature)
  filters[#filters + 1] = (chosen.top_p or 1) < 1 and sampling.top_p(chosen.top_p) or nil
  return sampling.random(filters)
end

---@param opts lumat.GenerateOptions
---@param config lumat.GenerationConfig
---@return lumat.LogitProcessor[]
local function processors_of(opts, config)
  local penalty = opts.repetition_penalty or config.repetition_penalty
  return { penalty ~= 1 and processors.repetition_penalty(penalty) or nil }
end

---@param call string
---@param opts lumat.GenerateOptions
---@param config lumat.GenerationConfig
---@param prompt_length integer
---@return number
local function max_length_of(call, opts, config, prompt_length)
  local max_tokens = opts.max_tokens or config.max_tokens
  if not max_tokens and prompt_length >= (config.max_length or math.huge) then
    local format = "the prompt has %d tokens, but the folder's max_length is %d; give max_tokens"
    check.fail(call, format, prompt_length, config.max_length)
  end
  return max_tokens and prompt_length + max_tokens or config.max_length or math.huge
end

---@param model nn.Class
---@param call string
---@param ids integer[] the prompt
---@param end_ids integer[]
---@param continues boolean whether the new text goes on from the prompt's
---@param ... lumat.GenerateOptions? the options
---@return lumat.Sequence
return function(model, call, ids, end_ids, continues, ...)
  model:check_tokens(call, "the prompt", ids)
  local opts, config = check.options(call, OPTIONS, ...), model.generation_config
  if config.refusal then
    check.fail(call, "%s", config.refusal)
  end
  local cache = opts.cache or model:cache()
  cache:check_owner(call, model)
  return Sequence.new {
    model = model,
    ids = ids,
    cache = cache,
    shares_cache = opts.cache ~= nil,
    processors = processors_of(opts, config),
    sampler = sampler_of(opts, config),
    end_ids = end_ids,
    max_length = math.min(max_length_of(call, opts, config, #ids), model.context + 1),
    tokenizer = model.tokenizer,
    continues = continues,
    stop = settings.as_list(opts.stop or config.stop),
    call = call,
  }
end
