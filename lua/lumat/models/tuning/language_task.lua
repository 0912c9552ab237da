--- Tuning a language model, on the assistant's turns of conversations or on plain texts.
local chat_inputs = require "lumat.chat.inputs"
local check = require "lumat.check"
local sum_of_parts = require "lumat.grad.sum_of_parts"

---@class lumat.LanguageTask: lumat.TuningTask
local task = {}

--- Ids, and the first and last place of each stretch that is to be predicted.
---@alias lumat.TuningSequence { ids: integer[], spans: integer[][] }

---@param a integer[]
---@param b integer[]
---@return integer
local function common_length(a, b)
  local length = 0
  while a[length + 1] and a[length + 1] == b[length + 1] do
    length = length + 1
  end
  return length
end

--- The conversation up to one of the assistant's messages. What counts of it starts after the
--- prompt that `chat` would give the model, and ends with the token that ends the turn.
---@param call string
---@param model nn.Class
---@param example table
---@param number integer of that message
---@return integer[] ids, integer[] span
local function turn_of(call, model, example, number)
  local function encode(count, add_generation_prompt)
    local opts =
      { tools = example.tools, variables = { add_generation_prompt = add_generation_prompt } }
    local messages = table.move(example.messages, 1, count, 1, {})
    return model.chat_template:encode(call, model.tokenizer, messages, opts)
  end
  local prompt, ids, end_of_turn = encode(number - 1, true), encode(number, false)
  local first, last = common_length(prompt, ids) + 1, #ids
  -- The prompt's end may differ from the answer's start, but the messages before it must not.
  if first <= #prompt and first < #encode(number - 1, false) then
    check.fail(
      call,
      "the chat template rewrites the earlier messages when message %d follows",
      number
    )
  end
  for place = first, #ids do
    last = ids[place] == end_of_turn and place or last
  end
  return table.move(ids, 1, last, 1, {}), { first, last }
end

--- One sequence, unless the template writes a turn otherwise once later ones follow it, as those do
--- that drop the reasoning. Such a turn then gets a sequence of its own.
---@param call string
---@param model nn.Class
---@param example table
---@return lumat.TuningSequence[]
local function conversation_of(call, model, example)
  check.options(call, chat_inputs.OPTIONS, { tools = example.tools })
  chat_inputs.check_messages(call, example.messages)
  local sequences = {}
  for number, message in ipairs(example.messages) do
    if message.role == "assistant" and number > 1 then
      local ids, span = turn_of(call, model, example, number)
      local latest = sequences[#sequences]
      if not latest or common_length(latest.ids, ids) < #latest.ids then
        latest = { spans = {} }
        sequences[#sequences + 1] = latest
      end
      latest.ids, latest.spans[#latest.spans + 1] = ids, span
    end
  end
  if not sequences[1] then
    check.fail(
      call,
      'no message with the role "assistant" follows another, so there is nothing to learn'
    )
  end
  return sequences
end

--- With the end token after it, so that the model learns to stop.
---@param call string
---@param model nn.Class
---@param text any
---@return lumat.TuningSequence
local function text_of(call, model, text)
  check.argument(call, "text, without messages,", text, check.STRING)
  local ids = model.tokenizer:encode(text, { max_length = model:counted_length() })
  ids[#ids + 1] = #ids < model:counted_length() and model.generation_config.end_ids[1] or nil
  return { ids = ids, spans = { { 2, #ids } } }
end

function task.prepare(call, model, example, truncate)
  local sequences = example.messages ~= nil and conversation_of(call, model, example)
    or { text_of(call, model, example.text) }
  local item = { sequences = sequences, tokens = 0, weight = 0 }
  for _, sequence in ipairs(sequences) do
    if truncate and #sequence.ids > model.context then
      sequence.ids = table.move(sequence.ids, 1, model.context, 1, {})
    end
    model:check_tokens(call, "it", sequence.ids, "; truncate = true would cut it")
    item.tokens = item.tokens + #sequence.ids
    for _, span in ipairs(sequence.spans) do
      span[1], span[2] = math.max(span[1], 2), math.min(span[2], #sequence.ids)
      item.weight = item.weight + math.max(span[2] - span[1] + 1, 0)
    end
  end
  if item.weight == 0 then
    check.fail(call, "it has no token to learn within the model's context of %d", model.context)
  end
  return item
end

--- The arguments of model:loss, and the number of tokens that count.
---@param items lumat.TuningItem[]
---@return integer[] ids, lumat.LossOptions opts, integer weight
local function joined(items)
  local ids, lengths, is_counted, ignore, weight = {}, {}, {}, {}, 0
  for _, item in ipairs(items) do
    for _, sequence in ipairs(item.sequences) do
      for _, span in ipairs(sequence.spans) do
        for place = span[1], span[2] do
          is_counted[#ids + place] = true
        end
      end
      table.move(sequence.ids, 1, #sequence.ids, #ids + 1, ids)
      lengths[#lengths + 1] = #sequence.ids
    end
    weight = weight + item.weight
  end
  for place = 1, #ids do
    ignore[#ignore + 1] = not is_counted[place] and place or nil
  end
  return ids, { lengths = lengths, ignore = ignore }, weight
end

function task.loss(model, parts)
  return sum_of_parts(#parts, function(number)
    local ids, opts, weight = joined(parts[number])
    return model:loss(ids, opts) * weight
  end)
end

return task
