--- How a folder asks for text to be generated.
local check = require "lumat.check"
local settings = require "lumat.models.loading.settings"

local generation_config = {}

---@class lumat.GenerationConfig
---@field start_id? integer
---@field end_ids integer[]
---@field sampling lumat.SamplingOptions for a call that does not say how to draw
---@field repetition_penalty number
---@field stop? string|string[]
---@field max_tokens? integer
---@field max_length? integer of the prompt and the new tokens together
---@field refusal? string why the model cannot generate

--- The rules for a model that always takes the likeliest token, and stops only at an end token. A
--- family puts its own rules beside them, for the keys that it implements.
---@type lumat.Rules
generation_config.GREEDY = {
  settings.each(settings.only(false), "do_sample token_healing force_bos_token_to_be_generated"),
  settings.each(settings.only(1), "num_beams guidance_scale"),
  settings.each(settings.only(1), "repetition_penalty encoder_repetition_penalty"),
  settings.each(settings.only(0), "min_length min_new_tokens penalty_alpha"),
  settings.each(settings.only(0), "no_repeat_ngram_size encoder_no_repeat_ngram_size"),
  settings.not_implemented [[
    max_new_tokens stop_strings bad_words_ids force_words_ids constraints sequence_bias
    suppress_tokens begin_suppress_tokens forced_bos_token_id forced_eos_token_id
    exponential_decay_length_penalty watermarking_config dola_layers
  ]],
  -- They act only with do_sample, or with several beams.
  settings.harmless [[
    temperature top_k top_p min_p top_h typical_p epsilon_cutoff eta_cutoff
    length_penalty early_stopping num_beam_groups diversity_penalty low_memory
  ]],
  -- How fast PyTorch comes to the text, and what else it returns.
  settings.harmless [[
    use_cache cache_implementation cache_config max_cache_len prefill_chunk_size compile_config
    disable_compile continuous_batching_config max_time use_mtp speculation_type is_assistant
    num_assistant_tokens num_assistant_tokens_schedule assistant_confidence_threshold
    assistant_early_exit assistant_lookbehind target_lookbehind assistant_ensemble_weight
    prompt_lookup_num_tokens max_matching_ngram_size renormalize_logits num_return_sequences
    output_attentions output_hidden_states output_scores output_logits return_dict_in_generate
    pad_token_id transformers_version
  ]],
  settings.harmless "remove_invalid_values", -- logits that are not finite are an error
}

local SPECIAL_TOKENS = {
  bos_token_id = { settings.TOKEN_ID, optional = true },
  eos_token_id = { settings.one_or_more(settings.TOKEN_ID), optional = true },
  settings.harmless "decoder_start_token_id", -- for models with an encoder
}

generation_config.STOPS = settings.one_or_more(check.kind("a text that is not empty", function(stop)
  return type(stop) == "string" and stop:find("^[^\x80-\xBF]") ~= nil
end))

local DECODING = {
  generation_config.GREEDY,
  do_sample = { check.BOOLEAN, false },
  repetition_penalty = { check.POSITIVE, 1 },
  stop_strings = { generation_config.STOPS, optional = true },
  max_new_tokens = { check.COUNT, optional = true },
  max_length = { check.COUNT, optional = true },
}
local SAMPLING = {
  temperature = { check.NOT_NEGATIVE, 1 },
  top_k = { check.COUNT, 50 },
  top_p = { check.FRACTION, 1 },
  typical_p = settings.only(1),
  min_p = { check.FRACTION, 0 },
  settings.each(settings.only(0), "epsilon_cutoff eta_cutoff"),
  settings.not_implemented "top_h",
}

-- Old versions of transformers wrote their own default into every file.
local UNSET_MAX_LENGTH = 20

--- The keys of config.json by which transformers' cache would forget positions.
---@param context integer
---@param has_windows boolean
---@return lumat.Rules
local function cache_rules(context, has_windows)
  local whole_context = settings.choice("null", function(size)
    return check.SIZE.accepts(size) and size >= context
  end)
  return {
    settings.each({ whole_context, optional = true }, "sliding_window attention_chunk_size"),
    settings.not_implemented "kv_sharing_modes",
    { layer_types = { settings.one_or_more(settings.one_of("full_attention")), optional = true } },
    has_windows and settings.harmless "sliding_window layer_types" or nil,
  }
end

--- A setting that is not implemented becomes the `refusal`, since all but generating still works.
---@param folder lumat.ModelFolder
---@param context integer
---@param has_windows boolean whether the family implements the keys for sliding windows
---@return lumat.GenerationConfig
function generation_config.read(folder, context, has_windows)
  local name = folder:has("generation_config.json") and "generation_config.json" or "config.json"
  local own, fallback =
    folder:settings(name, SPECIAL_TOKENS), folder:settings("config.json", SPECIAL_TOKENS)
  local start, end_ids = own.bos_token_id or fallback.bos_token_id or -1, {}
  for k, id in ipairs(settings.as_list(own.eos_token_id or fallback.eos_token_id)) do
    end_ids[k] = id + 1
  end
  local refusal = folder:objection("config.json", cache_rules(context, has_windows))
    or folder:objection(name, DECODING)
    or folder:read(name).do_sample and folder:objection(name, SAMPLING)
    or nil
  local file = refusal and {} or folder:settings(name, DECODING)
  local sampling = file.do_sample and folder:settings(name, SAMPLING) or { temperature = 0 }
  sampling.top_k = sampling.top_k ~= 0 and sampling.top_k or nil
  return {
    start_id = start >= 0 and start + 1 or nil,
    end_ids = end_ids,
    sampling = sampling,
    repetition_penalty = file.repetition_penalty,
    stop = file.stop_strings,
    max_tokens = file.max_new_tokens,
    max_length = file.max_length ~= UNSET_MAX_LENGTH and file.max_length or nil,
    refusal = refusal,
  }
end

return generation_config
