--- The option `labels` of models.load. The folder's config.json is made to ask for a head with
--- those labels, and the head's weights are drawn and not read.
local check = require "lumat.check"
local families = require "lumat.models.families"
local json = require "lumat.json"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local shapes = require "lumat.nn.shapes"

local new_head = {}

-- How the names of transformers' classes end.
local ENDINGS = {
  ForSequenceClassification = "classifier",
  ForImageClassification = "classifier",
  ForTokenClassification = "tagger",
}

local DEVIATION = 0.02 -- as in transformers

local STRINGS = check.list("", check.STRING.accepts)

new_head.KIND = check.one_of { "classifier", "tagger" }
new_head.LABELS = check.kind(
  'a list of different names, such as { "spam", "ham" }',
  function(labels)
    local is_taken = {}
    for _, label in ipairs(STRINGS.accepts(labels) and labels or {}) do
      if is_taken[label] then
        return false
      end
      is_taken[label] = true
    end
    return next(is_taken) ~= nil
  end
)

---@param architecture string
---@return string?
local function kind_of(architecture)
  return ENDINGS[architecture:match("For%a+$")]
end

--- The kind is by default that of the folder's own head, or else "classifier".
---@param folder lumat.ModelFolder
---@param opts { labels: string[]?, kind: string? }
function new_head.configure(folder, opts)
  local labels, kind = opts.labels, opts.kind
  if not labels then
    return kind and check.fail(folder.call, "kind is that of a new head, so it needs labels")
  end
  local family, id2label = families.get(families.type_of(folder)), {}
  kind = kind or kind_of(folder:architecture(unpack(family.architectures))) or "classifier"
  for k, label in ipairs(labels) do
    id2label[tostring(k - 1)] = label
  end
  for _, architecture in ipairs(family.architectures) do
    if kind_of(architecture) == kind then
      folder.has_new_head = true
      folder.texts["config.json"] = json.update(folder:text("config.json"), {
        architectures = { architecture },
        id2label = id2label,
        num_labels = #labels,
        problem_type = labels[2] and "single_label_classification" or "regression",
      })
      return
    end
  end
  check.fail(folder.call, "labels are given, but lumat has no %s for %s", kind, family.name)
end

--- Whether a tensor of that name belongs to a classifier, and so is of use for its labels alone.
---@param name string
---@return boolean
function new_head.is_classifier(name)
  return name:find("^[%w_]*classifier%.") ~= nil
end

--- Whether the folder's tensor of that name is left unread.
---@param folder lumat.ModelFolder
---@param name string
---@return boolean
function new_head.replaces(folder, name)
  return folder.has_new_head == true and new_head.is_classifier(name)
end

--- Whether the model's tensor of that name is new. The layers before the classifier are, if the
--- folder lacks them.
---@param folder lumat.ModelFolder
---@param model nn.Class
---@param name string
---@param is_stored boolean
---@return boolean
function new_head.draws(folder, model, name, is_stored)
  local layer = name:match("^(.*)%.") or name
  local is_pooler = layer == model.paths.pooler or layer == model.paths.pooler_norm
  return new_head.replaces(folder, name)
    or folder.has_new_head == true and is_pooler and not is_stored
end

--- Replaces the placeholders that are left. They stay float, whatever the other weights are.
---@param model nn.Class
---@param device string
function new_head.initialize(model, device)
  local drawn, place = {}, { dtype = "float", device = device }
  for _, entry in ipairs(members.entries(model)) do
    if not entry.role.is_pretrained then
      local nrow, ncol = shapes.flattened(entry.role.shape)
      drawn[entry.matrix] = #entry.role.shape > 1 and DEVIATION * lumat.randn(nrow, ncol, place)
        or lumat.full(nrow, ncol, entry.name:find("bias$") and 0 or 1, place)
    end
  end
  members.replace(model, drawn)
end

return new_head
