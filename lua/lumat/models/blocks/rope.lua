--- The options of `rope` that config.json describes.
local Block = require "lumat.models.blocks.block"
local check = require "lumat.check"
local settings = require "lumat.models.loading.settings"

local LARGEST_HEAD = 2 ^ 16
local FACTOR = { check.POSITIVE }
local FACTORS = {
  check.kind("a list of positive numbers", function(factors)
    return type(factors) == "table" and settings.one_or_more(check.POSITIVE).accepts(factors)
  end),
}

--- For each `rope_type`: its settings, and what it makes of a frequency.
local SCALINGS = {
  default = {},
  linear = {
    known = { factor = FACTOR },
    scale = function(frequency, scaling)
      return frequency / scaling.factor
    end,
  },
  -- Only as GGUF has it: a factor for each pair, which is the same for short and long texts.
  longrope = {
    known = {
      short_factor = FACTORS,
      long_factor = FACTORS,
      attention_factor = { settings.one_of(1) },
    },
    problem = function(scaling, count)
      if table.concat(scaling.short_factor, " ") ~= table.concat(scaling.long_factor, " ") then
        return "a long_factor that differs from short_factor is not implemented"
      end
      local format = "rope has %d factors for %d pairs"
      return #scaling.long_factor ~= count and format:format(#scaling.long_factor, count)
    end,
    scale = function(frequency, scaling, pair)
      return frequency / scaling.long_factor[pair]
    end,
  },
  -- Pairs that turn often within the original context stay, and those that turn seldom slow down.
  llama3 = {
    known = {
      factor = FACTOR,
      low_freq_factor = FACTOR,
      high_freq_factor = FACTOR,
      original_max_position_embeddings = { check.SIZE },
    },
    scale = function(frequency, scaling)
      local turns = scaling.original_max_position_embeddings * frequency / (2 * math.pi)
      local low, high = scaling.low_freq_factor, scaling.high_freq_factor
      local kept = math.max(0, math.min((turns - low) / (high - low), 1))
      return frequency * (kept + (1 - kept) / scaling.factor)
    end,
  },
}

local WHOLE_HEAD = settings.only(1)
local CONFIG = {
  rope_theta = { check.POSITIVE, 10000 },
  rope_scaling = { check.TABLE, {} }, -- up to transformers 4
  rope_parameters = { check.TABLE, {} },
  rope_interleaved = settings.only(false),
  original_max_position_embeddings = { check.SIZE, optional = true },
  partial_rotary_factor = WHOLE_HEAD,
}

--- For a family whose full and sliding layers each have their own rope.
---@class lumat.RopeOfLayers
---@field layer_type string
---@field theta number unless `rope_parameters` has one
---@field ignores_scaling? boolean whether `rope_scaling` is for the other type alone

---@param folder lumat.ModelFolder
---@param config table
---@param layers? lumat.RopeOfLayers
---@return table parameters, string key
local function parameters_of(folder, config, layers)
  local is_scaled = next(config.rope_scaling) and not (layers and layers.ignores_scaling)
  local key = is_scaled and "rope_scaling" or "rope_parameters"
  if not layers then
    return config[key], key
  end
  local origin, name = folder:path("config.json") .. ": rope_parameters", layers.layer_type
  local own = settings.read(origin, config.rope_parameters, { [name] = { check.TABLE, {} } })[name]
  return Block.joined(own, is_scaled and config.rope_scaling or {}), key
end

---@param folder lumat.ModelFolder
---@param head_size integer
---@param layers? lumat.RopeOfLayers
---@return lumat.RopeOptions options either `base` or `frequencies`
---@return number base before any scaling
return function(folder, head_size, layers)
  if head_size % 2 ~= 0 or head_size > LARGEST_HEAD then
    local format = "a head has %s columns, but must have an even number up to %d"
    folder:refuse("config.json", format, head_size, LARGEST_HEAD)
  end
  local config = folder:settings("config.json", CONFIG)
  local parameters, key = parameters_of(folder, config, layers)
  local origin = folder:path("config.json") .. ": " .. key
  local rope = settings.read(origin, parameters, {
    rope_theta = { check.POSITIVE, layers and layers.theta or config.rope_theta },
    rope_type = { settings.key_of(SCALINGS), optional = true },
    type = { settings.key_of(SCALINGS), "default" },
    partial_rotary_factor = WHOLE_HEAD,
  })
  local method = SCALINGS[rope.rope_type or rope.type]
  local is_interleaved = folder.has_interleaved_rows
  local options = { interleaved = is_interleaved, has_interleaved_rows = is_interleaved }
  if not method.scale then
    options.base = rope.rope_theta
    return options, rope.rope_theta
  end
  parameters.original_max_position_embeddings = config.original_max_position_embeddings
    or parameters.original_max_position_embeddings
  local scaling, frequencies = settings.read(origin, parameters, method.known), {}
  local problem = method.problem and method.problem(scaling, head_size / 2)
  if problem then
    folder:refuse("config.json", "%s", problem)
  end
  for pair = 1, head_size / 2 do
    frequencies[pair] = method.scale(rope.rope_theta ^ (-2 * (pair - 1) / head_size), scaling, pair)
  end
  options.frequencies = frequencies
  return options, rope.rope_theta
end
