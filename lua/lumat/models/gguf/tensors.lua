--- The tensors of a GGUF file under transformers' names, read as from a lumat.File.
local check = require "lumat.check"
local settings = require "lumat.models.loading.settings"

---@class lumat.GgufTensors
---@field private file lumat.File|nn.TableSource
---@field private layout lumat.GgufLayout
---@field private stored_names table<string, string> by transformers' names
---@field rope_factors? number[] by which each pair's frequency is divided
local Tensors = {}
Tensors.__index = Tensors

Tensors.ROPE_FACTORS = "rope_freqs.weight"

local OUTER = {
  ["model.embed_tokens"] = "token_embd",
  ["model.norm"] = "output_norm",
  lm_head = "output",
}
local IN_LAYER = {
  input_layernorm = "attn_norm",
  ["self_attn.q_proj"] = "attn_q",
  ["self_attn.k_proj"] = "attn_k",
  ["self_attn.v_proj"] = "attn_v",
  ["self_attn.o_proj"] = "attn_output",
  ["self_attn.q_norm"] = "attn_q_norm",
  ["self_attn.k_norm"] = "attn_k_norm",
  post_attention_layernorm = "ffn_norm",
  ["mlp.gate_proj"] = "ffn_gate",
  ["mlp.up_proj"] = "ffn_up",
  ["mlp.down_proj"] = "ffn_down",
}

--- A function from one naming to the other, which gives nil for a name that it does not know.
---@param outer table<string, string>
---@param in_layer table<string, string>
---@param layer_pattern string
---@param new_prefix string
---@return fun(name: string): string?
local function translator(outer, in_layer, layer_pattern, new_prefix)
  return function(name)
    local owner, kind = name:match("^(.*)(%.%a+)$")
    local number, part = (owner or ""):match(layer_pattern .. "%.(%d+)%.(.*)")
    local new_owner = outer[owner]
      or in_layer[part] and new_prefix .. number .. "." .. in_layer[part]
    return new_owner and new_owner .. kind
  end
end

---@param names table<string, string>
---@return table<string, string>
local function inverse(names)
  local result = {}
  for from, to in pairs(names) do
    result[to] = from
  end
  return result
end

---@param layout lumat.GgufLayout
---@return fun(name: string): string? to_gguf
---@return fun(name: string): string? from_gguf
function Tensors.translators(layout)
  local in_layer = settings.flattened { IN_LAYER, layout.tensors }
  return translator(OUTER, in_layer, "^model%.layers", "blk."),
    translator(inverse(OUTER), inverse(in_layer), "^blk", "model.layers.")
end

--- What GGUF has added to the tensor of that name.
---@param layout lumat.GgufLayout
---@param stored_name string
---@return number?
function Tensors.offset(layout, stored_name)
  return stored_name:find("norm%.weight$") and layout.norm_offset
end

-- The largest head has so many pairs.
local MOST_ROPE_FACTORS = 2 ^ 15

---@param folder lumat.GgufFolder
---@param file lumat.File|nn.TableSource
---@return number[]
local function read_rope_factors(folder, file)
  local row = file:read(Tensors.ROPE_FACTORS, { dtype = "double", device = "cpu" })
  local is_row = row:nrow() == 1 and row:ncol() > 0 and row:ncol() <= MOST_ROPE_FACTORS
  if not (is_row and row:min() > 0 and row:max() < math.huge) then
    folder:fail("%s must be a short list of positive numbers", Tensors.ROPE_FACTORS)
  end
  return row:totable()[1]
end

---@param folder lumat.GgufFolder
---@param file lumat.File|nn.TableSource
---@param layout lumat.GgufLayout
---@return lumat.GgufTensors
function Tensors.new(folder, file, layout)
  local self = setmetatable({ file = file, layout = layout, stored_names = {} }, Tensors)
  local _, from_gguf = Tensors.translators(layout)
  for _, name in ipairs(file:names()) do
    if name == Tensors.ROPE_FACTORS and layout.has_rope_factors then
      self.rope_factors = read_rope_factors(folder, file)
    else
      local own = from_gguf(name)
        or folder:fail("the tensor %s is not implemented", check.describe(name))
      self.stored_names[own] = name
    end
  end
  return self
end

---@param name string
---@return boolean
function Tensors:has(name)
  return self.stored_names[name] ~= nil
end

---@return string[]
function Tensors:names()
  return check.sorted_keys(self.stored_names)
end

---@param name string
---@return any
function Tensors:shape(name)
  return self.file:shape(self.stored_names[name])
end

---@param name string
---@return string
function Tensors:dtype(name)
  return self.file:dtype(self.stored_names[name])
end

---@param name string
---@param opts lumat.ReadOptions
---@return any weight
function Tensors:read(name, opts)
  local stored_name = self.stored_names[name]
  local offset = Tensors.offset(self.layout, stored_name)
  if offset then
    return self.file:read(stored_name, { dtype = "float", device = opts.device }) - offset
  end
  return self.file:read(stored_name, opts)
end

return Tensors
