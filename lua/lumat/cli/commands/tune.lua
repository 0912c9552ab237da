local check = require "lumat.check"
local exists = require("lumat.models.loading.folder_update").exists
local lumat = require "lumat"
local options = require "lumat.cli.options"
local read_examples = require "lumat.cli.examples"
local tensor_file = require "lumat.nn.checkpoint.tensor_file"
local terminal = require "lumat.cli.terminal"

local CHECKPOINT = "/tuning.safetensors"

---@type lumat.Command
local tune = {
  summary = "Fine-tunes a model on examples, and saves it.",
  details = "After an interruption, the same command goes on where it was.",
}

function tune.define(command)
  options.add_model(command)
  command:argument(
    "data",
    'A line of JSON for each example: "text" and "label" for a classifier, "query" and "answer" '
      .. 'for embeddings, and "messages" or "text" for a language model.'
  )
  options.add_output(command, "The folder for the tuned model.")
  command:option("--validation", "A file of examples, or the fraction to hold out, or 0.", "0.1")
  options.add_number(command, "--epochs", "By default 3.", check.SIZE)
  options.add_number(command, "--batch-size", "By default 16.", check.SIZE)
  options.add_number(command, "--lr", "By default 5e-5, or 5e-4 with --lora.", check.POSITIVE)
  options.add_number(command, "--lora", "Train only adapters of this rank.", check.SIZE)
  command:flag("--save-adapter", "Save the adapters alone, in PEFT's format.")
  command:flag("--truncate", "Cut an example that is beyond the model's context.")
  options.add_number(command, "--seed", "Repeats an earlier run.", check.COUNT)
end

--- The labels that the examples have, in order. Two that look alike would silently split a class.
---@param examples table[]
---@param places string[]
---@return string[]
local function labels_in(examples, places)
  local labels, by_core = {}, {}
  for k, example in ipairs(examples) do
    if example.label ~= nil and type(example.label) ~= "table" and example.query == nil then
      local label = tostring(example.label)
      local core = label:lower():match("^%s*(.-)%.?%s*$")
      if not by_core[core] then
        by_core[core], labels[#labels + 1] = label, label
      elseif by_core[core] ~= label then
        local format = "%s: the label %q is nearly %q; spell them alike, or clearly apart"
        terminal.fail(format, places[k], label, by_core[core])
      end
    end
  end
  table.sort(labels)
  return labels
end

--- The model, with a new classifier if the examples have a label that it lacks.
---@param args table
---@param labels string[]
---@return any model
local function model_for(args, labels)
  local model = options.load_model(args)
  local own = check.one_of(model.kind == "classifier" and model.labels or {})
  for _, label in ipairs(model.embed and labels or {}) do
    if not own.accepts(label) then
      terminal.write(("A new classifier for: %s\n"):format(table.concat(labels, ", ")))
      return options.load_model(args, { labels = labels, kind = "classifier" })
    end
  end
  return model
end

---@param validation { loss: number, accuracy: number? }
---@return string
local function figures(validation)
  local accuracy = validation.accuracy and (", accuracy %.1f%%"):format(100 * validation.accuracy)
  return ("validation loss %.4f%s"):format(validation.loss, accuracy or "")
end

---@param progress table
local function show(progress)
  local epoch = ("epoch %d"):format(progress.epoch)
  terminal.progress(epoch, progress.step / progress.steps, ("loss %.3f"):format(progress.loss))
  if progress.validation then
    terminal.write(("%s: %s\n"):format(epoch, figures(progress.validation)))
  end
end

---@param args table
local function check_arguments(args)
  local has_adapters = args.lora or args.adapter
  if tensor_file.names_gguf(args.output) then
    terminal.fail("the output is a folder, of which lumat quantize then makes a GGUF file")
  elseif args.save_adapter and not has_adapters then
    terminal.fail("--save-adapter needs --lora")
  elseif (args.weights or "float") ~= "float" and not has_adapters then
    terminal.fail("--weights %s needs --lora, since only floats can be trained", args.weights)
  end
  -- save_adapter would say so only after the training.
  if args.save_adapter and exists(args.output .. "/config.json") then
    terminal.fail("%s holds a model; give the adapter a folder of its own", args.output)
  end
  options.refuse_to_replace(args, args.output .. "/config.json")
  options.refuse_to_replace(args, args.output .. "/adapter_config.json")
end

function tune.run(args)
  check_arguments(args)
  local fraction, places = tonumber(args.validation), {}
  local opts =
    { epochs = args.epochs, batch_size = args.batch_size, lr = args.lr, seed = args.seed }
  opts.truncate, opts.checkpoint, opts.on_step = args.truncate, args.output .. CHECKPOINT, show
  local examples
  examples, places.example = read_examples(args.data)
  if fraction then
    opts.validation = fraction ~= 0 and fraction or nil
  else
    opts.validation, places["validation example"] = read_examples(args.validation)
  end
  if args.seed then
    lumat.seed(args.seed)
  end
  local model = model_for(args, labels_in(examples, places.example))
  if args.lora then
    require("lumat.nn").lora(model, { rank = args.lora, alpha = 2 * args.lora })
  end

  local is_tuned, result = pcall(require("lumat.models").tune, model, examples, opts)
  if not is_tuned then
    local problem = terminal.words_of(result):gsub("^([%l ]*example) (%d+)", function(list, number)
      return places[list] and places[list][tonumber(number)]
    end)
    terminal.fail("%s", problem)
  end
  model[args.save_adapter and "save_adapter" or "save_pretrained"](model, args.output)
  os.remove(opts.checkpoint)
  local best = result.validation
  local summary = best and ("epoch %d, %s"):format(best.epoch, figures(best))
  terminal.write(("%s: %s\n"):format(args.output, summary or ("loss %.4f"):format(result.loss)))
end

return tune
