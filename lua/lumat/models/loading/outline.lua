--- Builds a model with placeholders for its weights, and checks that all of its folder fits it.
local check = require "lumat.check"
local fit = require "lumat.nn.fit"
local load_weights = require "lumat.models.loading.load_weights"
local members = require "lumat.nn.members"
local tokenizer = require "lumat.tokenizer"
local weights = require "lumat.nn.weights"

-- People add a token for padding and the like, and leave the model as it is.
local MOST_SURPLUS_TOKENS = 100

--- The context of a model that was saved with a shorter one than transformers has a key for.
local CONFIG = { lumat_context = { check.SIZE, math.huge } }

--- What the spellings of one tensor's name have in common: a file may lack the prefix of the
--- model's body, and old ones call LayerNorm's parameters gamma and beta.
---@param model nn.Class
---@param name string
---@return string
local function plain_name(model, name)
  local bare = name:gsub("^" .. model.base_name .. "%.", "")
  return (bare:gsub("%.(%a+)$", { gamma = ".weight", beta = ".bias" }))
end

---@param model nn.Class
---@param name string
---@return boolean
local function is_unused(model, name)
  for _, pattern in ipairs(model.unused) do
    if plain_name(model, name):find(pattern) then
      return true
    end
  end
  return false
end

--- A file may hold a head that config.json ties to the embeddings. As in transformers, it stands in
--- for them if they are absent, and is a head of its own if they differ.
---@param model nn.Class
---@param folder lumat.ModelFolder
---@param stored_names table<string, string> by their plain names
local function settle_tied_head(model, folder, stored_names)
  local head = model.head_name and stored_names[model.head_name .. ".weight"]
  if not head or model[model.head_name] then
    return
  end
  for _, entry in ipairs(members.entries(model)) do
    if entry.matrix == model:token_embeddings().weight then
      local embeddings = stored_names[plain_name(model, entry.name)]
      if not embeddings then
        stored_names[plain_name(model, entry.name)] = head
      elseif not load_weights.are_equal(folder, head, embeddings) then
        if not model.add_head then
          folder:refuse(
            "config.json",
            "%q differs from the embeddings, which is not implemented",
            head
          )
        end
        weights.as_placeholders(model.add_head, model)
      end
    end
  end
end

--- The model's parameters and buffers under the file's names. Fails unless the two fit.
---@param model nn.Class
---@param folder lumat.ModelFolder
---@return nn.Entry[]
local function match_entries(model, folder)
  local stored_names, wanted, surplus = {}, {}, {}
  for _, name in ipairs(folder:tensors():names()) do
    stored_names[plain_name(model, name)] = name
  end
  settle_tied_head(model, folder, stored_names)
  local entries = members.entries(model)
  for _, entry in ipairs(entries) do
    entry.name = stored_names[plain_name(model, entry.name)] or entry.name
    wanted[entry.name] = entry.role.shape
  end
  local misfits = fit.compare(folder:tensors(), wanted)
  for _, name in ipairs(misfits.surplus) do
    surplus[#surplus + 1] = not is_unused(model, name) and name or nil
  end
  misfits.surplus = surplus
  fit.require(folder.call, ("the config.json of %s"):format(folder.root), misfits)
  return entries
end

--- Refuses a tokenizer that was made for another model.
---@param folder lumat.ModelFolder
---@param rows integer of the token embeddings
local function check_vocabulary(folder, rows)
  local size = folder.tokenizer:size()
  for id = rows + 1, size do
    if id > rows + MOST_SURPLUS_TOKENS or not folder.tokenizer.native:is_added(id) then
      folder:refuse(
        "tokenizer.json",
        "there are %d tokens, but the model has rows for %d",
        size,
        rows
      )
    end
  end
end

---@param Family any a class
---@param folder lumat.ModelFolder
---@return nn.Class model
---@return nn.Entry[] entries its placeholders, under the file's names
return function(Family, folder)
  if folder:has("adapter_config.json") then
    folder:refuse("adapter_config.json", "adapters are not implemented")
  end
  folder.tokenizer = folder:has("tokenizer.json") and tokenizer.of_folder(folder) or nil
  local model = weights.as_placeholders(Family, folder)
  local entries = match_entries(model, folder)
  if folder.tokenizer and model:token_embeddings() then
    check_vocabulary(folder, model:token_embeddings().count)
  end
  model.context = model.context
    and math.min(model.context, folder:settings("config.json", CONFIG).lumat_context)
  return model, entries
end
