--- A run as three files: the model's and the optimizer's, named by the step, and an index.
--- The index is written last and names the step, so a stop at any moment leaves a whole set.
local lumat = require "lumat"

---@class Checkpoint
---@field prefix string how the paths start
---@field settings table<string, string> what a resumed run must share with the saved one
---@field step integer the saved one, or 0
local Checkpoint = {}
Checkpoint.__index = Checkpoint

---@param prefix string
---@param shape GPTShape
---@param alphabet string[]
---@return Checkpoint
function Checkpoint.new(prefix, shape, alphabet)
  local settings = {}
  for name, value in pairs(shape) do
    settings[name] = tostring(value)
  end
  -- In hexadecimal, since metadata must be UTF-8 and a text need not be.
  settings.alphabet = table.concat(alphabet):gsub(".", function(byte)
    return ("%02x"):format(byte:byte())
  end)
  return setmetatable({ prefix = prefix, settings = settings, step = 0 }, Checkpoint)
end

---@param part "model"|"optimizer"
---@param step integer
---@return string
function Checkpoint:path(part, step)
  return ("%s.%d.%s.safetensors"):format(self.prefix, step, part)
end

---@param model nn.Layer
---@param optimizer nn.Optimizer
function Checkpoint:save(model, optimizer)
  model:save(self:path("model", optimizer.steps))
  optimizer:save(self:path("optimizer", optimizer.steps), { random_state = true })
  local index = { step = lumat.full(1, 1, optimizer.steps, { dtype = "int", device = "cpu" }) }
  lumat.save(self.prefix .. ".safetensors", index, { metadata = self.settings })
  os.remove(self:path("model", self.step))
  os.remove(self:path("optimizer", self.step))
  self.step = optimizer.steps
end

--- Loads the saved run, if there is one.
---@param model nn.Layer
---@param optimizer nn.Optimizer
function Checkpoint:resume(model, optimizer)
  local path = self.prefix .. ".safetensors"
  local file = io.open(path)
  if not file then
    return
  end
  file:close()
  local index = lumat.open(path)
  local saved, step = index:metadata(), index:read("step"):item()
  index:close()
  for name, value in pairs(self.settings) do
    if saved[name] ~= value then
      local cause = name == "alphabet" and "on another text"
        or ("with --%s %s, not %s"):format(name, saved[name], value)
      error(("%s was trained %s"):format(path, cause), 0)
    end
  end
  model:load(self:path("model", step))
  optimizer:load(self:path("optimizer", step))
  self.step = step
  print(("resuming after step %d"):format(step))
end

return Checkpoint
