--- A GPT: embeddings of tokens and positions, causal transformer blocks, and a linear head.
local lumat = require "lumat"
local nn = require "lumat.nn"

local GPT = nn.class("GPT")

--- `window` is the most tokens in a sequence.
---@alias GPTShape { window: integer, width: integer, heads: integer, layers: integer }

---@param vocabulary integer how many different tokens there are
---@param shape GPTShape
---@param dropout number
function GPT:init(vocabulary, shape, dropout)
  self.window = shape.window
  self.tokens = nn.Embedding(vocabulary, shape.width)
  self.positions = nn.Embedding(shape.window, shape.width)
  self.blocks = {}
  for k = 1, shape.layers do
    self.blocks[k] = nn.TransformerEncoderLayer(shape.width, shape.heads, {
      dim_feedforward = 4 * shape.width,
      dropout = dropout,
      activation = "gelu",
      norm_first = true,
      causal = true,
    })
  end
  self.norm = nn.LayerNorm(shape.width)
  self.head = nn.Linear(shape.width, vocabulary)
  -- Small embeddings, as in GPT-2, let the blocks have an effect from the start.
  for _, embedding in ipairs { self.tokens, self.positions } do
    embedding.weight:copy(0.02 * embedding.weight)
  end
end

--- For each token, the logits of the next one.
---@param ids lumat.Indices the sequences, one after another
---@param lengths integer[]
---@param opts? { cache: nn.KVCache } with a cache, the one sequence goes on from earlier calls
---@return lumat.Matrix
function GPT:forward(ids, lengths, opts)
  local positions, before = {}, opts and opts.cache:length() or 0
  for _, length in ipairs(lengths) do
    for position = before + 1, before + length do
      positions[#positions + 1] = position
    end
  end
  local x = self.tokens(ids) + self.positions(positions)
  for _, block in ipairs(self.blocks) do
    x = block(x, lengths, opts)
  end
  return self.head(self.norm(x))
end

--- An endless iterator over random tokens that follow the prompt.
---@param prompt integer[] at least one token
---@param temperature number
---@return fun(): integer
function GPT:sampler(prompt, temperature)
  local ids = { unpack(prompt, math.max(1, #prompt - self.window + 1)) }
  local cache, unread = nn.KVCache(self), #ids
  local function next_token()
    -- The positions end with the window, so a full one starts again from its later half.
    if cache:length() + unread > self.window then
      cache:truncate(0)
      unread = math.ceil(self.window / 2)
    end
    local logits = self({ unpack(ids, #ids - unread + 1) }, { unread }, { cache = cache })
    ids[#ids + 1] = lumat.softmax(logits:row(unread) / temperature):rowsample():item()
    unread = 1
    return ids[#ids]
  end
  return function()
    return lumat.scope(next_token)
  end
end

return GPT
