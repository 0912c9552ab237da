--- From a picture to a model's input, as the folder's image processor says: it is resized, cut to
--- its middle, and scaled.
local check = require "lumat.check"
local lumat = require "lumat"
local placement = require "lumat.placement"
local resize = require "lumat.models.image.resize"
local settings = require "lumat.models.loading.settings"

local preparation = {}

--- The defaults of transformers' classes.
local PROCESSORS = {
  ViT = {
    size = 224,
    default_to_square = true,
    resample = 2,
    do_center_crop = false,
    image_mean = 0.5,
    image_std = 0.5,
  },
  Bit = {
    size = 224,
    default_to_square = false,
    resample = 3,
    do_center_crop = true,
    crop_size = 224,
    image_mean = { 0.48145466, 0.4578275, 0.40821073 },
    image_std = { 0.26862954, 0.26130258, 0.27577711 },
  },
}

---@param class string
---@return table? defaults
local function processor_of(class)
  return PROCESSORS[class:match("^(%a+)ImageProcessor%a*$") or class:match(
    "^(%a+)FeatureExtractor$"
  )]
end

local PROCESSOR = settings.choice("ViTImageProcessor and BitImageProcessor", function(class)
  return type(class) == "string" and processor_of(class) ~= nil
end)

local SIDE = settings.size_up_to(8192)

--- The height and the width of a setting that has them, in any of its three forms.
---@param size any
---@return lumat.ImageSize?
function preparation.sides_of(size)
  local sides = type(size) == "table" and { size.height or size[1], size.width or size[2] }
    or { size, size }
  local has_more = type(size) == "table" and #check.sorted_keys(size) ~= 2
  return SIDE.accepts(sides[1]) and SIDE.accepts(sides[2]) and not has_more and sides or nil
end

preparation.SIDES = check.kind("one or two whole numbers from 1 to 8192", function(size)
  return preparation.sides_of(size) ~= nil
end)

local SIZE = settings.choice("a height and a width, or a shortest_edge, up to 8192", function(size)
  local is_edge = type(size) == "table" and #check.sorted_keys(size) == 1
  return is_edge and SIDE.accepts(size.shortest_edge) or preparation.SIDES.accepts(size)
end)

---@param kind lumat.Kind
---@return lumat.Kind
local function for_each_colour(kind)
  return check.kind(kind.words .. ", or three such", function(value)
    return settings.one_or_more(kind).accepts(value) and (type(value) ~= "table" or #value == 3)
  end)
end
local NUMBER = check.kind("a number", function(value)
  return type(value) == "number"
end)

---@param defaults table
---@return lumat.Rules
local function rules_of(defaults)
  return {
    settings.each({ check.BOOLEAN, true }, "do_resize do_rescale do_normalize"),
    size = { SIZE, defaults.size },
    default_to_square = { check.BOOLEAN, defaults.default_to_square },
    resample = { settings.key_of(resize.FILTERS), defaults.resample },
    do_center_crop = { check.BOOLEAN, defaults.do_center_crop },
    crop_size = { preparation.SIDES, defaults.crop_size, optional = true },
    rescale_factor = { check.POSITIVE, 1 / 255 },
    image_mean = { for_each_colour(NUMBER), defaults.image_mean },
    image_std = { for_each_colour(check.POSITIVE), defaults.image_std },
    do_pad = settings.only(false),
    settings.harmless "do_convert_rgb", -- every picture loads as red, green and blue
    -- For padding, for models that also read text, and for the form of PyTorch's tensors.
    settings.harmless [[
      pad_size image_seq_length data_format input_data_format device return_tensors disable_grouping
    ]],
  }
end

---@class lumat.ImagePreparation
---@field sides? lumat.ImageSize to resize to
---@field shortest_edge? integer to resize to, in place of those
---@field filter lumat.PictureFilter
---@field size lumat.ImageSize of the result
---@field gains number[] for each colour
---@field offsets number[]

---@param folder lumat.ModelFolder
---@param usual_processor string the class for a file that names none
---@return lumat.ImagePreparation? preparation unless the folder has no such file
function preparation.read(folder, usual_processor)
  local name, nested =
    "processor_config.json", { image_processor = { check.TABLE, optional = true } }
  local values = folder:settings(name, nested, { optional = true }).image_processor
  name = values and name or "preprocessor_config.json"
  if not folder:has(name) then
    return nil
  end
  local function read(rules)
    return settings.read(folder:path(name), values or folder:read(name), rules)
  end
  local classes = read(
    settings.each({ PROCESSOR, optional = true }, "image_processor_type feature_extractor_type")
  )
  local class = classes.image_processor_type or classes.feature_extractor_type or usual_processor
  local config = read(rules_of(processor_of(class) --[[@as table]]))

  local self = { filter = resize.FILTERS[config.resample], gains = {}, offsets = {} }
  if config.do_resize and type(config.size) == "number" and not config.default_to_square then
    self.shortest_edge = config.size
  elseif config.do_resize then
    self.sides = preparation.sides_of(config.size)
    self.shortest_edge = not self.sides and config.size.shortest_edge or nil
  end
  self.size = config.do_center_crop and preparation.sides_of(config.crop_size) or self.sides
  if not self.size then
    folder:refuse(
      name,
      "pictures of different sizes are not implemented; set do_center_crop and crop_size"
    )
  end
  for colour = 1, 3 do
    local function own(setting, otherwise)
      return config.do_normalize and (type(setting) == "table" and setting[colour] or setting)
        or otherwise
    end
    local mean, deviation = own(config.image_mean, 0), own(config.image_std, 1)
    self.gains[colour] = (config.do_rescale and config.rescale_factor or 1) / deviation
    self.offsets[colour] = -mean / deviation
  end
  return self
end

--- The input for one picture, as one row.
---@param how lumat.ImagePreparation
---@param pixels lumat.Matrix
---@param size lumat.ImageSize
---@return lumat.Matrix
function preparation.apply(how, pixels, size)
  local axes, shortest = {}, math.min(size[1], size[2])
  for k, count in ipairs(how.size) do
    local new = how.shortest_edge and math.floor(how.shortest_edge * size[k] / shortest)
      or (how.sides or size)[k]
    axes[k] = { size = new, skipped = math.floor((new - count) / 2), count = count }
  end
  local lines = pixels:reshape(size[1], size[2] * 3)
  local colours = resize
    .as_pillow(lines, size[2], axes[1], axes[2], how.filter)
    :reshape(how.size[1] * how.size[2], 3)
  local gains, offsets =
    lumat.matrix(how.gains, placement(pixels)), lumat.matrix(how.offsets, placement(pixels))
  return (lumat.mul_elem(colours, gains) + offsets):reshape(1, 3 * colours:nrow())
end

return preparation
