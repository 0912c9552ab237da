--- Reading and resampling sound. Both run on the CPU, a piece at a time.
local check = require "lumat.check"
local dtypes = require "lumat.dtypes"
local internal = require("lumat.native").internal
local lumat = require "lumat"
local placement = require "lumat.placement"

local sound = {}

--- Of samples that tell none, in hertz.
sound.USUAL_RATE = 16000

local PIECE_SAMPLES = 65536
local LOUDEST = 32 -- float recordings may pass 1, but not by 30 dB

local QUALITY = check.one_of { "best", "medium", "fastest" }

local RESAMPLE_OPTIONS = { quality = { QUALITY, "best" } }
local LOAD_OPTIONS = {
  rate = { check.POSITIVE },
  quality = RESAMPLE_OPTIONS.quality,
  channel = { check.SIZE },
  dtype = { check.REAL_DTYPE, "float" },
  device = { check.STRING },
}

sound.SAMPLES = check.kind("one row of floats or doubles", function(value)
  return check.REAL_MATRIX.accepts(value) and value:nrow() == 1
end)

--- Names the cause where the samples are a path, or of another dtype.
---@param call string
---@param samples any
function sound.check_samples(call, samples)
  if type(samples) == "string" then
    check.fail(call, "samples must be one row, got %q; audio.load reads a file", samples)
  elseif check.is_live_matrix(samples) and not check.REAL_MATRIX.accepts(samples) then
    check.fail(call, "samples must be floats or doubles, got %s", check.layout(samples))
  end
  check.argument(call, "samples", samples, sound.SAMPLES)
end

--- For a model that would make up words from any other samples.
---@param call string
---@param samples lumat.Matrix
function sound.check_scale(call, samples)
  local peak = samples:ncol() == 0 and 0
    or lumat.scope(function()
      return samples:detach():abs():max()
    end)
  if peak ~= peak or peak == math.huge then
    check.fail(call, "the samples must be finite, but one is %s", peak)
  elseif peak > LOUDEST then
    local format = "the samples must be on a scale of -1 to 1, but they reach %g; "
      .. "divide 16-bit integers by 32768"
    check.fail(call, format, peak)
  end
end

--- The rate that samples remember, if they come from this library or are a view of such.
---@param samples lumat.Matrix
---@return number?
function sound.remembered_rate(samples)
  local detached = samples:detach() -- since lumat.grad would ask for the gradient of the rate
  local rate = internal.rate_of(detached)
  detached:free()
  return rate
end

--- The rate that the samples remember or the caller gives. If there are both, they must agree.
---@param call string
---@param samples lumat.Matrix
---@param given? number
---@return number
function sound.rate_of(call, samples, given)
  local own = sound.remembered_rate(samples)
  if own and given and own ~= given then
    local format = "the samples are at %s Hz, not %s; to change that, read the file with "
      .. "{ rate = %s } or call audio.resample"
    check.fail(call, format, own, given, given)
  end
  return check.argument(call, "the rate", own or given or sound.USUAL_RATE, check.POSITIVE)
end

--- Takes off the rate that audio.load gives after the samples, if it is there.
---@return number? rate
---@return any ... the other arguments
function sound.take_rate(...)
  if type((...)) == "number" then
    return ...
  end
  return nil, ...
end

--- Checks samples that must be at 16 kHz, and which their rate may follow.
---@param call string
---@param samples any
---@return any ... the other arguments
function sound.check_16_khz(call, samples, ...)
  sound.check_samples(call, samples)
  local rate = sound.rate_of(call, samples, (sound.take_rate(...)))
  if rate ~= sound.USUAL_RATE then
    local format = "the rate must be 16000 Hz, got %s; read the file with { rate = 16000 }"
    check.fail(call, format, rate)
  end
  return select(2, sound.take_rate(...))
end

--- Calls a native function. Its error names the script's call instead.
---@param call string
---@param native function
---@return any ...
local function on_behalf_of(call, native, ...)
  local results = { pcall(native, ...) }
  if not results[1] then
    check.fail_on_behalf(call, results[2])
  end
  return unpack(results, 2)
end

---@class audio.OpenFile
---@field next_piece fun(): lumat.Matrix? which may be empty
---@field rate number
---@field length number in samples, as far as the headers tell
---@field file_size integer

