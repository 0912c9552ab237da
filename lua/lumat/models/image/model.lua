--- The kind "image": a vision transformer, which embeds pictures and may classify them.
local Batch = require "lumat.models.batch"
local Block = require "lumat.models.blocks.block"
local Layer = require "lumat.nn.layer"
local Model = require "lumat.models.model"
local Stack = require "lumat.models.blocks.stack"
local check = require "lumat.check"
local classifier_head = require "lumat.models.blocks.classifier_head"
local lumat = require "lumat"
local members = require "lumat.nn.members"
local nn = require "lumat.nn"
local placement = require "lumat.placement"
local pooling = require "lumat.models.blocks.pooling"
local preparation = require "lumat.models.image.preparation"

-- Enough rows for fast products, and few enough that the temporaries stay small.
local PICTURES_AT_ONCE = 4

local ImageModel = nn.class("ImageModel", Model)
ImageModel.kind = "image"
ImageModel.DESCRIPTION = Block.joined(Stack.DESCRIPTION, classifier_head.DESCRIPTION, {
  patch_embeddings = Block.REQUIRED_PART,
  processor = { check.STRING, required = true }, -- transformers' class, unless the folder names one
})
ImageModel.logits = classifier_head.forward

---@param folder lumat.ModelFolder
---@param description table
function ImageModel:init(folder, description)
  Model.init(self, description)
  classifier_head.init(self, folder)
  self.preparation = preparation.read(folder, self.processor)
end

---@param set lumat.SetSetting
function ImageModel:update_settings(set)
  Model.update_settings(self, set)
  if self:find("classifier") then
    classifier_head.update_settings(self, set)
  end
end

---@param self nn.Class
---@param images lumat.Matrix
---@param size lumat.ImageSize
---@return lumat.Matrix states, integer[] lengths
local function states_of(self, images, size)
  local x, length = lumat.scope(self:part("patch_embeddings"), images, size)
  local batch = Batch.of_length(length, images:nrow())
  return Stack.forward(self, x, batch), batch.lengths
end

--- The last layer's states: for each image that of the class token, and then those of its patches.
---@param images lumat.Matrix
---@param size lumat.ImageSize
---@return lumat.Matrix states, integer[] lengths
function ImageModel:forward(images, size)
  check.argument(self.class_name, "the images", images, check.REAL_MATRIX)
  return lumat.scope(states_of, self, images, size)
end

local SIZE = check.list("", check.SIZE.accepts)
local PICTURE = check.kind("a path, or { pixels, size } as lumat.load gives them", function(entry)
  local pixels, size = unpack(type(entry) == "table" and entry or {})
  return type(entry) == "string"
    or check.REAL_MATRIX.accepts(pixels)
      and SIZE.accepts(size)
      and #size == 2
      and check.shape(pixels) == ("1x%d"):format(3 * size[1] * size[2])
end)
local PICTURES = check.kind("a path or a list of pictures", function(list)
  return type(list) == "string" or type(list) == "table" and #check.sorted_keys(list) == #list
end)

---@param self nn.Class
---@param call string
---@param entry lumat.Picture
---@return lumat.Matrix
local function prepared_one(self, call, entry)
  if type(entry) == "table" then
    return preparation.apply(self.preparation, entry[1], entry[2])
  end
  local is_loaded, pixels, size = pcall(lumat.load, entry, { device = "cpu" })
  if not is_loaded then
    check.fail(call, "%s", (tostring(pixels):gsub("^lumat%.load: ", "")))
  elseif not PICTURE.accepts { pixels, size } then
    check.fail(call, "%s is no PNG or JPEG file", entry)
  end
  return preparation.apply(self.preparation, pixels, size)
end

---@param self nn.Class
---@param call string
---@param pictures lumat.Picture[]
---@return lumat.Matrix images, lumat.ImageSize size
local function prepared(self, call, pictures)
  local own = placement(members.entries(self:part("patch_embeddings"))[1].matrix)
  local height, width = unpack(self.preparation.size)
  local rows = { lumat.empty(0, 3 * height * width, own) }
  for k, entry in ipairs(pictures) do
    rows[k] = lumat.scope(prepared_one, self, call, entry):to(own)
  end
  return lumat.concat_rows(rows), { height, width }
end

--- Joins what `reduce` makes of the states of a few pictures at a time.
---@param self nn.Class
---@param call string
---@param pictures lumat.Picture[]
---@param reduce fun(states: lumat.Matrix, lengths: integer[]): lumat.Matrix
---@return lumat.Matrix
local function rows_for(self, call, pictures, reduce)
  local parts = {}
  for first = 1, math.max(#pictures, 1), PICTURES_AT_ONCE do
    local some = { unpack(pictures, first, math.min(first + PICTURES_AT_ONCE - 1, #pictures)) }
    parts[#parts + 1] = lumat.scope(function()
      return reduce(self(prepared(self, call, some)))
    end)
  end
  return lumat.concat_rows(parts)
end

--- Gives the class a method for users, which takes pictures.
---@param name string
---@param method fun(self: nn.Class, call: string, pictures: lumat.Picture[]): any
local function define(name, method)
  ImageModel[name] = check.method("model:" .. name, Layer.KIND, function(self, pictures, ...)
    local call = self.class_name .. ":" .. name
    check.argument(call, "the pictures", pictures, PICTURES)
    check.no_more(call, ...)
    pictures = type(pictures) == "string" and { pictures } or pictures
    for k, entry in ipairs(pictures) do
      check.argument(call, "entry " .. k, entry, PICTURE)
    end
    if not self.preparation then
      check.fail(call, "%s has no preprocessor_config.json to prepare pictures by", self.folder)
    end
    return lumat.scope(method, self, call, pictures)
  end)
end

define("prepare", prepared)

define("embed", function(self, call, pictures)
  return rows_for(self, call, pictures, pooling.cls)
end)

define("classify", function(self, call, pictures)
  if not self:find("classifier") then
    check.fail(call, "the model has no classifier, but it can embed pictures")
  end
  return rows_for(self, call, pictures, function(states, lengths)
    return self:logits(states, lengths)
  end)
end)

return ImageModel
