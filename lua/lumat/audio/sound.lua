--- Reading and resampling sound. Both run on the CPU, a piece at a time.
local check = require "lumat.check"
local internal = require("lumat.native").internal
local lumat = require "lumat"
local placement = require "lumat.placement"

local sound = {}

local PIECE_SAMPLES = 65536

local QUALITY = check.kind('"best", "medium" or "fastest"', function(name)
  return name == "best" or name == "medium" or name == "fastest"
end)
local REAL_DTYPE = check.kind('"float" or "double"', function(dtype)
  return dtype == "float" or dtype == "double"
end)

local RESAMPLE_OPTIONS = { quality = { QUALITY, "best" } }
local LOAD_OPTIONS = {
  rate = { check.POSITIVE },
  quality = RESAMPLE_OPTIONS.quality,
  channel = { check.SIZE },
  dtype = { REAL_DTYPE, "float" },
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

--- Checks the rate that audio.load and audio.each give after the samples, if it is there.
---@param call string
---@return any ... the other arguments
function sound.at_16_khz(call, ...)
  local rate = ...
  if type(rate) ~= "number" then
    return ...
  elseif rate ~= 16000 then
    local format = "the rate must be 16000 Hz, got %s; read the file with { rate = 16000 }"
    check.fail(call, format, rate)
  end
  return select(2, ...)
end

--- Calls a native function. Its error names the script's call instead.
---@param call string
---@param native function
---@return any, any
local function on_behalf_of(call, native, ...)
  local succeeded, first, second = pcall(native, ...)
  if not succeeded then
    check.fail(call, "%s", (first:gsub("^lumat%.[%w_]+: ", "")))
  end
  return first, second
end

---@param call string
---@param path string
---@param opts audio.LoadOptions
---@return fun(): lumat.Matrix? next_piece
---@return number rate
local function open(call, path, opts)
  check.argument(call, "path", path, check.STRING)
  local read, rate = on_behalf_of(call, internal.open_sound, path, opts.channel)
  local resample = (opts.rate or rate) ~= rate
    and on_behalf_of(call, internal.resampler, rate, opts.rate, opts.quality)
  local wanted =
    placement(on_behalf_of(call, lumat.empty, 1, 0, { device = opts.device }), opts.dtype)
  local has_ended = false

  local function next_piece()
    local piece = on_behalf_of(call, read, PIECE_SAMPLES)
    has_ended = piece:ncol() < PIECE_SAMPLES
    return (resample and resample(piece, has_ended) or piece):to(wanted)
  end
  return function()
    return not has_ended and lumat.scope(next_piece) or nil
  end,
    opts.rate or rate
end

--- Iterates over a sound file in pieces, so that a long one is never whole in memory.
---@param path string
---@param opts? audio.LoadOptions
---@return fun(): lumat.Matrix?, number? next_piece_and_rate
function sound.each(path, opts, ...)
  local next_piece, rate =
    open("audio.each", path, check.options("audio.each", LOAD_OPTIONS, opts, ...))
  return function()
    for piece in next_piece do
      if piece:ncol() > 0 then
        return piece, rate
      end
    end
  end
end

--- A sound file as one row on a scale of -1 to 1, with the channels averaged.
---@param path string
---@param opts? audio.LoadOptions
---@return lumat.Matrix samples
---@return number rate
function sound.load(path, opts, ...)
  local next_piece, rate =
    open("audio.load", path, check.options("audio.load", LOAD_OPTIONS, opts, ...))
  return lumat.scope(function()
    local pieces = {}
    for piece in next_piece do
      pieces[#pieces + 1] = piece
    end
    return lumat.concat_cols(pieces), rate
  end)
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
  if from == to then
    return samples:clone()
  end
  local resample = on_behalf_of(call, internal.resampler, from, to, quality)
  return on_behalf_of(call, resample, samples, true):to(placement(samples))
end

return sound
