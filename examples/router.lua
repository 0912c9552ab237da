--- Tunes an encoder to tell a text's topic, and checks it in the 8 bits of nginx/router.conf.
package.path = arg[0]:gsub("[^/]*$", "?.lua;", 1) .. package.path
local command = require "command"
local fortunes = require "router.fortunes"
local lumat = require "lumat"
local models = require "lumat.models"
local progress_bar = require "progress"

local parser = command.parser("router.lua", "Tunes a classifier on the topics of fortunes.")
parser:argument("output", "The folder for the tuned model.")
parser:option("--model", "The encoder to start from.", "all-MiniLM-L6-v2")
parser:option("--data", "The folder with a file for each topic.", fortunes.FOLDER)
command.add_whole(parser, "--epochs", "Passes over the texts.", 2)
command.add_whole(parser, "--seed", "For the new classifier, the order and dropout.", 1, 0)
local args = parser:parse()

---@param examples Labelled[]
local function tune(examples)
  local model = models.load(args.model, { labels = fortunes.TOPICS, device = args.device })
  local checkpoint, advance = args.output .. "/tuning.safetensors", nil
  local result = models.tune(model, examples, {
    epochs = args.epochs,
    lr = 1e-4,
    truncate = true,
    checkpoint = checkpoint, -- after an interruption, the same command goes on from it
    on_step = function(progress)
      advance = advance or progress_bar("tuning", progress.steps - progress.step + 1)
      advance()
    end,
  })
  model:save_pretrained(args.output)
  os.remove(checkpoint)
  print(("%d steps on %d texts; loss %.3f"):format(result.steps, #examples, result.loss))
end

---@param weights "float"|"q8"
---@param examples Labelled[]
local function report_accuracy(weights, examples)
  local model, right = models.load(args.output, { weights = weights, device = args.device }), 0
  for _, example in ipairs(examples) do
    local class = model:classify(example.text, { truncate = true }):rowargmax():item()
    right = right + (model.labels[class] == example.label and 1 or 0)
  end
  print(("in %s, %d of %d held-out texts are right"):format(weights, right, #examples))
end

local function main()
  lumat.seed(args.seed)
  local training, held_out = fortunes.read(args.data)
  tune(training)
  report_accuracy("float", held_out)
  report_accuracy("q8", held_out)
end

command.run(main)
