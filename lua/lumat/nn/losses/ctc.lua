--- Connectionist temporal classification: the loss, and greedy decoding.
local check = require "lumat.check"
local lumat = require "lumat"
local placement = require "lumat.placement"
local sequences = require "lumat.nn.sequences"

local internal = require("lumat.native").internal

local ctc = {}

local REDUCTION = check.one_of { "mean", "sum", "none" }

local DECODE_OPTIONS = { lengths = { sequences.LIST }, blank = { check.SIZE, 1 } }
local LOSS_OPTIONS = {
  lengths = DECODE_OPTIONS.lengths,
  blank = DECODE_OPTIONS.blank,
  reduction = { REDUCTION, "mean" },
  zero_infinity = { check.BOOLEAN, false },
}

--- The options, with `lengths` filled in.
---@param call string
---@param known lumat.OptionList
---@param log_probs lumat.Matrix
---@return table
local function checked_options(call, known, log_probs, ...)
  check.argument(call, "log_probs", log_probs, check.REAL_MATRIX)
  if type((...)) == "table" and (...)[1] then
    check.fail(call, "the options are a list; give the lengths as { lengths = { ... } }")
  end
  local opts = check.options(call, known, ...)
  if opts.blank > log_probs:ncol() then
    local format = "blank is class %.14g, but the %s log_probs have %d classes"
    check.fail(call, format, opts.blank, check.shape(log_probs), log_probs:ncol())
  end
  opts.lengths = sequences.lengths(call, opts.lengths, log_probs)
  return opts
end

--- The labels of all targets in one list, and how many each has.
---@param targets integer[][]
---@param classes integer
---@param blank integer
---@return integer[] labels
---@return integer[] counts
local function flattened(targets, classes, blank)
  local labels, counts = {}, {}
  for k, target in ipairs(targets) do
    if not sequences.LIST.accepts(target) then
      local format = "targets must be a list of lists of classes, but entry %d is %s"
      check.fail("nn.ctc_loss", format, k, check.describe(target))
    end
    for position, label in ipairs(target) do
      if not check.SIZE.accepts(label) or label > classes or label == blank then
        local format =
          "targets[%d][%d] must be a class from 1 to %d other than the blank, %d, got %s"
        check.fail("nn.ctc_loss", format, k, position, classes, blank, check.describe(label))
      end
      labels[#labels + 1] = label
    end
    counts[k] = #target
  end
  return labels, counts
end

--- -log of the probability of all ways to spell each target with its sequence's frames.
---@param log_probs lumat.Matrix a row for each frame, and a column for each class
---@param targets integer[][]
---@param ... nn.CtcOptions?
---@return lumat.Matrix
function ctc.loss(log_probs, targets, ...)
  local opts = checked_options("nn.ctc_loss", LOSS_OPTIONS, log_probs, ...)
  check.argument("nn.ctc_loss", "targets", targets, sequences.LIST)
  local labels, counts = flattened(targets, log_probs:ncol(), opts.blank)
  if #targets ~= #opts.lengths then
    local format = "the number of targets is %d, but that of the sequences in lengths is %d"
    check.fail("nn.ctc_loss", format, #targets, #opts.lengths)
  end
  local losses =
    check.relay(pcall(internal.ctc_loss, log_probs, opts.lengths, labels, counts, opts.blank))
  if opts.zero_infinity then
    losses = lumat.where(lumat.eq(losses, math.huge), 0, losses)
  end
  if opts.reduction == "none" then
    return losses
  elseif opts.reduction == "sum" or #targets == 0 then
    return losses:allsum()
  end
  local divisors = lumat.matrix(counts, placement(losses)):reshape(#counts, 1)
  return (losses / lumat.maximum(divisors, 1)):allmean()
end

--- Takes each frame's likeliest class, merges repeats, and drops the blanks.
---@param log_probs lumat.Matrix
---@param ... nn.CtcDecodeOptions?
---@return integer[][] labels for each sequence
---@return integer[][] frames of that sequence, at which each label begins
function ctc.decode(log_probs, ...)
  local opts = checked_options("nn.ctc_decode", DECODE_OPTIONS, log_probs, ...)
  local best = log_probs:rowargmax():reshape(1, log_probs:nrow()):totable()[1]
  local labels, frames, row = {}, {}, 0
  for k, length in ipairs(opts.lengths) do
    labels[k], frames[k] = {}, {}
    for frame = 1, length do
      local class = best[row + frame]
      if class ~= opts.blank and (frame == 1 or class ~= best[row + frame - 1]) then
        table.insert(labels[k], class)
        table.insert(frames[k], frame)
      end
    end
    row = row + length
  end
  return labels, frames
end

return ctc
