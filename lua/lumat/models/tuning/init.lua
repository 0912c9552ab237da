--- models.tune: checks the examples, and takes the steps of a run.
local Layer = require "lumat.nn.layer"
local Run = require "lumat.models.tuning.run"
local check = require "lumat.check"
local dtypes = require "lumat.dtypes"
local encoder_tasks = require "lumat.models.tuning.encoder_tasks"
local lora = require "lumat.nn.lora"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local state_file = require "lumat.models.tuning.state_file"

local CALL = "models.tune"

--- An example as its task has prepared it. The task adds fields of its own.
---@class lumat.TuningItem
---@field tokens integer
---@field weight integer the number of terms that it adds to a mean loss
---@field [string] any

--- `loss` gives the sum over a batch's parts, and how many examples were right.
---@class lumat.TuningTask
---@field prepare fun(call: string, model: nn.Class, example: table, cut: boolean): lumat.TuningItem
---@field loss fun(model: nn.Class, parts: lumat.TuningBatch, cut: boolean): lumat.Matrix, integer?
---@field check? fun(call: string, model: nn.Class, batch_size: integer)

---@type table<string, lumat.TuningTask>
local TASKS = {
  classifier = encoder_tasks.classification,
  encoder = encoder_tasks.matching,
  language = require "lumat.models.tuning.language_task",
}

local LIST = check.list("a list")
local EXAMPLES = check.kind("a list of at least one example", function(value)
  return LIST.accepts(value) and value[1] ~= nil
end)
local VALIDATION = check.kind(EXAMPLES.words .. ", or a fraction between 0 and 1", function(value)
  return EXAMPLES.accepts(value) or check.POSITIVE.accepts(value) and value < 1
end)
local SEED = check.kind("a whole number from 0 to 2^53", function(value)
  return check.COUNT.accepts(value) and value <= 2 ^ 53
end)

local OPTIONS = {
  epochs = { check.SIZE, 3 },
  batch_size = { check.SIZE, 16 },
  lr = { check.POSITIVE },
  weight_decay = { check.NOT_NEGATIVE, 0.01 },
  validation = { VALIDATION },
  truncate = { check.BOOLEAN, false },
  batch_tokens = { check.SIZE },
  recompute = { check.BOOLEAN },
  seed = { SEED },
  checkpoint = { check.STRING },
  checkpoint_seconds = { check.NOT_NEGATIVE, 60 },
  on_step = { check.CALLABLE },
}

---@param model nn.Class
---@param has_adapters boolean
---@return lumat.TuningTask
local function task_for(model, has_adapters)
  if not TASKS[model.kind] then
    local format = "it tunes classifiers, encoders and language models, but this model's kind is %s"
    check.fail(CALL, format, check.describe(model.kind))
  elseif not model.tokenizer then
    check.fail(CALL, "the model has no tokenizer")
  end
  for _, entry in ipairs(has_adapters and {} or members.entries(model)) do
    local format = entry.matrix:dtype()
    local kind = dtypes.kind(format)
    if not entry.role.is_trained and (kind == "compact" or kind == "quantized") then
      local advice = 'add adapters with nn.lora, or load it with weights = "float"'
      check.fail(CALL, "the model's weights in %s cannot be trained; %s", format, advice)
    end
  end
  return TASKS[model.kind]
end

---@param task lumat.TuningTask
---@param model nn.Class
---@param examples table[]
---@param noun string
---@param truncate boolean
---@return lumat.TuningItem[]
local function prepared(task, model, examples, noun, truncate)
  local items = {}
  for k, example in ipairs(examples) do
    local call = ("%s: %s %d"):format(CALL, noun, k)
    items[k] = task.prepare(call, model, check.argument(call, "it", example, check.TABLE), truncate)
  end
  return items
end

--- Takes steps until the last, or until `on_step` returns false.
---@param run lumat.TuningRun
---@param opts lumat.TuneOptions
local function advance(run, opts)
  local path, saved_at = opts.checkpoint, os.time()
  local function save()
    if path then
      state_file.write(path, run)
      saved_at = os.time()
    end
  end
  if run.state.step == 0 then
    save() -- new layers would start otherwise in another process
  end
  while not run:is_finished() do
    local progress = run:take_step()
    local is_due = run:is_finished() or os.time() - saved_at >= opts.checkpoint_seconds
    if is_due then
      save()
    end
    if opts.on_step and opts.on_step(progress) == false then
      return is_due or save()
    end
  end
end

---@param model table from models.load
---@param examples table[]
---@param ... lumat.TuneOptions?
---@return lumat.TuneResult
return function(model, examples, ...)
  check.argument(CALL, "the model", model, Layer.KIND)
  check.argument(CALL, "examples", examples, EXAMPLES)
  local opts, has_adapters = check.options(CALL, OPTIONS, ...), lora.adapters(model)[1] ~= nil
  opts.lr = opts.lr or has_adapters and 5e-4 or 5e-5
  local task = task_for(model, has_adapters)
  if task.check then
    task.check(CALL, model, math.min(opts.batch_size, #examples))
  end
  local items = prepared(task, model, examples, "example", opts.truncate)
  if type(opts.validation) == "table" then
    opts.validation = prepared(task, model, opts.validation, "validation example", opts.truncate)
  end
  local run = Run.new(CALL, model, task, items, opts)
  if opts.checkpoint then
    state_file.resume(opts.checkpoint, run)
  end
  local recompute = model.recompute
  local succeeded, problem = pcall(advance, run, opts)
  model.recompute = recompute
  model:eval()
  lumat.empty_cache() -- the steps have widened it
  check.relay(succeeded, problem)
  run:restore_best()
  return run:result()
end
