--- One run of models.tune. A step's batch and its random draws follow from the seed and the step's
--- number alone, so a run can go on from any step.
local check = require "lumat.check"
local internal = require("lumat.native").internal
local lumat = require "lumat"
local members = require "lumat.nn.members"
local nn = require "lumat.nn"

local WARMUP_SHARE, MOST_GRADIENT_NORM = 0.1, 1

-- The backward pass needs about 100 bytes for each token, layer and column of the states.
local ACTIVATIONS_IN_A_GIGABYTE = 1e7
-- With fewer, products are slow, and more gain nothing.
local LEAST_PART_TOKENS, MOST_PART_TOKENS = 512, 4096

local DRAWS_IN_A_STREAM = 2 ^ 22
local CPU_DOUBLES = { dtype = "double", device = "cpu" }

--- All of a run that is no matrix and changes.
---@class lumat.TuningState
---@field seed integer
---@field step integer how many have been taken
---@field loss_sum number of this epoch's steps
---@field best? { loss: number, accuracy: number?, step: integer, epoch: integer }

---@class lumat.TuningRun
---@field call string
---@field model nn.Class
---@field task lumat.TuningTask
---@field items lumat.TuningItem[] with those that a fraction holds out
---@field opts table
---@field state lumat.TuningState
---@field params table<string, lumat.Matrix>
---@field weights table<string, lumat.Matrix> all that a step may change
---@field best_weights table<string, lumat.Matrix>
---@field optimizer nn.OptimizerBase
---@field held_out integer
---@field steps_per_epoch integer
---@field steps integer
---@field order? { epoch: integer, items: lumat.TuningItem[] }
local Run = {}
Run.__index = Run

--- As in transformers, biases and the gains of norms do not decay.
---@param params table<string, lumat.Matrix>
---@param opts table
---@param steps integer
---@return any
local function optimizer_for(params, opts, steps)
  local vectors, warmup = {}, math.floor(WARMUP_SHARE * steps)
  for key, matrix in pairs(params) do
    vectors[key] = matrix:nrow() == 1 and matrix or nil
  end
  return nn.AdamW(params, {
    lr = opts.lr,
    weight_decay = opts.weight_decay,
    groups = { next(vectors) and { params = vectors, weight_decay = 0 } },
    schedule = nn.schedule { warmup = warmup, cosine = steps },
  })
end

--- The parameters, and the buffers of any layers that the script has added.
---@param model nn.Class
---@return table<string, lumat.Matrix>
local function weights_of(model)
  local weights = model:parameters()
  for _, entry in ipairs(members.entries(model)) do
    local is_buffer = not (entry.role.is_trained or entry.role.is_pretrained)
    if is_buffer and check.is_live_matrix(entry.matrix) then
      weights[entry.name] = entry.matrix
    end
  end
  return weights
end

