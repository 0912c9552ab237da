--- A GPT that learns to predict the next character of a text, and then writes some of its own.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local Checkpoint = require "gpt.checkpoint"
local Corpus = require "corpus"
local GPT = require "gpt.model"
local command = require "command"
local lumat = require "lumat"
local nn = require "lumat.nn"
local progress = require "progress"

local MOST_GRADIENT_NORM = 1
local WARMUP_FRACTION = 0.05

local parser = command.parser("gpt.lua", "Trains a GPT on a text, and samples from it.")
parser:argument("text", "The file to learn from.")
command.add_whole(parser, "--steps", "Updates of the weights, resumed ones included.", 2000)
command.add_whole(parser, "--layers", "Transformer blocks.", 4)
command.add_whole(parser, "--width", "The size of each character's state.", 128)
command.add_whole(parser, "--heads", "Attention heads, which must divide the width.", 4)
command.add_whole(parser, "--window", "Characters in each excerpt.", 64)
command.add_whole(parser, "--batch", "Excerpts in each update.", 16)
command.add_positive(parser, "--rate", "AdamW's highest learning rate.", 3e-3)
command.add_fraction(parser, "--dropout", "The fraction of values to drop in training.", 0)
command.add_whole(parser, "--report", "Steps between reports, and between checkpoints.", 100)
parser:option("--checkpoint", "Save in files whose paths start so, and resume from them.")
command.add_whole(parser, "--pause", "Stop after this step, to go on later; 0 is never.", 0, 0)
command.add_whole(parser, "--length", "Characters to sample.", 400, 0)
command.add_positive(parser, "--temperature", "Lower makes the sample more cautious.", 0.8)
parser:option("--prompt", "How the sample starts; by default as the text does.")
command.add_whole(parser, "--seed", "Chooses the weights, the excerpts and the sample.", 0, 0)
command.add_precision(parser)
local args = parser:parse()

---@param model nn.Layer
---@return nn.Optimizer
local function new_optimizer(model)
  local function is_bias_or_gain(_, weights)
    return weights:nrow() == 1
  end
  local warmup = math.floor(WARMUP_FRACTION * args.steps)
  return nn.AdamW(model:parameters(), {
    betas = { 0.9, 0.99 },
    weight_decay = 0.1,
    groups = { { params = is_bias_or_gain, weight_decay = 0 } },
    schedule = nn.schedule { warmup = warmup, cosine = args.steps, floor = 0.1 },
  })
end

--- Takes so many steps, and returns their mean loss.
---@param model nn.Layer
---@param optimizer nn.Optimizer
---@param corpus Corpus
---@param count integer
---@return number
local function train(model, optimizer, corpus, count)
  local params, lengths, total = model:parameters(), {}, lumat.zeros(1, 1)
  for k = 1, args.batch do
    lengths[k] = args.window
  end
  local function step()
    local codes, next_codes = corpus:random_excerpts(args.batch)
    local loss, grads = lumat.grad(function()
      return nn.cross_entropy(model(codes, lengths), next_codes)
    end, params)
    nn.clip_grad_norm(grads, MOST_GRADIENT_NORM)
    optimizer:step(grads)
    total:add(total, loss)
  end
  local advance = progress("training", count)
  for _ = 1, count do
    lumat.scope(step)
    advance()
  end
  return total:item() / count
end

--- Writes each character as it comes.
---@param model nn.Class
---@param alphabet string[]
---@param prompt integer[]
local function write_sample(model, alphabet, prompt)
  lumat.seed(args.seed)
  model:eval()
  local next_code = model:sampler(prompt, args.temperature)
  io.write("\n")
  for k = 1, #prompt + args.length do
    io.write(alphabet[prompt[k] or next_code()])
    io.flush()
  end
  io.write("\n")
end

local function main()
  lumat.set_default { device = args.device }
  lumat.seed(args.seed)
  local corpus = Corpus.read(args.text, args.window)
  local prompt = corpus:prompt_codes(args.prompt)
  local shape =
    { window = args.window, width = args.width, heads = args.heads, layers = args.layers }
  local model = GPT(#corpus.alphabet, shape, args.dropout)
  local optimizer = new_optimizer(model)
  print("device: " .. model.head.weight:device())
  print(("%d characters, %d different"):format(corpus.codes:nrow(), #corpus.alphabet))

  local checkpoint = args.checkpoint and Checkpoint.new(args.checkpoint, shape, corpus.alphabet)
  if checkpoint then
    checkpoint:resume(model, optimizer)
  end
  optimizer.lr = args.rate
  local last = args.pause > 0 and math.min(args.pause, args.steps) or args.steps
  while optimizer.steps < last do
    local count = math.min(args.report - optimizer.steps % args.report, last - optimizer.steps)
    local bits = train(model, optimizer, corpus, count) / math.log(2)
    print(("step %d of %d: %.3f bits per character"):format(optimizer.steps, args.steps, bits))
    if checkpoint then
      checkpoint:save(model, optimizer)
    end
  end
  write_sample(model, corpus.alphabet, prompt)
end

command.run(lumat.autocast, args.precision, main)
