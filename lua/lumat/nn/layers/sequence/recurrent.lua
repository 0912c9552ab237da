--- What LSTM and GRU share: stacked layers that run along packed sequences, in one direction or
--- both. Each direction of each layer is a pass, and a state has the passes side by side.
local Dropout = require "lumat.nn.layers.dropout"
local Layer = require "lumat.nn.layer"
local check = require "lumat.check"
local check_input = require "lumat.nn.layers.check_input"
local lumat = require "lumat"
local sequences = require "lumat.nn.sequences"
local weights = require "lumat.nn.weights"

local internal = require("lumat.native").internal

--- A class that inherits sets `cell`, `gate_count` and `state_names`.
local Recurrent = Layer.class("Recurrent")
Recurrent.takes_geometry = true

local OPTIONS = {
  num_layers = { check.SIZE, 1 },
  bidirectional = { check.BOOLEAN, false },
  bias = { check.BOOLEAN, true },
  dropout = { check.FRACTION, 0 },
}

-- More would be a mistake, and making them would take minutes.
local MOST_LAYERS = 1000

--- How PyTorch's names of a pass's parameters end.
---@param layer integer
---@param direction integer
---@return string
local function suffix_of(layer, direction)
  return ("_l%d%s"):format(layer - 1, direction == 2 and "_reverse" or "")
end

---@param input_size integer
---@param size integer
---@param ... nn.RecurrentOptions?
function Recurrent:init(input_size, size, ...)
  self.input_size = check.argument(self.class_name, "the input size", input_size, check.SIZE)
  self.size = check.argument(self.class_name, "the hidden size", size, check.SIZE)
  local opts = check.options(self.class_name, OPTIONS, ...)
  if opts.num_layers > MOST_LAYERS then
    local format = "num_layers must be at most %d, got %.14g"
    check.fail(self.class_name, format, MOST_LAYERS, opts.num_layers)
  end
  self.num_layers, self.bidirectional = opts.num_layers, opts.bidirectional
  self.dropout = opts.dropout > 0 and Dropout(opts.dropout) or nil
  local width = self.gate_count * size
  for layer = 1, self.num_layers do
    for direction = 1, self:directions() do
      local suffix = suffix_of(layer, direction)
      local inputs = layer == 1 and input_size or self:directions() * size
      self["weight_ih" .. suffix] = weights.matrix(width, inputs, size)
      self["weight_hh" .. suffix] = weights.matrix(width, size, size)
      self["bias_ih" .. suffix] = opts.bias and weights.vector(width, size) or nil
      self["bias_hh" .. suffix] = opts.bias and weights.vector(width, size) or nil
    end
  end
end

---@return integer
function Recurrent:directions()
  return self.bidirectional and 2 or 1
end

---@return string
function Recurrent:settings_text()
  local layers = self.num_layers > 1 and (", %d layers"):format(self.num_layers) or ""
  local directions = self.bidirectional and ", bidirectional" or ""
  return ("%d, %d%s%s"):format(self.input_size, self.size, layers, directions)
end

---@param self nn.Class
---@param state any
---@param count integer of the sequences
local function check_state(self, state, count)
  local names, call = self.state_names, self.class_name
  if type(state) ~= "table" then
    local format = "the state must be a table with %s, got %s"
    check.fail(call, format, table.concat(names, " and "), check.describe(state))
  elseif state.cache then
    check.fail(call, "a recurrent layer takes no cache; give it the state that it last returned")
  end
  local width = self.num_layers * self:directions() * self.size
  for _, name in ipairs(names) do
    local part = check.argument(call, "state." .. name, state[name], check.MATRIX)
    if part:nrow() ~= count or part:ncol() ~= width then
      local format = "state.%s is %s, but must be %dx%d, with a row for each sequence"
      check.fail(call, format, name, check.shape(part), count, width)
    end
  end
end

--- Block number `k` of each matrix, side by side.
---@param self nn.Class
---@param matrices lumat.Matrix[]
---@param k integer
---@return lumat.Matrix
local function joined_blocks(self, matrices, k)
  local blocks = {}
  for position, matrix in ipairs(matrices) do
    blocks[position] = matrix:cols((k - 1) * self.size + 1, k * self.size)
  end
  return lumat.concat_cols(blocks)
end

--- The states here have the parts side by side.
---@param self nn.Class
---@param layer integer
---@param direction integer
---@param x lumat.Matrix
---@param lengths integer[]
---@param first_state? lumat.Matrix
---@return lumat.Matrix y
---@return lumat.Matrix last_state
local function run_pass(self, layer, direction, x, lengths, first_state)
  local suffix = suffix_of(layer, direction)
  local weight_hh, bias_hh = self["weight_hh" .. suffix], self["bias_hh" .. suffix]
  local bias_ih = self["bias_ih" .. suffix]
  if bias_hh and self.cell == "LSTM" then -- whose gates only see the sum
    bias_ih, bias_hh = bias_ih + bias_hh, nil
  end
  local projected = lumat.linear(x, self["weight_ih" .. suffix], bias_ih)
  local result =
    internal.recur(self.cell, lengths, direction == 2, weight_hh, bias_hh, projected, first_state)
  if not internal.is_recording() then
    projected:free()
  end
  local last_state = result:rows(x:nrow() + 1):reshape(#lengths, #self.state_names * self.size)
  return result:rows(1, x:nrow()), last_state
end

---@param x lumat.Matrix
---@param lengths? integer[]
---@param state? nn.RecurrentState zeros unless given
---@return lumat.Matrix y
---@return integer[]? lengths
---@return nn.RecurrentState state
function Recurrent:forward(x, lengths, state, ...)
  check_input(self, x, self.weight_ih_l0)
  if type(lengths) == "table" and rawget(lengths, "h") then
    check.fail(self.class_name, "the state comes third, as in layer(x, nil, state)")
  end
  local checked_lengths = sequences.lengths(self.class_name, lengths, x)
  check.no_more(self.class_name, ...)
  local first_parts, last_states = {}, {}
  if state ~= nil then
    check_state(self, state, #checked_lengths)
    for k, name in ipairs(self.state_names) do
      first_parts[k] = state[name]
    end
  end
  for layer = 1, self.num_layers do
    x = layer > 1 and self.dropout and self.dropout(x) or x
    local outputs = {}
    for direction = 1, self:directions() do
      local pass = #last_states + 1
      local first_state = state and joined_blocks(self, first_parts, pass)
      outputs[direction], last_states[pass] =
        run_pass(self, layer, direction, x, checked_lengths, first_state)
    end
    x = self.bidirectional and lumat.concat_cols(outputs) or outputs[1]
  end
  local last_state = {}
  for k, name in ipairs(self.state_names) do
    last_state[name] = joined_blocks(self, last_states, k)
  end
  return x, lengths, last_state
end

return Recurrent
