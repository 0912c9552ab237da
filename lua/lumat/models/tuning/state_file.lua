--- The checkpoint of models.tune. It is one file, so that replacing it is one step. Its tensors are
--- the trained weights, the optimizer's averages and the best weights so far. Its metadata hold the
--- run's `state`, and an `identity` that tells it from other runs.
local check = require "lumat.check"
local folder_update = require "lumat.models.loading.folder_update"
local internal = require("lumat.native").internal
local json = require "lumat.json"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local tensor_file = require "lumat.nn.checkpoint.tensor_file"
local validate = require "lumat.nn.checkpoint.validate"

local state_file = {}

local KIND = "tuning"
local AVERAGES = { "exp_avg", "exp_avg_sq" }

local NUMBER = check.kind("a number", function(value)
  return type(value) == "number"
end)
local STATE = {
  seed = { check.COUNT, required = true },
  step = { check.COUNT, required = true },
  loss_sum = { NUMBER, required = true },
  best = { check.TABLE },
}

-- Their product is below 2^53, so a hash is exact.
local HASH_FACTOR, HASH_PRIME = 65599, 68719476731

--- For whole numbers, strings and tables of those. It only guards against a mix-up.
---@param value any
---@param hash number of what came before
---@return number
local function hashed(value, hash)
  if type(value) == "number" then
    return (hash * HASH_FACTOR + value) % HASH_PRIME
  elseif type(value) == "string" then
    for k = 1, #value do
      hash = (hash * HASH_FACTOR + value:byte(k)) % HASH_PRIME
    end
    return hashed(#value, hash)
  end
  local keys = check.sorted_keys(value)
  for _, key in ipairs(keys) do
    hash = hashed(value[key], hash)
  end
  return hashed(#keys, hash)
end

--- What stays the same while a model is tuned. Of each constant, one row stands for all.
---@param model nn.Class
---@return table
local function outline_of(model)
  local outline = { model.folder:match("[^/]*$"), model.labels or {} }
  for _, entry in ipairs(members.entries(model)) do
    local matrix = entry.matrix
    local row = entry.role.is_pretrained
        and not entry.role.is_trained
        and matrix:take_rows({ 1 }):totable()[1]
      or {}
    outline[#outline + 1] =
      { entry.name, check.shape(matrix), matrix:dtype(), table.concat(row, " ") }
  end
  members.walk(model, function(_, _, layer, key)
    outline[#outline + 1] = key == "lora_dropout" and ("%s %s"):format(layer:scale(), layer[key].p)
      or nil
  end)
  return outline
end

---@type table<lumat.TuningRun, table<string, number>>
local identities = setmetatable({}, { __mode = "k" })

---@param run lumat.TuningRun
---@return table<string, number>
local function identity_of(run)
  local opts = run.opts
  identities[run] = identities[run]
    or {
      model = hashed(lumat.scope(outline_of, run.model), 0),
      ["list of examples"] = hashed(run.items, 0),
      validation = hashed(run.held_out > 0 and run.held_out or opts.validation or {}, 0),
      ["number of epochs"] = opts.epochs,
      batch_size = opts.batch_size,
      lr = opts.lr,
      weight_decay = opts.weight_decay,
    }
  return identities[run]
end

--- Where the run holds each tensor that its file has in that state. The file of a finished run
--- has only the weights.
---@param run lumat.TuningRun
---@param state lumat.TuningState
---@return table<string, { holder: table, key: string, like: lumat.Matrix }> by the tensor's name
local function places_of(run, state)
  local places, is_under_way = {}, state.step > 0 and state.step < run.steps
  for key, weights in pairs(run.weights) do
    places["weights." .. key] = { holder = run.weights, key = key, like = weights }
    if is_under_way and state.best then
      places["best." .. key] = { holder = run.best_weights, key = key, like = weights }
    end
    for _, name in ipairs(is_under_way and run.params[key] and AVERAGES or {}) do
      places[name .. "." .. key] = { holder = run.optimizer.state[key], key = name, like = weights }
    end
  end
  return places
end

---@param path string
---@param run lumat.TuningRun
function state_file.write(path, run)
  local tensors = {}
  for name, place in pairs(places_of(run, run.state)) do
    tensors[name] = place.holder[place.key]
  end
  local metadata = { state = json.encode(run.state), identity = json.encode(identity_of(run)) }
  check.relay(pcall(internal.make_folders, path:match("^(.*/)") or ".", false))
  tensor_file.save(path, KIND, tensors, { metadata = metadata })
end

---@param path string
---@param run lumat.TuningRun
---@param metadata table<string, string>
---@return lumat.TuningState
local function read_state(path, run, metadata)
  ---@return any
  local function decoded(name)
    local is_valid, value = pcall(json.decode, metadata[name])
    return is_valid and type(value) == "table" and value
      or check.fail(run.call, "%s is no checkpoint of a run of tune", path)
  end
  local state =
    check.options(("%s: the state in %s"):format(run.call, path), STATE, decoded("state"))
  local saved, own = decoded("identity"), identity_of(run)
  local function require_same(name, is_same)
    if not is_same then
      check.fail(run.call, "%s is from a run with another %s; remove it to start anew", path, name)
    end
  end
  for _, name in ipairs(check.sorted_keys(own)) do
    require_same(name, saved[name] == own[name])
  end
  require_same("seed", state.seed == (run.opts.seed or state.seed))
  require_same("number of steps", state.step <= run.steps)
  return state
end

--- Checks the whole file before it changes the run.
---@param path string
---@param run lumat.TuningRun
---@param file lumat.File
local function restore(path, run, file)
  local state = read_state(path, run, file:metadata())
  local places, shapes = places_of(run, state), {}
  for name, place in pairs(places) do
    shapes[name] = { place.like:shape() }
  end
  validate.require_match(run.call, path, validate.compare(file, shapes))
  run.state, run.optimizer.steps = state, state.step
  for name, place in pairs(places) do
    -- The optimizer moves its averages to the device by itself.
    local values = file:read(name, { dtype = place.like:dtype(), device = "cpu" })
    if place.holder[place.key] then
      place.holder[place.key]:copy(values)
      values:free()
    else
      place.holder[place.key] = values:keep()
    end
  end
end

--- Brings the run and its model to where the file has them, if there is one.
---@param path string
---@param run lumat.TuningRun
function state_file.resume(path, run)
  if folder_update.exists(path) then
    tensor_file.with_open(run.call, path, KIND, function(file)
      restore(path, run, file)
    end)
  end
end

return state_file
