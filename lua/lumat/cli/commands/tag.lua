local each_line = require "lumat.cli.each_line"
local terminal = require "lumat.cli.terminal"

local ENTITY = '{"label":%s,"text":%s,"first":%d,"last":%d,"score":%s}'

---@type lumat.Command
local tag = {
  summary = "Prints each line's entities, as a line of JSON.",
  details = "Each has a label, its text, its first and last byte counted from 1, and a score.",
  define = each_line.define,
}

---@param text string
---@param entities lumat.Entity[]
---@return string
local function as_json(text, entities)
  local parts = {}
  for k, entity in ipairs(entities) do
    local label, first, last = terminal.json_string(entity.label), entity.first, entity.last
    local words = terminal.json_string(text:sub(first, last))
    parts[k] = ENTITY:format(label, words, first, last, each_line.number(entity.score))
  end
  return "[" .. table.concat(parts, ",") .. "]"
end

function tag.run(args)
  each_line.run(args, function(model, texts, ...)
    local answers = {}
    for k, text in ipairs(texts) do
      answers[k] = as_json(text, model:tag(text, ...))
    end
    return answers
  end)
end

return tag
