--- What choosing a token costs, beside the model's own time for one: each way of sampling, on the
--- model's logits and on a vocabulary of 262,144, and constraints, including reading the schema.
--- Usage: bench/run sampling [MODEL]
local Constraint = require "lumat.generate.constraint"
local generate = require "lumat.generate"
local lumat = require "lumat"
local models = require "lumat.models"
local seconds = require "bench.harness.clock"
local timing = require "bench.harness.timing"

local model = models.load(arg[1] or "SmolLM2-135M-Instruct", { weights = "q8" })
local QUESTION = { { role = "user", content = "Describe a made-up person, in JSON." } }
local LARGE_VOCABULARY, RUNS = 262144, 8

local sampling = generate.sampling
local SAMPLERS = {
  { "greedy", sampling.greedy },
  { "temperature", sampling.random { sampling.temperature(0.8) } },
  { "top_k = 50", sampling.random { sampling.temperature(0.8), sampling.top_k(50) } },
  { "top_p = 0.95", sampling.random { sampling.temperature(0.8), sampling.top_p(0.95) } },
  { "min_p = 0.05", sampling.random { sampling.temperature(0.8), sampling.min_p(0.05) } },
}

local CONSTRAINTS = {
  { "choices", { choices = { "a doctor", "a sailor from Lisbon", "a teacher of history" } } },
  { "json = true", { json = true } },
  {
    "a schema",
    {
      json = [[{ "type": "object", "required": ["name", "age", "hobbies", "story"],
    "properties": { "name": { "type": "string" }, "age": { "type": "integer" },
      "hobbies": { "type": "array", "items": { "type": "string" }, "maxItems": 4 },
      "story": { "anyOf": [{ "type": "string" }, { "type": "null" }] } } }]],
    },
  },
  {
    "a schema with bounds",
    {
      json = [[{ "type": "object",
    "required": ["name", "age", "born", "luck", "story"],
    "properties": { "name": { "type": "string", "maxLength": 12 },
      "age": { "type": "integer", "minimum": 0, "maximum": 120 },
      "born": { "type": "string", "format": "date" },
      "luck": { "type": "number", "minimum": 0, "maximum": 1 },
      "story": { "type": "string", "minLength": 50, "maxLength": 200 } } }]],
    },
  },
}

local rows, token_times = {}, {}
local function record(logits)
  rows[#rows + 1] = logits:clone():keep()
  return logits
end
model:generate_all({ QUESTION }, { max_tokens = 64, seed = 1, temperature = 0.8, process = record })
local text = model:sequence("chat", QUESTION, { max_tokens = 128, temperature = 0 })
while not text.reason do
  table.insert(token_times, timing.each(1, text.next_id, text)[1])
end
local token_time = timing.median(token_times)
print(("A greedy token takes %.2f ms.\n"):format(1e3 * token_time))

--- The mean over the text's rows. A larger vocabulary gets unlikely tokens in addition.
---@param sampler lumat.Sampler
---@param width integer
---@return string
local function sampling_cell(sampler, width)
  local sum = 0
  for _, row in ipairs(rows) do
    local added = lumat.randn(1, math.max(width - row:ncol(), 0)) + row:mean()
    local logits = lumat.concat_cols { row, added }
    sum = sum + timing.per_call(5, function()
      sampler(logits)
    end)
  end
  return ("%.3f ms (%.1f%%)"):format(1e3 * sum / #rows, 100 * sum / #rows / token_time)
end

print(
  ("| Sampler | %d logits | %d logits |\n|---|--:|--:|"):format(rows[1]:ncol(), LARGE_VOCABULARY)
)
for _, case in ipairs(SAMPLERS) do
  local small, large = sampling_cell(case[2], 0), sampling_cell(case[2], LARGE_VOCABULARY)
  print(("| %s | %s | %s |"):format(case[1], small, large))
end

local spent = 0
for _, name in ipairs { "of_choices", "of_schema", "apply", "advance" } do
  local method = Constraint[name]
  Constraint[name] = function(...)
    local start = seconds()
    local result = method(...)
    spent = spent + seconds() - start
    return result
  end
end
model:chat(QUESTION, { json = true })()
print(("\nThe first constraint takes %.0f ms for the tokenizer's trie.\n"):format(1e3 * spent))

print("| Constraint | Time for each token |\n|---|--:|")
for _, case in ipairs(CONSTRAINTS) do
  local opts, tokens = case[2], 0
  spent = 0
  for seed = 1, RUNS do
    opts.seed, opts.temperature, opts.max_tokens = seed, 0.8, 120
    tokens = tokens + select(3, model:generate_all({ QUESTION }, opts))[1].tokens
  end
  local each = spent / tokens
  print(("| %s | %.3f ms (%.1f%%) |"):format(case[1], 1e3 * each, 100 * each / token_time))
end
