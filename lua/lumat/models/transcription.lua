--- From a recording to its text with Whisper: a window at a time, and always the likeliest token.
local audio = require "lumat.audio"
local check = require "lumat.check"
local keep_reachable = require("lumat.scope").keep_reachable
local lumat = require "lumat"
local placement = require "lumat.placement"
local settings = require "lumat.models.settings"
local sound = require "lumat.audio.sound"

local transcription = {}

local SILENCE = 2 ^ -14 -- the dither of 16-bit samples stays below this

local ID_TABLE = check.kind("a list or an object of tokens' numbers", function(ids)
  return type(ids) == "table" and settings.TOKEN_IDS.accepts(ids)
end)
local TOKENS = {
  decoder_start_token_id = { check.COUNT },
  eos_token_id = { settings.TOKEN_IDS },
  no_timestamps_token_id = { check.COUNT },
  suppress_tokens = { ID_TABLE, {} },
  begin_suppress_tokens = { ID_TABLE, {} },
  lang_to_id = { ID_TABLE, {} },
  task_to_id = { ID_TABLE, {} },
}

--- The ids that steer the decoder. A model that knows only English has no languages and no tasks.
---@param folder lumat.ModelFolder
---@param count integer of the model's tokens
---@return table
function transcription.read_tokens(folder, count)
  local file = folder:settings("generation_config.json", TOKENS)
  local function ids_of(key)
    local ids = {}
    for name, id in pairs(type(file[key]) == "table" and file[key] or { file[key] }) do
      if id >= count then
        folder:refuse("generation_config.json", "%s has %s, but vocab_size is %d", key, id, count)
      end
      ids[tostring(name):match("^<|(.*)|>$") or name] = id + 1
    end
    return ids
  end
  return {
    start = ids_of("decoder_start_token_id")[1],
    stop = ids_of("eos_token_id")[1],
    no_timestamps = ids_of("no_timestamps_token_id")[1], -- the timestamps follow it
    never = ids_of("suppress_tokens"),
    never_first = ids_of("begin_suppress_tokens"),
    languages = ids_of("lang_to_id"),
    tasks = ids_of("task_to_id"),
  }
end

---@param model nn.Class
---@param memory table
---@return string code
---@return number probability
local function likeliest_language(model, memory)
  local codes, ids = check.sorted_keys(model.tokens.languages), {}
  for k, code in ipairs(codes) do
    ids[k] = model.tokens.languages[code]
  end
  if #ids == 0 then
    return "en", 1
  end
  local probabilities = model({ model.tokens.start }, { memory = memory }):take_cols(ids):softmax()
  local code = codes[probabilities:rowargmax():item()] --[[@as string]]
  return code, probabilities:max()
end

--- A row to add to the logits, which rules out these ids. It ends before the timestamps.
---@param tokens table
---@param like lumat.Matrix
---@param ... integer[]
---@return lumat.Matrix
local function mask_of(tokens, like, ...)
  local mask = lumat.zeros(1, tokens.no_timestamps, { device = "cpu" })
  for _, ids in ipairs { ... } do
    for _, id in pairs(ids) do
      if id <= tokens.no_timestamps then
        mask:set(1, id, -math.huge)
      end
    end
  end
  return mask:to(placement(like))
end

--- Starts on one window, and sets opts.language if it is not known yet.
---@param model nn.Class
---@param samples lumat.Matrix
---@param opts lumat.TranscribeOptions
---@return fun(): string, boolean next_piece which may be empty, and whether it is the last
local function start_window(model, samples, opts)
  local tokens, memory = model.tokens, lumat.scope(model.encode, model, samples)
  opts.language = opts.language or lumat.scope(likeliest_language, model, memory)
  local ids = { tokens.start }
  ids[#ids + 1] = tokens.languages[opts.language]
  ids[#ids + 1] = tokens.tasks[opts.task]
  ids[#ids + 1] = tokens.no_timestamps

  local inputs = { memory = memory, cache = model:cache() }
  local mask = mask_of(tokens, memory[1].keys, tokens.never, tokens.never_first)
  local later_mask = mask_of(tokens, memory[1].keys, tokens.never)
  keep_reachable(memory, mask, later_mask) -- the caller may take each piece in a scope of its own
  local function likeliest()
    return (model(ids, inputs):row(#ids):cols(1, mask:ncol()) + mask):rowargmax():item()
  end
  local text_of = model.tokenizer:stream()
  return function()
    local has_room = inputs.cache:length() + #ids < model.context
    local id = has_room and lumat.scope(likeliest) or tokens.stop
    ids, mask = { id }, later_mask
    return id ~= tokens.stop and text_of(id) or text_of(), id == tokens.stop
  end
end

--- Whether the samples are more than digital silence, in which the model would make up words.
---@param call string
---@param samples lumat.Matrix
---@return boolean
local function has_sound(call, samples)
  local peak = math.max(samples:max(), -samples:min())
  if peak ~= peak or peak == math.huge then
    check.fail(call, "the samples must be finite, but one is %s", peak)
  end
  return peak > SILENCE
end

---@param choices table<string, integer>
---@param only string the choice of a model that has none
---@return lumat.Kind
local function choice_among(choices, only)
  local kind = settings.key_of(next(choices) and choices or { [only] = true })
  return check.kind("one of " .. kind.words, kind.accepts)
end

---@param call string
---@param source audio.Source
---@return audio.Source
local function checked_source(call, source)
  if type(source) ~= "function" then
    sound.check_samples(call, source)
    return source
  end
  return function()
    local piece, rate = source()
    sound.at_16_khz(call, rate)
    return piece
  end
end

---@param model nn.Class
---@param call string
---@param source audio.Source
---@return fun(): string?, string? next_piece_and_language
function transcription.stream(model, call, source, ...)
  source = checked_source(call, source)
  local opts = check.options(call, {
    language = { choice_among(model.tokens.languages, "en") },
    task = { choice_among(model.tokens.tasks, "transcribe"), "transcribe" },
  }, sound.at_16_khz(call, ...))
  local next_window, next_piece = audio.split(source, model.window), nil
  return function()
    while true do
      while not next_piece do
        collectgarbage() -- so that a long recording takes no more memory than a short one
        local samples = next_window()
        if not samples then
          return nil
        elseif has_sound(call, samples) then
          next_piece = start_window(model, samples, opts)
        end
      end
      local piece, is_last = next_piece()
      next_piece = not is_last and next_piece or nil
      if piece ~= "" then
        return piece, opts.language
      end
    end
  end
end

---@param model nn.Class
---@param call string
---@return string text
---@return string? language unless there is no text
function transcription.transcribe(model, call, ...)
  local pieces, language = {}, nil
  for piece, code in transcription.stream(model, call, ...) do
    pieces[#pieces + 1], language = piece, code
  end
  return table.concat(pieces), language
end

---@param model nn.Class
---@param call string
---@param samples lumat.Matrix of which the first window counts
---@return string code
---@return number probability
function transcription.detect_language(model, call, samples, ...)
  sound.check_samples(call, samples)
  check.no_more(call, sound.at_16_khz(call, ...))
  return lumat.scope(function()
    local first = samples:cols(1, math.min(samples:ncol(), model.window))
    return likeliest_language(model, model:encode(first))
  end)
end

return transcription
