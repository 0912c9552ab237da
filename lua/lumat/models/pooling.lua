--- How an encoder's states become a vector for each text, as the files of sentence-transformers
--- say. Without them, it is the mean.
local Batch = require "lumat.models.batch"
local check = require "lumat.check"
local lumat = require "lumat"
local placement = require "lumat.placement"
local settings = require "lumat.models.settings"

local pooling = {}

---@class lumat.Pooling
---@field modes string[] whose results lie side by side
---@field normalizes boolean
---@field max_length? integer

--- Each sequence's sum, over its length to some power.
---@param power number
---@return fun(states: lumat.Matrix, lengths: integer[]): lumat.Matrix
local function scaled_sum(power)
  return function(states, lengths)
    local owners, divisors = {}, {}
    for k, length in ipairs(lengths) do
      divisors[k] = length ^ power
      for _ = 1, length do
        owners[#owners + 1] = k
      end
    end
    local column = lumat.matrix(divisors, placement(states)):reshape(#lengths, 1)
    return states:sum_rows_by(owners, #lengths) / column
  end
end

---@type table<string, fun(states: lumat.Matrix, lengths: integer[]): lumat.Matrix>
local MODES = { mean = scaled_sum(1), mean_sqrt_len_tokens = scaled_sum(0.5) }

function MODES.cls(states, lengths)
  return states:take_rows((Batch.bounds(lengths)))
end

function MODES.lasttoken(states, lengths)
  return states:take_rows((select(2, Batch.bounds(lengths))))
end

function MODES.max(states, lengths)
  local rows, firsts, lasts = { states:rows(1, 0) }, Batch.bounds(lengths)
  for k, first in ipairs(firsts) do
    rows[k] = states:rows(first, lasts[k]):colmax()
  end
  return lumat.concat_rows(rows)
end

--- Older files have a flag for each mode, and join the results in this order.
local FLAGS = {
  { "pooling_mode_cls_token", "cls" },
  { "pooling_mode_max_tokens", "max" },
  { "pooling_mode_mean_tokens", "mean" },
  { "pooling_mode_mean_sqrt_len_tokens", "mean_sqrt_len_tokens" },
  { "pooling_mode_lasttoken", "lasttoken" },
}

---@param folder lumat.ModelFolder
---@param name string
---@return string[]
local function read_modes(folder, name)
  local known, modes =
    {
      pooling_mode = { settings.key_of(MODES), optional = true },
      pooling_mode_weightedmean_tokens = { settings.one_of(false), false },
    }, {}
  for _, flag in ipairs(FLAGS) do
    known[flag[1]] = { check.BOOLEAN, flag[2] == "mean" }
  end
  local config = folder:settings(name, known)
  for _, flag in ipairs(FLAGS) do
    modes[#modes + 1] = config[flag[1]] and flag[2] or nil
  end
  modes = config.pooling_mode and { config.pooling_mode } or modes
  if #modes == 0 then
    folder:refuse(name, "no pooling mode is set")
  end
  return modes
end

--- Where texts are cut, if the folder says so.
---@param folder lumat.ModelFolder
---@return integer?
local function read_max_length(folder)
  local prompts = { default_prompt_name = settings.NOT_IMPLEMENTED }
  folder:settings("config_sentence_transformers.json", prompts, { optional = true })
  -- Lowercasing is implemented where the tokenizer does it anyway.
  local tokenizer = folder.tokenizer
  local lowers = not tokenizer
    or table.concat(tokenizer:encode("THE"), " ") == table.concat(tokenizer:encode("the"), " ")
  return folder:settings("sentence_bert_config.json", {
    max_seq_length = { check.SIZE, optional = true },
    do_lower_case = { lowers and check.BOOLEAN or settings.one_of(false), false },
  }, { optional = true }).max_seq_length
end

local STEPS = { "Transformer", "Pooling", "Normalize" }
local MODULE = { type = { check.STRING }, path = { check.STRING } }

---@param folder lumat.ModelFolder
---@return lumat.Pooling
function pooling.read(folder)
  local found = { modes = { "mean" }, normalizes = false, max_length = read_max_length(folder) }
  local modules = folder:has("modules.json") and folder:read("modules.json")
  if modules ~= false and not (type(modules) == "table" and modules[1]) then
    folder:refuse("modules.json", "expected a list of modules")
  end
  for k, entry in ipairs(modules or {}) do
    local module = settings.read(folder:path("modules.json"), entry, MODULE)
    local step = module.type:match("^sentence_transformers%..*%.(%w+)$")
    if not step or step ~= STEPS[k] then
      local format = "%q as module %d is not implemented; lumat takes %s"
      folder:refuse("modules.json", format, module.type, k, table.concat(STEPS, ", then "))
    elseif step == "Pooling" then
      found.modes = read_modes(folder, module.path .. "/config.json")
    end
    found.normalizes = step == "Normalize"
  end
  return found
end

---@param how lumat.Pooling
---@param states lumat.Matrix
---@param lengths integer[]
---@return lumat.Matrix
function pooling.apply(how, states, lengths)
  local parts = {}
  for k, mode in ipairs(how.modes) do
    parts[k] = MODES[mode](states, lengths)
  end
  local vectors = lumat.concat_cols(parts)
  return how.normalizes and vectors / vectors:rownorm():clamp(1e-12, math.huge) or vectors
end

return pooling
