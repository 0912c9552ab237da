--- A text as numbered characters, for the examples that learn to predict the next one.
local command = require "command"
local lumat = require "lumat"

-- A byte and the continuation bytes after it: a character of UTF-8, and harmless for other text.
local CHARACTER = ".[\128-\191]?[\128-\191]?[\128-\191]?"
local ON_CPU = { dtype = "int", device = "cpu" }

---@class Corpus
---@field codes lumat.Matrix a column with the number of each character of the text
---@field alphabet string[]
---@field code_of table<string, integer>
---@field window integer the characters in an excerpt
local Corpus = {}
Corpus.__index = Corpus

---@param path string
---@param window integer
---@return Corpus
function Corpus.read(path, window)
  local text = command.read_file(path):gsub("^\239\187\191", ""):gsub("\r\n?", "\n")
  if text:find("%z") then
    error(path .. " has zero bytes, as UTF-16 and binary files do; save it as UTF-8", 0)
  end
  local codes, alphabet, code_of = {}, {}, {}
  for character in text:gmatch(CHARACTER) do
    if not code_of[character] then
      table.insert(alphabet, character)
      code_of[character] = #alphabet
    end
    table.insert(codes, code_of[character])
  end
  if #codes <= window then
    error(("%s has %d characters, but --window %d needs more"):format(path, #codes, window), 0)
  end
  local column = lumat.matrix(codes, ON_CPU):trans()
  local corpus = { codes = column, alphabet = alphabet, code_of = code_of, window = window }
  return setmetatable(corpus, Corpus)
end

--- The codes of a prompt, or without one that of the text's first character.
---@param prompt? string
---@return integer[]
function Corpus:prompt_codes(prompt)
  local codes = {}
  for character in (prompt or ""):gmatch(CHARACTER) do
    codes[#codes + 1] = self.code_of[character]
      or error(("--prompt has %q, which the text does not"):format(character), 0)
  end
  return #codes > 0 and codes or { self.codes:get(1, 1) }
end

--- For each of so many random excerpts, how many characters come before it.
---@param count integer
---@return lumat.Matrix column
function Corpus:random_offsets(count)
  local fractions = lumat.rand(count, 1, { dtype = "double", device = "cpu" })
  return (fractions * (self.codes:nrow() - self.window)):to(ON_CPU)
end

--- The codes of so many random excerpts, one after another, and the code that follows each.
---@param count integer
---@return lumat.Matrix codes, lumat.Matrix next_codes
function Corpus:random_excerpts(count)
  local places = lumat.empty(count, self.window, ON_CPU)
  places:add(self:random_offsets(count), lumat.arange(1, self.window, ON_CPU))
  places = places:reshape(1, count * self.window)
  return self.codes:take_rows(places), self.codes:take_rows(places + 1)
end

return Corpus
