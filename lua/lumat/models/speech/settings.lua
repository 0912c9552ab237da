--- What a Whisper's folder says of its features and its decoding.
local LANGUAGE_CODES = require "lumat.models.speech.languages"
local check = require "lumat.check"
local generation_config = require "lumat.generate.config"
local settings = require "lumat.models.loading.settings"

local whisper_settings = {}

local GENERATION_FILE = "generation_config.json"
local UNSET_MAX_LENGTH = 20 -- which old versions of transformers wrote into every file

local FEATURES = {
  feature_extractor_type = settings.only("WhisperFeatureExtractor"),
  sampling_rate = settings.only(16000),
  hop_length = settings.only(160),
  n_fft = settings.only(400),
  padding_side = settings.only("right"),
  settings.each(settings.only(0), "padding_value dither"),
  -- They follow from the above and config.json, or else transformers fails or computes them anew.
  settings.harmless "feature_size chunk_length n_samples nb_max_frames mel_filters",
  settings.harmless "return_attention_mask processor_class",
}

local ID_TABLE = check.kind("a list or an object of tokens' numbers", function(ids)
  return type(ids) == "table" and settings.TOKEN_IDS.accepts(ids)
end)
local TOKENS = {
  settings.each({ check.COUNT }, "decoder_start_token_id no_timestamps_token_id"),
  eos_token_id = { settings.TOKEN_IDS },
  settings.each({ ID_TABLE, {} }, "suppress_tokens begin_suppress_tokens lang_to_id task_to_id"),
}

local FORCED_ID = check.kind("a position and a token's number", function(pair)
  return type(pair) == "table"
    and check.SIZE.accepts(pair[1])
    and (not pair[2] or check.COUNT.accepts(pair[2]))
end)
local FORCED_IDS = check.kind("a list of positions with tokens' numbers", function(list)
  return type(list) == "table" and settings.one_or_more(FORCED_ID).accepts(list)
end)
local FORCED = { forced_decoder_ids = { FORCED_IDS, optional = true } }
local DECODING = {
  generation_config.GREEDY,
  TOKENS,
  FORCED,
  settings.each({ check.STRING, optional = true }, "language task"),
  settings.each({ check.COUNT, optional = true }, "max_length max_new_tokens"),
  return_timestamps = { check.BOOLEAN, false },
  max_initial_timestamp_index = { check.COUNT, optional = true },
  _detect_timestamp_from_logprob = settings.only(true),
  settings.each(settings.only(false), "condition_on_prev_tokens force_unique_generate_call"),
  settings.not_implemented "no_speech_threshold",
  -- transformers draws tokens, and tries a window again, only if its call gives temperatures.
  settings.harmless "do_sample logprob_threshold compression_ratio_threshold",
  -- For the times of single tokens, for prompts, and for the checks of a call.
  settings.harmless [[
    alignment_heads num_frames return_token_timestamps prev_sot_token_id prompt_condition_type
    is_multilingual bos_token_id
  ]],
}

--- Fails if the folder asks for features other than audio.log_mel's.
---@param folder lumat.ModelFolder
function whisper_settings.check_features(folder)
  local name = "processor_config.json"
  local processor = folder:settings(name, {
    feature_extractor = { check.TABLE, optional = true, alias = "audio_processor" },
  }, { optional = true })
  if processor.feature_extractor then
    settings.read(folder:path(name), processor.feature_extractor, FEATURES)
  else
    folder:settings("preprocessor_config.json", FEATURES, { optional = true })
  end
end

--- The ids that steer the decoder. A model that knows only English has no languages and no tasks.
---@class lumat.WhisperTokens
---@field start integer
---@field end_ids integer[]
---@field no_timestamps integer the timestamps follow it
---@field no_speech? integer
---@field suppressed integer[]
---@field suppressed_first integer[]
---@field languages table<string, integer>
---@field tasks table<string, integer>

