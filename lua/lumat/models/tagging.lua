--- model:tag: from the likeliest label of each token to the entities of a text. A word has the
--- label of its first token, since taggers are usually trained on no others.
local Folder = require "lumat.models.loading.folder"
local check = require "lumat.check"
local lumat = require "lumat"

local tagging = {}

-- Of a window, at each end: the tokens there see too little, and take their labels from another.
local MARGIN = 1 / 8

--- The tokens that the model expects before a text, and those after it.
---@param tokenizer lumat.Tokenizer
---@return integer[] before, integer[] after
local function marks_of(tokenizer)
  local ids, offsets = tokenizer:encode("a", { offsets = true })
  local before, after, has_text = {}, {}, false
  for k, id in ipairs(ids) do
    has_text = has_text or offsets[k][2] > 0
    if offsets[k][2] == 0 then
      table.insert(has_text and after or before, id)
    end
  end
  return before, after
end

---@param model nn.Class
---@param ids integer[] of one window
---@return integer[] columns, number[] probabilities of each token's likeliest label
local function likeliest_in(model, ids)
  local probabilities = model:logits((model(ids))):softmax()
  return probabilities:rowargmax():trans():totable()[1], probabilities:rowmax():trans():totable()[1]
end

--- The same for any number of tokens without marks, which are read in overlapping windows.
---@param model nn.Class
---@param call string
---@param ids integer[]
---@return integer[] columns, number[] probabilities
local function likeliest(model, call, ids)
  local before, after = marks_of(model.tokenizer)
  local size, columns, scores = math.max(model.context - #before - #after, 1), {}, {}
  local margin = math.floor(size * MARGIN)
  while #columns < #ids do
    local last = math.min(math.max(#columns - margin, 0) + size, #ids)
    local first = math.max(last - size + 1, 1)
    local window = table.move(ids, first, last, #before + 1, { unpack(before) })
    model:check_tokens(call, "the text", table.move(after, 1, #after, #window + 1, window))
    local own_columns, own_scores = lumat.scope(likeliest_in, model, window)
    for k = #columns + 1, last < #ids and last - margin or last do
      columns[k], scores[k] =
        own_columns[#before + 1 + k - first], own_scores[#before + 1 + k - first]
      if scores[k] ~= scores[k] then
        check.fail(call, "a logit is not finite; are the model's weights all finite?")
      end
    end
  end
  return columns, scores
end

--- The UTF-8 of digits, and of the letters of scripts that put spaces between words.
local LETTERS = { "^[0-9A-Za-z\xC3-\xDF]", "^\xE0[\xA0-\xB7]", "^\xE1[\x83-\x9D\xA0-\xBF]" }

---@param text string
---@param place integer of any byte of the character
---@return boolean
local function is_letter(text, place)
  for _ = 1, 3 do
    place = place > 1 and text:find("^[\x80-\xBF]", place) and place - 1 or place
  end
  return (
    text:find(LETTERS[1], place)
    or text:find(LETTERS[2], place)
    or text:find(LETTERS[3], place)
  ) ~= nil
end

--- Whether the token goes on with the word before it. WordPiece tells that; with other tokenizers
--- it does so between two letters, within a character, or after a token that is the word's space.
---@param tokenizer lumat.Tokenizer
---@param text string
---@param ids integer[]
---@param offsets integer[][]
---@param k integer
---@return boolean
local function continues_word(tokenizer, text, ids, offsets, k)
  local model, first = tokenizer.description.model, offsets[k][1]
  if model.type == "WordPiece" then
    local prefix = model.continuing_subword_prefix or "##"
    return tokenizer:token(ids[k]):sub(1, #prefix) == prefix
  end
  local end_of_previous = offsets[k - 1][2]
  return not tokenizer:bytes(ids[k]):find("^%s")
    and (
      first <= end_of_previous
      or tokenizer:bytes(ids[k - 1]) == " "
      or first == end_of_previous + 1 and is_letter(text, first - 1) and is_letter(text, first)
    )
end

--- Iterates over each word's first token, and its first and last byte without spaces.
---@param tokenizer lumat.Tokenizer
---@param text string
---@param ids integer[]
---@param offsets integer[][]
---@return function
local function words_of(tokenizer, text, ids, offsets)
  local done = 0
  return function()
    while done < #ids do
      local token = done + 1
      repeat
        done = done + 1
      until done == #ids or not continues_word(tokenizer, text, ids, offsets, done + 1)
      local first, last = offsets[token][1], offsets[done][2]
      local start = text:sub(first, last):find("%S")
      if start then
        return token, first + start - 1, last
      end
    end
  end
end

--- The letters before a label's name that start an entity, and those that end one.
local STARTS, ENDS = { B = true, S = true, U = true }, { E = true, L = true, S = true, U = true }

---@param model nn.Class
---@param call string
---@param text string
---@param opts lumat.TextOptions
---@return lumat.Entity[]
function tagging.entities(model, call, text, opts)
  local tokenizer, entities, open, count = model.tokenizer, {}, nil, 0
  local room = opts.truncate and math.max(model.context - #tokenizer:encode(""), 1) or nil
  local ids, offsets = tokenizer:encode(
    text,
    { marks = false, offsets = true, special = opts.special, max_length = room }
  )
  local columns, scores = likeliest(model, call, ids)
  for token, first, last in words_of(tokenizer, text, ids, offsets) do
    local label = (model.labels or {})[columns[token]] or Folder.numbered_label(columns[token])
    local letter, name = label:match("^([BIELSU])%-(.+)")
    name = name or label
    if name == "O" then
      open = nil
    elseif open and open.label == name and not STARTS[letter] then
      count = count + 1
      open.last, open.score = last, open.score + (scores[token] - open.score) / count
    else
      open, count = { label = name, first = first, last = last, score = scores[token] }, 1
      entities[#entities + 1] = open
    end
    open = not ENDS[letter] and open or nil
  end
  return entities
end

return tagging
