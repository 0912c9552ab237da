-- The pretrained models that LUMAT_MODELS has, each in a folder of its name.
local busted = require "busted"
local lfs = require "lfs"

local HOME = os.getenv("LUMAT_MODELS")

local pretrained = {}

pretrained.NAMES = {
  "all-MiniLM-L6-v2",
  "ms-marco-MiniLM-L6-v2",
  "gpt2",
  "SmolLM2-135M-Instruct",
  "whisper-tiny",
  "resnet18.a1_in1k",
}

-- The model's folder, or nil.
function pretrained.path(name)
  return HOME and lfs.attributes(HOME .. "/" .. name) and HOME .. "/" .. name or nil
end

-- Returns `it`, or `pending` if one of the models is absent.
function pretrained.it_with(...)
  for _, name in ipairs { ... } do
    if not pretrained.path(name) then
      return function(title)
        busted.pending(("%s (needs %s in LUMAT_MODELS)"):format(title, name))
      end
    end
  end
  return busted.it
end

return pretrained
