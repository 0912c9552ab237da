--- The arguments that several commands share.
local check = require "lumat.check"
local exists = require("lumat.models.loading.folder_update").exists

local fail = require("lumat.cli.terminal").fail

local options = {}

--- Adds an option whose value is a number.
---@param command table argparse's
---@param flag string
---@param description string
---@param kind lumat.Kind
function options.add_number(command, flag, description, kind)
  command:option(flag, description):argname("N"):convert(function(text)
    if kind.accepts(tonumber(text)) then
      return tonumber(text)
    end
    return nil, ("%s must be %s, got %s"):format(flag, kind.words, check.describe(text))
  end)
end

---@param command table
function options.add_model_name(command)
  command:argument("model", "OWNER/NAME of a fetched model, a folder, or a GGUF file.")
end

--- Adds the model, and how to run it.
---@param command table
function options.add_model(command)
  options.add_model_name(command)
  command:option("--device", "cpu, cuda, cuda:N or auto; by default $LUMAT_DEVICE or auto.")
  command
    :option("--weights", "How to hold them; by default as stored.")
    :choices { "float", "half", "bfloat16", "q8", "q4" }
  command:option("--adapter", "A folder of LoRA adapters for the model, in PEFT's format.")
end

---@param args table
---@param opts? lumat.ModelOptions further ones
---@return any model
function options.load_model(args, opts)
  opts = opts or {}
  opts.weights, opts.adapter = args.weights, args.adapter
  opts.device = args.device or require("lumat.cli.system").variable("LUMAT_DEVICE") or "auto"
  return require("lumat.models").load(args.model, opts)
end

--- The model, which must have the method of the command's name.
---@param args table
---@return any model
function options.load_capable_model(args)
  local model = options.load_model(args)
  if not model[args.command] then
    fail('%s is a model of the kind "%s", which cannot %s', args.model, model.kind, args.command)
  end
  return model
end

--- Adds the path of the result.
---@param command table
---@param description string
function options.add_output(command, description)
  command:argument("output", description)
  command:flag("--force", "Replace a model that is there.")
end

---@param args table
---@param path string that shows an earlier result
function options.refuse_to_replace(args, path)
  if exists(path) and not args.force then
    fail("%s exists; --force would replace it", path)
  end
end

return options