---@param call string
---@param model nn.Class
---@param task lumat.TuningTask
---@param items lumat.TuningItem[]
---@param opts table those of models.tune, with any validation examples prepared
---@return lumat.TuningRun
function Run.new(call, model, task, items, opts)
  local self = { call = call, model = model, task = task, items = items, opts = opts }
  local fraction = type(opts.validation) == "number" and opts.validation
  self.held_out = fraction and math.max(1, math.floor(fraction * #items + 0.5)) or 0
  if self.held_out >= #items then
    check.fail(call, "validation = %s leaves none of the %d examples to train on", fraction, #items)
  end
  self.steps_per_epoch = math.ceil((#items - self.held_out) / opts.batch_size)
  self.steps, self.params = opts.epochs * self.steps_per_epoch, model:parameters()
  self.weights, self.optimizer = weights_of(model), optimizer_for(self.params, opts, self.steps)
  local seed = opts.seed or math.floor(lumat.rand(1, 1, CPU_DOUBLES):item() * 2 ^ 31)
  self.state, self.best_weights = { seed = seed, step = 0, loss_sum = 0 }, {}
  return setmetatable(self, Run)
end

--- Calls f in a scope, with random numbers of its own. The script's sequence stays where it is.
---@param stream integer 0 for holding out, odd for an epoch's order, and even for a step
---@param f function
---@return any
function Run:drawing(stream, f, ...)
  local outer = lumat.random_state()
  lumat.set_random_state { seed = self.state.seed, draws = stream * DRAWS_IN_A_STREAM }
  internal.widen_cache(true) -- fresh memory for each step's activations would cost a sixth more
  local succeeded, result = pcall(lumat.scope, f, ...)
  internal.widen_cache(false)
  lumat.set_random_state(outer)
  return check.relay(succeeded, result)
end

---@generic T
---@param list T[]
---@return T[]
local function shuffled(list)
  local result = {}
  for k, row in ipairs(lumat.randperm(#list, { device = "cpu" }):totable()) do
    result[k] = list[row[1]]
  end
  return result
end

--- The items to train on, and those to validate with.
---@return lumat.TuningItem[], lumat.TuningItem[]?
function Run:divided()
  if self.held_out == 0 then
    return self.items, self.opts.validation
  end
  local all = self:drawing(0, shuffled, self.items)
  return table.move(all, self.held_out + 1, #all, 1, {}), table.move(all, 1, self.held_out, 1, {})
end

--- The number of tokens whose activations take about a gigabyte.
---@return number
function Run:tokens_that_fit()
  local width, depth = self.model:vocabulary().weight:ncol(), #self.model:part("layers")
  return ACTIVATIONS_IN_A_GIGABYTE / (width * depth)
end

--- A batch, in parts of a limited number of tokens.
---@class lumat.TuningBatch
---@field [integer] lumat.TuningItem[]
---@field tokens integer
---@field most_tokens integer of a part
---@field weight integer

---@param items lumat.TuningItem[]
---@param number integer of the batch
---@return lumat.TuningBatch
function Run:batch_of(items, number)
  local limit = self.opts.batch_tokens
    or math.min(math.max(self:tokens_that_fit(), LEAST_PART_TOKENS), MOST_PART_TOKENS)
  local batch, in_part = { tokens = 0, most_tokens = 0, weight = 0 }, math.huge
  local size = self.opts.batch_size
  for k = (number - 1) * size + 1, math.min(number * size, #items) do
    local item = items[k]
    if in_part + item.tokens > limit then
      batch[#batch + 1], in_part = {}, 0
    end
    table.insert(batch[#batch], item)
    in_part, batch.tokens = in_part + item.tokens, batch.tokens + item.tokens
    batch.most_tokens, batch.weight =
      math.max(batch.most_tokens, in_part), batch.weight + item.weight
  end
  return batch
end

---@param loss number
---@return number loss
function Run:finite(loss)
  if loss * 0 ~= 0 then
    check.fail(
      self.call,
      "the loss is %s after %d steps; try a lower lr",
      math.abs(loss),
      self.state.step
    )
  end
  return loss
end

---@param batch lumat.TuningBatch
---@return number loss
function Run:learn(batch)
  local model, recompute = self.model, self.opts.recompute
  if not model.training then
    model:train()
  end
  model.recompute = recompute or recompute == nil and batch.most_tokens > self:tokens_that_fit()
  local loss, grads = lumat.grad(function()
    return self.task.loss(model, batch, self.opts.truncate) / batch.weight
  end, self.params)
  local value = self:finite(loss:item())
  nn.clip_grad_norm(grads, MOST_GRADIENT_NORM)
  self.optimizer:step(grads)
  return value
end

---@param items lumat.TuningItem[]
---@return { loss: number, accuracy: number? }
function Run:evaluate(items)
  local loss_sum, weight, right = 0, 0, nil
  local function add(batch)
    local loss, own_right = self.task.loss(self.model, batch, self.opts.truncate)
    loss_sum, weight = loss_sum + loss:item(), weight + batch.weight
    right = own_right and (right or 0) + own_right
  end
  self.model:eval()
  for number = 1, math.ceil(#items / self.opts.batch_size) do
    lumat.scope(add, self:batch_of(items, number))
  end
  return { loss = self:finite(loss_sum / weight), accuracy = right and right / #items }
end

--- Keeps the weights if their accuracy is the highest so far, or as high with a lower loss.
---@param found { loss: number, accuracy: number? }
---@param epoch integer
function Run:keep_if_best(found, epoch)
  local best = self.state.best
  local gain = best and (found.accuracy or 0) - (best.accuracy or 0)
  if best and (gain < 0 or gain == 0 and found.loss >= best.loss) then
    return
  end
  self.state.best =
    { loss = found.loss, accuracy = found.accuracy, step = self.state.step, epoch = epoch }
  for key, weights in pairs(self.weights) do
    local place = { dtype = weights:dtype(), device = "cpu" }
    local copy = self.best_weights[key] or lumat.empty(weights:nrow(), weights:ncol(), place):keep()
    self.best_weights[key] = copy:copy(weights)
  end
end

function Run:restore_best()
  for key, weights in pairs(self.best_weights) do
    self.weights[key]:copy(weights)
  end
end

---@return boolean
function Run:is_finished()
  return self.state.step == self.steps
end

---@return lumat.TuneProgress
function Run:take_step()
  local state, step = self.state, self.state.step + 1
  local epoch, number =
    math.ceil(step / self.steps_per_epoch), (step - 1) % self.steps_per_epoch + 1
  if not self.order or self.order.epoch ~= epoch then
    self.order = { epoch = epoch, items = self:drawing(2 * epoch - 1, shuffled, (self:divided())) }
  end
  local batch = self:batch_of(self.order.items, number)
  local loss = self:drawing(2 * step, self.learn, self, batch)
  state.step, state.loss_sum = step, loss + (number > 1 and state.loss_sum or 0)
  local progress = { step = step, steps = self.steps, epoch = epoch, epochs = self.opts.epochs }
  progress.loss, progress.tokens = loss, batch.tokens
  progress.lr = self.opts.lr * self.optimizer.rate_factor(step)
  if number == self.steps_per_epoch and self.opts.validation then
    progress.validation = self:evaluate(select(2, self:divided()))
    self:keep_if_best(progress.validation, epoch)
  end
  if self:is_finished() then
    self:restore_best()
  end
  return progress
end

---@return lumat.TuneResult
function Run:result()
  local state = self.state
  return {
    step = state.step,
    steps = self.steps,
    finished = self:is_finished(),
    loss = state.loss_sum / ((state.step - 1) % self.steps_per_epoch + 1),
    validation = state.best,
  }
end

return Run