---@param folder lumat.ModelFolder
---@param count integer of the model's tokens
---@return lumat.WhisperTokens
function whisper_settings.tokens(folder, count)
  local file, tokenizer = folder:settings(GENERATION_FILE, TOKENS), folder.tokenizer
  local function ids_of(key)
    local ids = {}
    for name, id in pairs(settings.as_list(file[key])) do
      if id >= count then
        folder:refuse(GENERATION_FILE, "%s has %s, but vocab_size is %d", key, id, count)
      end
      ids[tostring(name):match("^<|(.*)|>$") or name] = id + 1
    end
    return ids
  end
  return {
    start = ids_of("decoder_start_token_id")[1],
    end_ids = ids_of("eos_token_id"),
    no_timestamps = ids_of("no_timestamps_token_id")[1],
    no_speech = tokenizer and (tokenizer:id("<|nospeech|>") or tokenizer:id("<|nocaptions|>")),
    suppressed = ids_of("suppress_tokens"),
    suppressed_first = ids_of("begin_suppress_tokens"),
    languages = ids_of("lang_to_id"),
    tasks = ids_of("task_to_id"),
  }
end

--- The names that a model takes for its language or its task.
---@param ids table<string, integer>
---@param only string the choice of a model that has none
---@return lumat.Kind
local function choice_among(ids, only)
  local kind = settings.key_of(next(ids) and ids or { [only] = true })
  return check.kind("one of " .. kind.words, kind.accepts)
end

---@param ids table<string, integer>
---@param id integer
---@return string?
local function name_of(ids, id)
  for name, other in pairs(ids) do
    if other == id then
      return name
    end
  end
end

--- Older folders give the language and the task as the first tokens of the decoder.
---@param folder lumat.ModelFolder
---@param tokens lumat.WhisperTokens
---@return { language: string?, task: string? } chosen, string? refusal
local function forced_choices(folder, tokens)
  local name = folder:settings(GENERATION_FILE, FORCED).forced_decoder_ids and GENERATION_FILE
    or "config.json"
  local chosen = {}
  for _, pair in ipairs(folder:settings(name, FORCED).forced_decoder_ids or {}) do
    local position, id = pair[1], pair[2] and pair[2] + 1
    local language = position == 1 and name_of(tokens.languages, id) or nil
    local task = position == 2 and name_of(tokens.tasks, id) or nil
    if id and not (language or task or id == tokens.no_timestamps) then
      local format = "%s: forced_decoder_ids is implemented only for a language and a task, "
        .. "but has %d at position %s"
      return {}, format:format(folder:path(name), id - 1, position)
    end
    chosen = { language = language or chosen.language, task = task or chosen.task }
  end
  return chosen
end

---@class lumat.WhisperDecoding
---@field options lumat.OptionList of a call, with the folder's defaults
---@field max_tokens? integer new ones, in a window
---@field latest_start? integer the most steps of time before a window's first segment
---@field refusal? string why the model cannot transcribe, though all else works

---@param folder lumat.ModelFolder
---@param tokens lumat.WhisperTokens
---@return lumat.WhisperDecoding
function whisper_settings.decoding(folder, tokens)
  local refusal = folder:objection(GENERATION_FILE, DECODING)
  local file = refusal and {} or folder:settings(GENERATION_FILE, DECODING)
  local language = file.language and file.language:lower():gsub("^<|(.*)|>$", "%1")
  local chosen = { language = LANGUAGE_CODES[language] or language, task = file.task }
  if not (refusal or next(chosen)) then
    chosen, refusal = forced_choices(folder, tokens)
  end
  local options = {
    language = { choice_among(tokens.languages, "en"), chosen.language, optional = true },
    task = { choice_among(tokens.tasks, "transcribe"), chosen.task or "transcribe" },
    timestamps = { check.BOOLEAN, file.return_timestamps or false },
    cut = { check.one_of { "timestamps", "pauses" }, "timestamps" },
  }
  local _, problem = settings.choose(chosen, options)
  local max_length = file.max_length ~= UNSET_MAX_LENGTH and file.max_length
  return {
    options = options,
    -- For Whisper, transformers does not count the first tokens towards max_length either.
    max_tokens = file.max_new_tokens or max_length or nil,
    latest_start = file.max_initial_timestamp_index,
    refusal = refusal or problem and ("%s: %s"):format(folder:path(GENERATION_FILE), problem),
  }
end

return whisper_settings
