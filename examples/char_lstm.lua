--- An LSTM that learns to predict the next character of a text, and then writes some of its own.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local Corpus = require "corpus"
local command = require "command"
local lumat = require "lumat"
local nn = require "lumat.nn"
local progress = require "progress"

local EMBEDDING_SIZE = 32
local MOST_GRADIENT_NORM = 5
local REPORTS = 10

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
command.add_precision(parser)
local args = parser:parse()

local CharModel = nn.class("CharModel")

---@param alphabet_size integer
function CharModel:init(alphabet_size)
  self.embedding = nn.Embedding(alphabet_size, EMBEDDING_SIZE)
  self.lstm = nn.LSTM(EMBEDDING_SIZE, args.hidden)
  self.output = nn.Linear(args.hidden, alphabet_size)
end

---@param codes lumat.Indices the characters of one excerpt after another
---@param lengths? integer[]
---@param state? nn.RecurrentState
---@return lumat.Matrix logits, nn.RecurrentState state
function CharModel:forward(codes, lengths, state)
  local hidden, _, last_state = self.lstm(self.embedding(codes), lengths, state)
  return self.output(hidden), last_state
end

--- The mean loss over a batch of excerpts from random places.
---@param model nn.Layer
---@param corpus Corpus
---@return lumat.Matrix
local function excerpt_loss(model, corpus)
  local codes, next_codes = corpus:random_excerpts(args.batch)
  local lengths = {}
  for k = 1, args.batch do
    lengths[k] = args.window
  end
  local logits = model(codes, lengths)
  return nn.cross_entropy(logits, next_codes)
end

---@param model nn.Layer
---@param corpus Corpus
local function train(model, corpus)
  local params = model:parameters()
  local optimizer = nn.Adam(params, { lr = args.rate })
  local function step(total)
    local loss, grads = lumat.grad(function()
      return excerpt_loss(model, corpus)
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
  local characters, logits, state = {}, nil, nil
  for k = 1, #prompt + args.length do
    local code = prompt[k] or lumat.softmax(logits / args.temperature):rowsample():item()
    characters[k] = alphabet[code]
    logits, state = lumat.scope(model, { code }, nil, state)
  end
  return table.concat(characters)
end

local function main()
  lumat.set_default { device = args.device }
  lumat.seed(args.seed)
  local corpus = Corpus.read(args.text, args.window)
  local prompt = corpus:prompt_codes(args.prompt)
  local model = CharModel(#corpus.alphabet)
  print("device: " .. model.output.weight:device())
  print(("%d characters, %d different"):format(corpus.codes:nrow(), #corpus.alphabet))
  train(model, corpus)
  print("\n" .. sample(model, corpus.alphabet, prompt))
end

command.run(lumat.autocast, args.precision, main)
