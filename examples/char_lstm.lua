--- An LSTM that learns to predict the next character of a text, and then writes some of its own.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local command = require "command"
local lumat = require "lumat"
local nn = require "lumat.nn"
local progress = require "progress"

local EMBEDDING_SIZE = 32
local MOST_GRADIENT_NORM = 5
local REPORTS = 10
-- A byte and the continuation bytes after it: a character of UTF-8, and harmless for other text.
local CHARACTER = ".[\128-\191]?[\128-\191]?[\128-\191]?"
local ON_CPU = { dtype = "int", device = "cpu" }

local parser = command.parser("char_lstm.lua", "Trains an LSTM on a text, and samples from it.")
parser:argument("text", "The file to learn from.")
command.add_whole(parser, "--steps", "Updates of the weights.", 500)
command.add_whole(parser, "--hidden", "The size of the LSTM's state.", 128)
command.add_whole(parser, "--batch", "Excerpts in each update.", 32)
command.add_whole(parser, "--window", "Characters in each excerpt.", 32)
command.add_positive(parser, "--rate", "Adam's learning rate.", 5e-3)
command.add_whole(parser, "--length", "Characters to sample.", 400, 0)
command.add_positive(parser, "--temperature", "Lower makes the sample more cautious.", 0.8)
parser:option("--prompt", "How the sample starts; by default as the text does.")
command.add_whole(parser, "--seed", "Chooses the weights, the excerpts and the sample.", 0, 0)
local args = parser:parse()

local CharModel = nn.class("CharModel")

---@param alphabet_size integer
function CharModel:init(alphabet_size)
  self.embedding = nn.Embedding(alphabet_size, EMBEDDING_SIZE)
  self.cell = nn.LSTMCell(EMBEDDING_SIZE, args.hidden)
  self.output = nn.Linear(args.hidden, alphabet_size)
end

---@param codes lumat.Indices one character of each excerpt
---@return lumat.Matrix logits, lumat.Matrix h, lumat.Matrix c
function CharModel:forward(codes, h, c)
  h, c = self.cell(self.embedding(codes), h, c)
  return self.output(h), h, c
end

---@class Corpus
---@field codes lumat.Matrix a column with the number of each character of the text
---@field alphabet string[]
---@field code_of table<string, integer>

---@param path string
---@return Corpus
local function read_corpus(path)
  local codes, alphabet, code_of = {}, {}, {}
  for character in command.read_file(path):gmatch(CHARACTER) do
    if not code_of[character] then
      table.insert(alphabet, character)
      code_of[character] = #alphabet
    end
    table.insert(codes, code_of[character])
  end
  if #codes <= args.window then
    error(("%s has %d characters, but --window %d needs more"):format(path, #codes, args.window), 0)
  end
  return { codes = lumat.matrix(codes, ON_CPU):trans(), alphabet = alphabet, code_of = code_of }
end

---@param corpus Corpus
---@return integer[]
local function prompt_codes(corpus)
  local codes = {}
  for character in (args.prompt or ""):gmatch(CHARACTER) do
    codes[#codes + 1] = corpus.code_of[character]
      or error(("--prompt has %q, which the text does not"):format(character), 0)
  end
  return #codes > 0 and codes or { corpus.codes:get(1, 1) }
end

--- The mean loss over a batch of excerpts from random places.
---@param model nn.Layer
---@param codes lumat.Matrix
---@return lumat.Matrix
local function excerpt_loss(model, codes)
  local fractions = lumat.rand(args.batch, 1, { dtype = "double", device = "cpu" })
  local starts = (fractions * (codes:nrow() - args.window)):to(ON_CPU)
  local losses, h, c = {}, nil, nil
  for t = 1, args.window do
    local logits
    logits, h, c = model(codes:take_rows(starts + t), h, c)
    losses[t] = nn.cross_entropy(logits, codes:take_rows(starts + (t + 1)))
  end
  return lumat.concat_cols(losses):allmean()
end

---@param model nn.Layer
---@param codes lumat.Matrix
local function train(model, codes)
  local params = model:parameters()
  local optimizer = nn.Adam(params, { lr = args.rate })
  local function step(total)
    local loss, grads = lumat.grad(function()
      return excerpt_loss(model, codes)
    end, params)
    nn.clip_grad_norm(grads, MOST_GRADIENT_NORM)
    optimizer:step(grads)
    total:add(total, loss)
  end
  local per_report = math.ceil(args.steps / REPORTS)
  for first = 1, args.steps, per_report do
    local count = math.min(per_report, args.steps - first + 1)
    local advance, total = progress("training", count), lumat.zeros(1, 1)
    for _ = 1, count do
      lumat.scope(step, total)
      advance()
    end
    local line = "step %d of %d: %.3f bits per character"
    print(line:format(first + count - 1, args.steps, total:item() / count / math.log(2)))
  end
end

---@param model nn.Layer
---@param alphabet string[]
---@param prompt integer[]
---@return string
local function sample(model, alphabet, prompt)
  local characters, logits, h, c = {}, nil, nil, nil
  for k = 1, #prompt + args.length do
    local code = prompt[k] or lumat.softmax(logits / args.temperature):rowsample():item()
    characters[k] = alphabet[code]
    logits, h, c = lumat.scope(model, { code }, h, c)
  end
  return table.concat(characters)
end

local function main()
  lumat.set_default { device = args.device }
  lumat.seed(args.seed)
  local corpus = read_corpus(args.text)
  local prompt = prompt_codes(corpus)
  local model = CharModel(#corpus.alphabet)
  print("device: " .. model.output.weight:device())
  print(("%d characters, %d different"):format(corpus.codes:nrow(), #corpus.alphabet))
  train(model, corpus.codes)
  print("\n" .. sample(model, corpus.alphabet, prompt))
end

command.run(main)
