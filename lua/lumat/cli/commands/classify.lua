local each_line = require "lumat.cli.each_line"
local lumat = require "lumat"
local terminal = require "lumat.cli.terminal"

---@type lumat.Command
local classify = {
  summary = "Prints each line's likeliest label, as a line of JSON.",
  details = "That has the label, its probability as score, and all logits. For an image model, "
    .. "each line is the path of a picture.",
}

function classify.define(command)
  each_line.define(command)
  command:flag("--pairs", "Each line has two texts with a tab between them, as for a reranker.")
end

---@param texts string[]
---@return string[][]
local function as_pairs(texts)
  local list = {}
  for k, text in ipairs(texts) do
    list[k] = { text:match("^([^\t]*)\t([^\t]*)$") }
    if not list[k][1] then
      terminal.fail("--pairs needs two texts with one tab between them")
    end
  end
  return list
end

--- As in transformers, labels that do not exclude each other have a probability each.
---@param model any
---@param logits lumat.Matrix
---@return lumat.Matrix
local function probabilities(model, logits)
  local config = require("lumat.json").decode(model.loaded.texts["config.json"])
  local are_independent = logits:ncol() == 1 or config.problem_type == "multi_label_classification"
  return config.problem_type == "regression" and logits
    or are_independent and lumat.sigmoid(logits)
    or logits:softmax()
end

function classify.run(args)
  local format = '{"label":%s,"score":%s,"logits":%s}'
  each_line.run(args, function(model, texts, ...)
    local logits, answers = model:classify(args.pairs and as_pairs(texts) or texts, ...), {}
    local best, scores =
      logits:rowargmax():totable(), probabilities(model, logits):rowmax():totable()
    for k, row in ipairs(logits:totable()) do
      local numbers, score = each_line.numbers(row), each_line.number(scores[k][1])
      answers[k] = format:format(terminal.json_string(model.labels[best[k][1]]), score, numbers)
    end
    return answers
  end)
end

return classify
