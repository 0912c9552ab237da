-- Tiny models that a spec can hold up, so that nothing depends on which thread is faster. While the
-- file `allowed` is in a model's folder, the model makes only that many calls, and with -1 it does
-- not finish loading. Each call adds its number of sequences to the file `calls`.
local ffi = require "ffi"
local lumat = require "lumat"
local models = require "lumat.models"

ffi.cdef 'int gated_usleep(unsigned microseconds) asm("usleep");'

local gated = {}

local function numbers_in(path)
  local file, numbers = io.open(path), {}
  for line in (file and file:read("*a") or ""):gmatch("(.-)\n") do
    numbers[#numbers + 1] = tonumber(line)
  end
  return numbers, file and file:close()
end

local function write_line(path, mode, number)
  local file = assert(io.open(path, mode))
  file:write(number, "\n")
  file:close()
end

-- It opens scopes meanwhile, as a long computation would.
function gated.wait_until(condition)
  local deadline = os.time() + 300
  while not lumat.scope(condition) do
    assert(os.time() < deadline, "waited in vain")
    ffi.C.gated_usleep(500)
  end
end

local function pass_gate(root, call)
  gated.wait_until(function()
    return (numbers_in(root .. "/allowed")[1] or call) >= call
  end)
end

-- A copy of one of lumat's families, whose models are gated.
function gated.family(model_type)
  local base, family = require("lumat.models.families." .. model_type), {}
  for field, value in pairs(base) do
    family[field] = field ~= "gguf" and value or nil
  end
  function family.build(config, folder)
    pass_gate(folder.root, 0)
    local model, count = base.build(config, folder), 0
    local forward = model.forward
    function model.forward(self, ids, opts)
      count = count + 1
      write_line(folder.root .. "/calls", "a", opts and opts.lengths and #opts.lengths or 1)
      pass_gate(folder.root, count)
      return forward(self, ids, opts)
    end
    return model
  end
  return family
end

function gated.register()
  models.register("gated_bert", require "spec.serve.gated_bert")
  models.register("gated_llama", require "spec.serve.gated_llama")
end

-- Writes the folder of a classifier ("bert") or of a language model that never ends ("llama").
function gated.write(root, family)
  local tiny = require "spec.support.tiny_models"
  local config = family == "bert"
      and { architectures = { "BertForSequenceClassification" }, num_labels = 3 }
    or { eos_token_id = {} }
  config.model_type = "gated_" .. family
  gated.register()
  return tiny.write(
    root,
    family,
    { config = config, files = { ["chat_template.jinja"] = tiny.CHATML } }
  )
end

-- Without a count, the gate is open.
function gated.allow(root, count)
  write_line(root .. "/next", "w", count or 1e9)
  assert(os.rename(root .. "/next", root .. "/allowed"))
end

function gated.calls(root)
  return (numbers_in(root .. "/calls"))
end

-- Waits until the model has begun so many calls.
function gated.await_calls(root, count)
  gated.wait_until(function()
    return #gated.calls(root) >= count
  end)
end

return gated
