--- The opening of every call that the ranks make together: it goes ahead on all or fails on all.
local check = require "lumat.check"
local seeds = require "lumat.dist.seeds"
local world = require "lumat.dist.world"

seeds.rank = world.rank

local REFUSAL = "!"

--- What must be the same on all ranks, under the names by which an error calls it.
---@alias dist.Terms table<string, string|number|boolean>

--- The call on the first line, then a line for each term.
---@param call string
---@param terms dist.Terms
---@return string
local function to_text(call, terms)
  local lines = { call }
  for k, name in ipairs(check.sorted_keys(terms)) do
    lines[k + 1] = name .. "\t" .. tostring(terms[name])
  end
  return table.concat(lines, "\n")
end

---@param text string
---@return string call, table<string, string> terms
local function from_text(text)
  local terms = {}
  for name, value in text:gmatch("\n([^\t]*)\t([^\n]*)") do
    terms[name] = value
  end
  return text:match("^[^\n]*"), terms
end

--- How a rank's text differs from that of rank 0, if it does.
---@param first string
---@param other string
---@param rank integer
---@return string?
local function difference(first, other, rank)
  local first_call, first_terms = from_text(first)
  local other_call, other_terms = from_text(other)
  if first_call ~= other_call then
    return ("rank 0 calls %s, but rank %d calls %s"):format(first_call, rank, other_call)
  end
  for _, terms in ipairs { first_terms, other_terms } do
    for _, name in ipairs(check.sorted_keys(terms)) do
      local here, there = first_terms[name] or "missing", other_terms[name] or "missing"
      if here ~= there then
        return ("%s is %s on rank 0, but %s on rank %d"):format(name, here, there, rank)
      end
    end
  end
end

--- Each rank's text, or perhaps none if they are all the same. New seeds travel with the texts.
---@param text string
---@return string[]
local function compare(text)
  local own = text .. seeds.news()
  local texts = world.compare(own)
  for k = 1, (texts[1] or own ~= text) and world.size or 0 do
    texts[k] = seeds.receive(k - 1, texts[k] or own)
  end
  return texts
end

---@param texts string[]
---@return string?
local function obstacle(texts)
  for k, text in ipairs(texts) do
    if text == world.ENDED then
      return ("rank %d has ended, so it will never make this call"):format(k - 1)
    elseif text:sub(1, #REFUSAL) == REFUSAL then
      return ("rank %d failed: %s"):format(k - 1, text:sub(#REFUSAL + 1))
    end
  end
  for k = 2, #texts do
    if texts[k] ~= texts[1] then
      return difference(texts[1], texts[k], k - 1)
    end
  end
end

--- Calls read_arguments(...), which may raise an error, and compares its terms between the ranks.
---@param call string
---@param read_arguments fun(...): dist.Terms
return function(call, read_arguments, ...)
  local succeeded, result = pcall(read_arguments, ...)
  local texts = world.size > 1
    and compare(succeeded and to_text(call, result) or REFUSAL .. tostring(result))
  if not succeeded then
    error(result, 0)
  end
  local problem = texts and obstacle(texts)
  if problem then
    check.fail(call, "%s", problem)
  end
end
