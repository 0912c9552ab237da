--- Tuning an encoder: to classify texts, or to embed queries near their answers.
local check = require "lumat.check"
local lumat = require "lumat"
local placement = require "lumat.placement"
local prompts = require "lumat.models.sentence.prompts"
local sum_of_parts = require "lumat.grad.sum_of_parts"

-- As in sentence-transformers. Cosines alone would be logits too close to each other.
local COSINE_SCALE = 20

--- How many tokens `classify` or `embed` will make of the text. It fails where they would.
---@param call string
---@param model nn.Class
---@param field string
---@param text string|string[]
---@param truncate boolean
---@return integer
local function token_count(call, model, field, text, truncate)
  local opts = { truncate = truncate, special = false, prompt = prompts.chosen(model, call, {}) }
  return #model:encode_entry(call, "its " .. field, text, opts)
end

---@param items lumat.TuningItem[]
---@param field string
---@return any[]
local function each(items, field)
  local values = {}
  for k, item in ipairs(items) do
    values[k] = item[field]
  end
  return values
end

--- The sum of the losses, and the number of rows whose largest logit is at their label.
---@param logits lumat.Matrix
---@param labels integer[]
---@return lumat.Matrix, integer
local function scored(logits, labels)
  local right = 0
  for k, row in ipairs(logits:rowargmax():totable()) do
    right = right + (row[1] == labels[k] and 1 or 0)
  end
  return lumat.cross_entropy(logits, labels):allsum(), right
end

---@class lumat.ClassificationTask: lumat.TuningTask
local classification = {}

function classification.check(call, model)
  if #(model.labels or {}) < 2 then
    check.fail(call, "a classifier needs at least two labels; give them to models.load")
  end
end

function classification.prepare(call, model, example, truncate)
  local text, label = check.argument(call, "text", example.text, model.ENTRY), example.label
  local tokens = token_count(call, model, "text", text, truncate)
  for class, name in ipairs(model.labels) do
    if label ~= nil and name == tostring(label) then
      return { text = text, class = class, tokens = tokens, weight = 1 }
    end
  end
  return check.argument(call, "label", label, check.one_of(model.labels))
end

function classification.loss(model, parts, truncate)
  local right = 0
  local loss = sum_of_parts(#parts, function(number)
    local logits = model:classify(each(parts[number], "text"), { truncate = truncate })
    local sum, own_right = scored(logits, each(parts[number], "class"))
    right = right + own_right
    return sum
  end)
  return loss, right
end

--- Each query is to pick its answer from all of the batch.
---@class lumat.MatchingTask: lumat.TuningTask
local matching = {}

function matching.check(call, _, batch_size)
  if batch_size < 2 then
    check.fail(call, "a batch needs two examples, since the others' answers are the wrong ones")
  end
end

function matching.prepare(call, model, example, truncate)
  if example.label ~= nil and example.query == nil then
    check.fail(call, "it has a label, but the model has no classifier; give labels to models.load")
  end
  local item = { tokens = 0, weight = 1 }
  for _, field in ipairs { "query", "answer" } do
    item[field] = check.argument(call, field, example[field], check.STRING)
    item.tokens = item.tokens + token_count(call, model, field, example[field], truncate)
  end
  return item
end

--- The vectors of all queries and then of all answers, each of length 1.
---@param model nn.Class
---@param items lumat.TuningItem[]
---@param truncate boolean
---@return lumat.Matrix
local function embedded(model, items, truncate)
  local texts = table.move(each(items, "answer"), 1, #items, #items + 1, each(items, "query"))
  local vectors = model:embed(texts, { truncate = truncate })
  return vectors / vectors:rownorm()
end

--- 1 where another example's answer is no wrong one for a query, since the batch pairs them too.
---@param items lumat.TuningItem[]
---@return number[][]
local function other_right_answers(items)
  local answers_of, rows = {}, {}
  for _, item in ipairs(items) do
    answers_of[item.query] = answers_of[item.query] or {}
    answers_of[item.query][item.answer] = true
  end
  for i, item in ipairs(items) do
    rows[i] = {}
    for j, other in ipairs(items) do
      rows[i][j] = i ~= j and answers_of[item.query][other.answer] and 1 or 0
    end
  end
  return rows
end

-- The loss needs all vectors at once, so only recomputing can hold one part at a time.
function matching.loss(model, parts, truncate)
  local items, queries, answers, labels = {}, {}, {}, {}
  for k, part in ipairs(parts) do
    local vectors = (parts[2] and lumat.recompute or lumat.scope)(embedded, model, part, truncate)
    queries[k], answers[k] = vectors:rows(1, #part), vectors:rows(#part + 1, 2 * #part)
    table.move(part, 1, #part, #items + 1, items)
  end
  for k = 1, #items do
    labels[k] = k
  end
  local logits = COSINE_SCALE * lumat.linear(lumat.concat_rows(queries), lumat.concat_rows(answers))
  local is_left_out = lumat.matrix(other_right_answers(items), placement(logits))
  return scored(lumat.where(is_left_out, -math.huge, logits), labels)
end

return { classification = classification, matching = matching }
