--- Semantic search: finds the passages in a folder whose embeddings are nearest to a query's.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local command = require "command"
local index_file = require "search.index_file"
local lumat = require "lumat"
local models = require "lumat.models"
local passages_in = require "search.passages"
local printable = require("lumat.cli.terminal").printable
local progress = require "progress"
local typed_lines = require("lumat.cli.lines").typed

local BATCH, CANDIDATES = 32, 20

local parser = command.parser("search.lua", "Searches the text files in a folder by meaning.")
parser:argument("folder", "With text in UTF-8.")
parser:argument("query", "Without one, each line that you type is a query."):args("*")
parser:option("--model", "A folder, or a model from lumat fetch.", "all-MiniLM-L6-v2")
parser:option("--rerank", "A model that sorts the best passages anew: ms-marco-MiniLM-L6-v2.")
parser:option("--index", "A file that keeps the embeddings, so that only new text takes time.")
command.add_whole(parser, "--top", "How many passages to show.", 3)
local args = parser:parse()

--- Of length 1, so that a product of two is their cosine.
---@param encoder any
---@param texts string[]
---@return lumat.Matrix
local function directions(encoder, texts)
  local vectors = encoder:embed(texts)
  return vectors / vectors:rownorm()
end

---@param encoder any
---@param passages Passage[]
---@return lumat.Matrix vectors a row for each passage
local function build_index(encoder, passages)
  local stamp = index_file.stamp_of(encoder.folder)
  local vectors, saved_texts = index_file.read(args.index, stamp)
  local texts, new_texts = {}, {}
  for k, passage in ipairs(passages) do
    texts[k] = passage.text
    new_texts[#new_texts + 1] = not vectors[passage.text] and passage.text or nil
  end
  local step = progress("indexing", math.ceil(#new_texts / BATCH))
  for first = 1, #new_texts, BATCH do
    local batch = { unpack(new_texts, first, math.min(first + BATCH - 1, #new_texts)) }
    local embedded = directions(encoder, batch)
    for k, text in ipairs(batch) do
      vectors[text] = embedded:row(k)
    end
    step()
  end
  io.stderr:write(("%d passages, %d of them new\n"):format(#texts, #new_texts))

  local rows = {}
  for k, text in ipairs(texts) do
    rows[k] = vectors[text]
  end
  local index = #rows > 0 and lumat.concat_rows(rows) or lumat.empty(0, 0)
  if args.index and (#new_texts > 0 or saved_texts ~= table.concat(texts, "\n")) then
    index_file.write(args.index, stamp, texts, index)
  end
  return index
end

---@param passages Passage[]
---@param scores lumat.Matrix a row, with a score for each passage
---@param count integer
---@return Passage[] passages, number[] scores the best first
local function best_of(passages, scores, count)
  local values, positions = scores:rowtopk(math.min(count, #passages))
  local best = {}
  for k, position in ipairs(positions:totable()[1]) do
    best[k] = passages[position]
  end
  return best, values:totable()[1]
end

--- A reranker reads the query together with each passage, which is slower and more exact.
---@param reranker any
---@param query string
---@param passages Passage[]
---@return lumat.Matrix scores
local function relevance(reranker, query, passages)
  local texts = {}
  for k, passage in ipairs(passages) do
    texts[k] = { query, passage.text }
  end
  local logits = reranker:classify(texts)
  return logits:col(logits:ncol()):trans()
end

local function main()
  lumat.set_default { device = args.device }
  local encoder, reranker = models.load(args.model), args.rerank and models.load(args.rerank)
  local function fits(text)
    return #encoder.tokenizer:encode(text, { max_length = encoder.context + 1 }) <= encoder.context
  end
  local passages = passages_in(args.folder, fits)
  local index = lumat.scope(build_index, encoder, passages)
  if #passages == 0 then
    error("there is no text in the folder " .. args.folder, 0)
  end

  local function answer(query)
    local found, scores = passages, lumat.linear(directions(encoder, { query }), index)
    if reranker then
      found = best_of(passages, scores, math.max(CANDIDATES, args.top))
      scores = relevance(reranker, query, found)
    end
    local best, values = best_of(found, scores, args.top)
    for k, passage in ipairs(best) do
      print(printable(("%s (%.2f)\n  %s"):format(passage.place, values[k], passage.text)))
    end
  end

  if #args.query > 0 then
    return answer(table.concat(args.query, " "))
  end
  for query in typed_lines() do
    local is_answered, problem = pcall(lumat.scope, answer, query)
    if not is_answered then -- such as a query that is too long
      io.stderr:write(tostring(problem), "\n")
    end
  end
end

command.run(main)
