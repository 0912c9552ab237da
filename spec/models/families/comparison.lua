-- Compares a model in float with transformers, for random_spec.lua and published.lua.
--
-- A `case` has the `class` of transformers, the `folder`, and the inputs: `sequences` of ids, for
-- T5 also a `source`, or else the paths of `images`.
local assert = require "luassert"
local generate = require "lumat.generate"
local joined = require("lumat.models.blocks").joined
local lumat = require "lumat"
local python = require "spec.support.python"
local tiny = require "spec.support.tiny_models"

local TOLERANCE, GREEDY_TOKENS = 1e-4, 32

local Comparison = {}
Comparison.__index = Comparison

-- Call it within a `describe`.
function Comparison.new()
  local server = python.server("spec/models/families/reference.py")
  return setmetatable({ server = server, new_path = tiny.scratch() }, Comparison)
end

function Comparison:ask(task, case, more)
  return self.server(joined(case, { task = task }, more or {}))
end

-- What transformers' class gives first.
function Comparison.outputs(model, case)
  if case.images then
    return model.labels and model:classify(case.images) or (model(model:prepare(case.images)))
  end
  local ids, lengths = {}, {}
  for k, sequence in ipairs(case.sequences) do
    lengths[k] = #sequence
    table.move(sequence, 1, #sequence, #ids + 1, ids)
  end
  local rows = model(ids, { lengths = lengths, memory = case.source and model:encode(case.source) })
  return model.labels and model:logits(rows, lengths) or rows
end

-- Returns the largest difference, relative to the largest output if that is beyond 1.
function Comparison.assert_close(expected, actual)
  assert.same({ expected:shape() }, { actual:shape() })
  local difference = (actual - expected):abs():max() / math.max(expected:abs():max(), 1)
  assert(difference <= TOLERANCE, ("the outputs differ by %g"):format(difference))
  return difference
end

-- Returns that difference, and the tensors that transformers missed or did not use.
function Comparison:assert_outputs(model, case)
  local path = self.new_path() .. ".safetensors"
  local misfits = self:ask("run", case, { into = path })
  local expected = lumat.load(path, { device = "cpu" }).rows
  return Comparison.assert_close(expected, Comparison.outputs(model, case)), misfits
end

function Comparison:assert_prepared(model, images)
  local path = self.new_path() .. ".safetensors"
  self:ask("prepare", { folder = model.folder, images = images, into = path })
  local difference = lumat.load(path, { device = "cpu" }).rows - model:prepare(images)
  assert(difference:abs():max() < 1e-5, ("the pixels differ by %g"):format(difference:abs():max()))
end

-- Each gradient must agree within `each` of its norm, or of a hundredth of the norm of all. Returns
-- the difference of them all, and the largest of a single one.
function Comparison:assert_gradients(model, case, each)
  local folder, prefix = self.new_path(), "^" .. (model:family().prefix or "") .. "%."
  self:ask("differentiate", case, { into = folder })
  local expected, squared_norm, squared_error, worst = {}, 0, 0, 0
  for name, gradient in pairs(lumat.load(folder .. "/model.safetensors", { device = "cpu" })) do
    expected[name:gsub(prefix, "")], squared_norm = gradient, squared_norm + gradient:norm() ^ 2
  end
  os.remove(folder .. "/model.safetensors")
  local _, grads = lumat.grad(function()
    -- A loss that is not linear would magnify the rounding errors of large logits.
    local rows = Comparison.outputs(model, case)
    local counts = lumat.arange(1, rows:nrow() * rows:ncol(), { dtype = "double", device = "cpu" })
    return lumat
      .mul_elem(rows, counts:cos():to({ dtype = "float" }):reshape(rows:shape()))
      :allmean()
  end, model:parameters())
  for name, gradient in pairs(grads) do
    local bare = name:gsub(prefix, "")
    local wanted = expected[bare] or gradient * 0 -- a part that transformers' class lacks
    wanted = (name:find("^transformer%.h.*%.c_.*weight") and wanted:trans() or wanted) -- GPT-2's
    local error = (gradient - wanted):norm()
    local share = error / math.max(wanted:norm(), 0.01 * math.sqrt(squared_norm))
    assert(share <= (each or TOLERANCE), ("the gradient of %s is off by %g"):format(name, share))
    expected[bare], squared_error, worst = nil, squared_error + error ^ 2, math.max(worst, share)
  end
  for name, gradient in pairs(expected) do
    assert(gradient:norm() == 0, name .. " has no gradient")
  end
  local relative = math.sqrt(squared_error / squared_norm)
  assert(relative <= TOLERANCE, ("the gradients are off by %g"):format(relative))
  return relative, worst
end

-- Through the cache. Returns the ids.
function Comparison:assert_greedy_tokens(model, case)
  local prompt = case.source or case.sequences[1]
  local ids = case.source and { model.generation_config.start_id } or { unpack(prompt) }
  local memory, found = case.source and model:encode(case.source), {}
  local sequence =
    generate.Sequence { model = model, ids = ids, cache = model:cache(), memory = memory }
  for k = 1, GREEDY_TOKENS do
    found[k] = sequence:next_id()
  end
  assert.same(self:ask("generate", case, { ids = prompt, count = GREEDY_TOKENS }), found)
  return found
end

-- Each window must have several segments, since transformers gives a single one the window's times.
function Comparison:assert_segments(model, samples)
  local case = { class = "WhisperForConditionalGeneration", folder = model.folder }
  case.samples, case.window = self.new_path() .. ".safetensors", model.window
  lumat.save(case.samples, { samples = samples })
  local format, expected, found = "%.3f to %.3f: %s", {}, {}
  for _, segment in ipairs(self:ask("transcribe", case)) do
    local text = model.tokenizer:decode(segment[3])
    expected[#expected + 1] = text ~= "" and format:format(segment[1], segment[2], text) or nil
  end
  local _, _, segments = model:transcribe(samples, { language = "en", timestamps = true })
  for k, segment in ipairs(segments) do
    found[k] = format:format(segment.start, segment.stop, segment.text)
  end
  assert.is_true(#expected > 1)
  assert.same(expected, found)
end

return Comparison