---@param call string
---@param path string
---@param opts audio.LoadOptions
---@return audio.OpenFile
local function open(call, path, opts)
  check.argument(call, "path", path, check.STRING)
  local read, rates, seconds, file_size =
    on_behalf_of(call, internal.open_sound, path, opts.channel)
  local rate = opts.rate or rates[1]
  for _, stored in ipairs(opts.rate and {} or rates) do
    if stored ~= rate then
      local format = "%s: its parts are at %d and %d Hz; give opts.rate, the one for all of them"
      check.fail(call, format, path, rate, stored)
    end
  end
  local wanted =
    placement(on_behalf_of(call, lumat.empty, 1, 0, { device = opts.device }), opts.dtype)

  local resample -- for the parts of one rate, whose last piece is short
  local function next_piece()
    local piece, stored = on_behalf_of(call, read, PIECE_SAMPLES)
    if not piece then
      return nil
    end
    local is_last = piece:ncol() < PIECE_SAMPLES
    if stored ~= rate then
      resample = resample or on_behalf_of(call, internal.resampler, stored, rate, opts.quality)
      piece = resample(piece, is_last)
      resample = not is_last and resample or nil
    end
    -- A short piece is a view, which would hold the memory of a whole one.
    return internal.with_rate((is_last and piece:clone() or piece):to(wanted), rate)
  end
  return {
    next_piece = function()
      return lumat.scope(next_piece)
    end,
    rate = rate,
    length = seconds * rate,
    file_size = file_size,
  }
end

--- The iterators of audio.each. They hold no matrix between their calls, so a scope harms none.
---@type table<function, true>
sound.file_iterators = setmetatable({}, { __mode = "k" })

--- audio.each, for the call of that name.
---@param call string
---@param path string
---@return fun(): lumat.Matrix?, number? next_piece_and_rate
function sound.pieces_of(call, path, ...)
  local file = open(call, path, check.options(call, LOAD_OPTIONS, ...))
  local function next_piece()
    for piece in file.next_piece do
      if piece:ncol() > 0 then
        return piece, file.rate
      end
    end
  end
  sound.file_iterators[next_piece] = true
  return next_piece
end

--- Iterates over a sound file in pieces, so that a long one is never whole in memory.
---@param path string
---@param opts? audio.LoadOptions
---@return fun(): lumat.Matrix?, number? next_piece_and_rate
function sound.each(path, opts, ...)
  return sound.pieces_of("audio.each", path, opts, ...)
end

--- A sound file as one row on a scale of -1 to 1, with the channels averaged.
---@param path string
---@param opts? audio.LoadOptions
---@return lumat.Matrix samples
---@return number rate
function sound.load(path, opts, ...)
  local call = "audio.load"
  local chosen = check.options(call, LOAD_OPTIONS, opts, ...)
  local file = open(call, path, chosen)
  local function check_length(length)
    local bytes = length * dtypes.traits[chosen.dtype].bytes
    on_behalf_of(call, internal.check_decoded_size, path, file.file_size, bytes)
  end
  check_length(file.length)
  return lumat.scope(function()
    local pieces, length = {}, 0
    for piece in file.next_piece do
      pieces[#pieces + 1], length = piece, length + piece:ncol()
      check_length(length)
    end
    return internal.with_rate(lumat.concat_cols(pieces), file.rate), file.rate
  end)
end

--- A function that resamples one piece after another, and is told which is the last.
---@param call string
---@param from number
---@param to number
---@param quality? audio.Quality
---@return fun(piece: lumat.Matrix, is_last: boolean): lumat.Matrix
function sound.resampler(call, from, to, quality)
  local resample = on_behalf_of(call, internal.resampler, from, to, quality or "best")
  return function(piece, is_last)
    return on_behalf_of(call, resample, piece, is_last)
  end
end

--- Samples that remember the rate `to`. If that is `from`, they are no copy.
---@param call string
---@param samples lumat.Matrix
---@param from number
---@param to number
---@param quality? audio.Quality
---@return lumat.Matrix
local function resampled(call, samples, from, to, quality)
  local result = samples
  if from ~= to then
    result = sound.resampler(call, from, to, quality)(samples, true):to(placement(samples))
  end
  return on_behalf_of(call, internal.with_rate, result, to)
end

--- The same sound at another rate. It has no gradient.
---@param samples lumat.Matrix
---@param from number samples a second
---@param to number
---@param opts? { quality: audio.Quality? }
---@return lumat.Matrix
function sound.resample(samples, from, to, opts, ...)
  local call = "audio.resample"
  sound.check_samples(call, samples)
  check.argument(call, "from", from, check.POSITIVE)
  check.argument(call, "to", to, check.POSITIVE)
  local quality = check.options(call, RESAMPLE_OPTIONS, opts, ...).quality
  return lumat.scope(function()
    return resampled(call, from == to and samples:clone() or samples, from, to, quality)
  end)
end

return sound
