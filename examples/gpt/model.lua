--- A GPT: embeddings of tokens and positions, causal transformer blocks, and a linear head.
local generate = require "lumat.generate"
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
  local cache = nn.KVCache(self)
  local function last_logits(ids)
    return self(ids, { #ids }, { cache = cache }):row(#ids)
  end
  local function continuing(ids, count)
    return generate.Sequence {
      model = last_logits,
      ids = { unpack(ids, math.max(1, #ids - count + 1)) },
      cache = cache:truncate(0),
      sampler = generate.sampling.random { generate.sampling.temperature(temperature) },
      max_length = self.window + 1,
    }
  end
  local sequence = continuing(prompt, self.window)
  return function()
    -- The positions end with the window, so a full one starts again from its later half.
    if sequence.reason then
      sequence = continuing(sequence.ids, math.ceil(self.window / 2))
    end
    return assert(sequence:next_id())
  end
end

return GPT
