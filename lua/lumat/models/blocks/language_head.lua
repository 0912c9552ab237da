--- From a decoder's last states to a logit for each token. While the model's field for the head is
--- empty, the head is tied: its weight is that of the token embeddings.
local Block = require "lumat.models.blocks.block"
local check = require "lumat.check"
local lumat = require "lumat"
local nn = require "lumat.nn"

local language_head = {}

language_head.DESCRIPTION = {
  head = Block.REQUIRED_PART,
  is_tied = { check.BOOLEAN, false },
  head_scale = { check.POSITIVE }, -- of its input
}

--- Gives the model a head of its own.
---@param model nn.Class
function language_head.untie(model)
  local embeddings = model:vocabulary()
  local head = nn.Linear(embeddings.size, embeddings.count, { bias = false }) --[[@as nn.Class]]
  head.instead_of_q4 = "q8"
  head.instead_of_q8, embeddings.instead_of_q8 = embeddings.instead_of_q8, nil
  model:put("head", head)
end

---@param model nn.Class
---@param states lumat.Matrix
---@return lumat.Matrix
function language_head.forward(model, states)
  local head = model:find("head")
  states = model.head_scale and states * model.head_scale or states
  return head and head(states) or lumat.linear(states, model:vocabulary().weight)
end

return language_head
