local options = require "lumat.cli.options"
local system = require "lumat.cli.system"
local tensor_file = require "lumat.nn.checkpoint.tensor_file"
local terminal = require "lumat.cli.terminal"

---@type lumat.Command
local quantize = {
  summary = "Writes a language model with smaller weights, as a GGUF file.",
  details = "Both lumat and llama.cpp load it.",
}

function quantize.define(command)
  options.add_model_name(command)
  options.add_output(command, "A path that ends in .gguf.")
  command:option("--weights", "Their format.", "q8"):choices { "q8", "q4", "half", "bfloat16" }
end

function quantize.run(args)
  if not tensor_file.names_gguf(args.output) then
    terminal.fail("the output must end in .gguf, but is %s", args.output)
  end
  options.refuse_to_replace(args, args.output)
  local model = require("lumat.models").load(args.model, { device = "cpu", weights = args.weights })
  model:save_pretrained(args.output)
  terminal.write(("%s  %s\n"):format(args.output, terminal.size(system.size(args.output) or 0)))
end

return quantize
