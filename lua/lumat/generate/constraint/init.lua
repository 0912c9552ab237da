--- Keeps a sequence to the texts of an automaton, by ruling out each token that would leave it.
local automaton = require "lumat.generate.constraint.automaton"
local check = require "lumat.check"
local json_grammar = require "lumat.generate.constraint.json_grammar"
local lumat = require "lumat"
local read_schema = require "lumat.generate.constraint.schema"
local valid_utf8 = require("lumat.tokenizer").valid_utf8
local vocabulary_of = require "lumat.generate.constraint.vocabulary"

--- Most words' tokens start with a space. So one may come first, and is then left out of the text.
---@class lumat.Constraint
---@field allows_first_space boolean
---@field package call string
---@field package tokenizer lumat.Tokenizer
---@field package end_ids integer[]
---@field package state lumat.State
local Constraint = {}
Constraint.__index = Constraint

---@param call string
---@param tokenizer lumat.Tokenizer
---@param end_ids integer[]
---@param start lumat.State
---@return lumat.Constraint
local function new(call, tokenizer, end_ids, start)
  local self = { call = call, tokenizer = tokenizer, end_ids = end_ids }
  self.allows_first_space = not automaton.follow(start, " ")
  self.state = self.allows_first_space and automaton.pattern("| ", start) or start
  return setmetatable(self, Constraint)
end

---@param call string
---@param tokenizer lumat.Tokenizer
---@param end_ids integer[]
---@param given true|table|string
---@return lumat.Constraint
function Constraint.of_schema(call, tokenizer, end_ids, given)
  local is_read, schema = pcall(read_schema, given == true and { type = "object" } or given)
  if not is_read then
    check.fail(call, "json: %s", schema)
  end
  return new(call, tokenizer, end_ids, json_grammar(schema))
end

---@param call string
---@param tokenizer lumat.Tokenizer
---@param end_ids integer[]
---@param choices string[]
---@return lumat.Constraint
function Constraint.of_choices(call, tokenizer, end_ids, choices)
  if #choices == 0 then
    check.fail(call, "choices is empty")
  end
  local afters = {}
  for k, choice in ipairs(choices) do
    afters[choice] = valid_utf8(choice) == choice and automaton.FINAL
      or check.fail(call, "choice %d is not UTF-8", k)
  end
  return new(call, tokenizer, end_ids, automaton.texts(afters))
end

--- The logits, with -inf for the tokens that may not come next.
---@param logits lumat.Matrix
---@return lumat.Matrix
function Constraint:apply(logits)
  local width = logits:ncol()
  local allowed = vocabulary_of(self.tokenizer):allowed(self.state, width):cols(1, width)
  for _, id in pairs(self.end_ids) do
    if id >= 1 and id <= width then
      allowed:set(1, id, self.state.is_final and 1 or 0)
    end
  end
  logits = lumat.where(allowed:to { device = logits:device() }, logits, -math.huge)
  if logits:max() == -math.huge then
    local culprit = allowed:max() == 0 and "the tokenizer has" or "the other options leave"
    check.fail(self.call, "%s no token for the text that must come next", culprit)
  end
  return logits
end

--- Goes on with a token that `apply` has allowed.
---@param id integer
---@return boolean is_complete whether nothing more can follow
function Constraint:advance(id)
  local state = automaton.follow(self.state, self.tokenizer:bytes(id))
  if not state then
    check.fail(self.call, "the sampler has taken the token %d, which is ruled out", id)
  end
  self.state = state --[[@as lumat.State]]
  return automaton.is_complete(self.state)
end

return Constraint
