--- Learns to recognize spoken strings of digits with CTC, from speech that espeak-ng makes.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local Recognizer = require "digits.recognizer"
local command = require "command"
local lumat = require "lumat"
local nn = require "lumat.nn"
local progress = require "progress"
local speech = require "digits.speech"

local MOST_GRADIENT_NORM = 1
local MOST_STRINGS = 100000
local SHOWN = 3

local parser = command.parser("digits.lua", "Trains a recognizer of spoken digits, and runs it.")
parser:argument("sounds", "Sound files to transcribe afterwards."):args("*")
command.add_whole(parser, "--train", "Spoken strings to learn from.", 600)
command.add_whole(parser, "--test", "Other strings, to test on.", 200)
command.add_whole(parser, "--epochs", "Passes over the training strings.", 12)
command.add_whole(parser, "--batch", "Strings in each update.", 8)
command.add_positive(parser, "--rate", "Adam's highest learning rate.", 5e-3)
command.add_whole(parser, "--seed", "Chooses the strings, the voices and the weights.", 0, 0)
parser:mutex(
  parser:option("--save", "Save the trained model in this file."),
  parser:option("--load", "Take the model from this file, in place of training and testing.")
)
command.add_precision(parser)
local args = parser:parse()

--- The features of each text, by way of a WAV file.
---@param texts string[]
---@return table<string, lumat.Matrix>
local function spoken(texts)
  local path, advance, features = os.tmpname(), progress("speaking", #texts), {}
  local succeeded, problem = pcall(function()
    for _, text in ipairs(texts) do
      speech.speak(text, path)
      features[text] = lumat.scope(Recognizer.features_of, path)
      advance()
    end
  end)
  os.remove(path)
  return succeeded and features or error(problem, 0)
end

--- Returns the mean loss.
---@param model nn.Class
---@param optimizer nn.Optimizer
---@param texts string[]
---@param features table<string, lumat.Matrix>
---@return number
local function train_epoch(model, optimizer, texts, features)
  local params, total = model:parameters(), lumat.zeros(1, 1)
  local function step(numbers)
    local utterances, targets = {}, {}
    for k, number in ipairs(numbers) do
      utterances[k], targets[k] = features[texts[number]], texts[number]
    end
    local loss, grads = lumat.grad(function()
      return model:loss(utterances, targets)
    end, params)
    nn.clip_grad_norm(grads, MOST_GRADIENT_NORM)
    optimizer:step(grads)
    total:add(total, loss, 1, #numbers)
  end
  local order = lumat.randperm(args.train, { device = "cpu" }):trans()
  for first = 1, args.train, args.batch do
    lumat.scope(step, order:cols(first, math.min(first + args.batch - 1, args.train)):totable()[1])
  end
  return total:item() / args.train
end

--- Trains on the first texts, and tests on the rest.
---@param model nn.Class
local function train_and_test(model)
  if args.train + args.test > MOST_STRINGS then
    error(("--train and --test must add up to at most %d"):format(MOST_STRINGS), 0)
  end
  local texts = speech.random_texts(args.train + args.test)
  local features = spoken(texts)
  local steps = args.epochs * math.ceil(args.train / args.batch)
  local schedule = nn.schedule { warmup = math.floor(steps / 20), cosine = steps }
  local optimizer = nn.Adam(model:parameters(), { lr = args.rate, schedule = schedule })
  for epoch = 1, args.epochs do
    local loss = train_epoch(model, optimizer, texts, features)
    print(("epoch %d of %d: loss %.4f"):format(epoch, args.epochs, loss))
  end
  local right = 0
  for k = 1, args.test do
    local text = texts[args.train + k]
    local heard = lumat.scope(model.transcribe, model, features[text])
    right = right + (heard == text and 1 or 0)
    if k <= SHOWN then
      print(("said %s, heard %s"):format(text, heard))
    end
  end
  print(
    ("%d of %d held-out strings are right (%.1f%%)"):format(
      right,
      args.test,
      100 * right / args.test
    )
  )
end

local function main()
  lumat.set_default { device = args.device }
  lumat.seed(args.seed)
  local model, sounds = Recognizer(), {}
  for k, path in ipairs(args.sounds) do
    sounds[k] = Recognizer.features_of(path)
  end
  print("device: " .. model.layers[1].weight:device())
  if args.load then
    model:load(args.load)
  else
    train_and_test(model)
  end
  if args.save then
    model:save(args.save)
  end
  for k, path in ipairs(args.sounds) do
    print(("%s: %s"):format(path, model:transcribe(sounds[k])))
  end
end

command.run(lumat.autocast, args.precision, main)
