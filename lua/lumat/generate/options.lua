--- From the options of generate and chat, and the folder's defaults, to a Sequence.
local KVCache = require "lumat.nn.kv_cache"
local Sequence = require "lumat.generate.sequence"
local check = require "lumat.check"
local generation_config = require "lumat.generate.config"
local processors = require "lumat.generate.processors"
local sampling = require "lumat.generate.sampling"
local settings = require "lumat.models.loading.settings"

local SCHEMA = check.kind("true, or a schema as a table or JSON text", function(schema)
  return type(schema) == "boolean" or type(schema) == "table" or type(schema) == "string"
end)
local TEXTS = check.list("a list of texts", check.STRING.accepts)

local OPTIONS = {
  max_tokens = { check.COUNT },
  temperature = { check.NOT_NEGATIVE },
  top_k = { check.SIZE },
  top_p = { check.FRACTION },
  min_p = { check.FRACTION },
  seed = { sampling.SEED },
  repetition_penalty = { check.POSITIVE },
  logit_bias = { processors.BIASES, {} },
  process = { check.FUNCTION },
  logprobs = { check.BOOLEAN, false },
  json = { SCHEMA, false },
  choices = { TEXTS },
  stop = { generation_config.STOPS },
  cache = { KVCache.KIND },
}

---@class lumat.SamplingOptions
---@field temperature? number 0 takes the likeliest token
---@field top_k? integer
---@field top_p? number
---@field min_p? number

--- A call that sets none of the options takes all from the folder. The order is transformers'.
---@param opts lumat.GenerateOptions
---@param config lumat.GenerationConfig
---@return lumat.Sampler
local function sampler_of(opts, config)
  local is_set = opts.temperature or opts.top_k or opts.top_p or opts.min_p
  local chosen, filters = is_set and opts or config.sampling, {}
  if chosen.temperature == 0 then
    return sampling.greedy
  end
  local without_effect = { temperature = 1, top_p = 1, min_p = 0 }
  for _, name in ipairs { "temperature", "top_k", "top_p", "min_p" } do
    if chosen[name] and chosen[name] ~= without_effect[name] then
      table.insert(filters, sampling[name](chosen[name]))
    end
  end
  return sampling.random(filters, opts.seed)
end

---@param model nn.Class
---@param call string
---@param opts lumat.GenerateOptions
---@return lumat.LogitProcessor[]
local function processors_of(model, call, opts)
  local penalty = opts.repetition_penalty or model.generation_config.repetition_penalty
  local highest, count = table.maxn(opts.logit_bias), model:vocabulary().count or math.huge
  if highest > count then
    check.fail(call, "logit_bias has the id %.14g, but the model's ids end at %d", highest, count)
  end
  local list = {}
  local function add(name, process)
    list[#list + 1] = process and processors.checked(process, call, name) or nil
  end
  add("logit_bias", highest > 0 and processors.logit_bias(opts.logit_bias))
  add("repetition_penalty", penalty ~= 1 and processors.repetition_penalty(penalty))
  add("process", opts.process)
  return list
end

---@param model nn.Class
---@param call string
---@param opts lumat.GenerateOptions
---@param end_ids integer[]
---@return lumat.Constraint?
local function constraint_of(model, call, opts, end_ids)
  local schema, choices = opts.json, opts.choices
  if schema and choices then
    check.fail(call, "give json or choices, not both")
  elseif schema then
    return require("lumat.generate.constraint").of_schema(call, model.tokenizer, end_ids, schema)
  elseif choices then
    return require("lumat.generate.constraint").of_choices(call, model.tokenizer, end_ids, choices)
  end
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
  elseif opts.cache then
    opts.cache:check_owner(call, model)
  end
  local constraint = constraint_of(model, call, opts, end_ids)
  return Sequence.new {
    model = model,
    ids = ids,
    cache = opts.cache,
    shares_cache = opts.cache ~= nil,
    processors = processors_of(model, call, opts),
    constraint = constraint,
    sampler = sampler_of(opts, config),
    end_ids = end_ids,
    max_length = math.min(max_length_of(call, opts, config, #ids), model.context + 1),
    tokenizer = model.tokenizer,
    continues = continues,
    stop = settings.as_list(opts.stop or not constraint and config.stop or nil),
    logprobs = opts.logprobs and {} or nil,
    call = call,
  }
end
