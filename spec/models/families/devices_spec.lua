-- Each family on a GPU. random_spec.lua checks the CPU, which is the reference here.
local Comparison = require "spec.models.families.comparison"
local joined = require("lumat.models.blocks").joined
local lumat = require "lumat"
local models = require "lumat.models"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"
local variants = require "spec.models.families.variants"

local IDS = { 5, 80, 9, 200, 31, 7, 7, 99, 140 } -- beyond every window

local function results_of(model, device)
  local pixels = lumat.arange(1, 3 * 9 * 14, { device = device }) * 37
  pixels = pixels - (pixels / 256):floor() * 256
  local inputs = {
    sequences = { IDS, { 122, 112 } },
    source = model.kind == "seq2seq" and IDS or nil,
    images = model.kind == "image" and { { pixels, { 9, 14 } } } or nil,
  }
  local _, grads, outputs = lumat.grad(function()
    local rows = Comparison.outputs(model, inputs)
    return rows:sin():allmean(), rows
  end, model:parameters())
  local pieces = {}
  if model.generate then
    for piece in model:generate("once upon", { max_tokens = 3 }) do
      pieces[#pieces + 1] = piece
    end
  end
  return joined(grads, { outputs = outputs }), table.concat(pieces)
end

describe("on a GPU,", function()
  -- families_spec.lua has these.
  local new_folder, is_done = tiny.scratch(), { bert = true, gpt2 = true, llama = true }

  for _, variant in ipairs(suite.gpu and variants or {}) do
    local family, class, settings, files = unpack(variant)
    if not is_done[family] then
      is_done[family] = true
      it(class .. " has the outputs, gradients and text that it has on the CPU", function()
        local config = joined(settings, { architectures = { class } })
        local folder = tiny.write(new_folder(), family, { config = config, files = files })
        local expected, text = results_of(models.load(folder, { device = "cpu" }), "cpu")
        local found, found_text = results_of(models.load(folder, { device = suite.gpu }), suite.gpu)
        assert.equal(suite.gpu, found.outputs:device())
        for name, matrix in pairs(expected) do
          suite.assert_matrix(matrix:totable(), found[name], 1e-4)
        end
        assert.equal(text, found_text)
      end)
    end
  end
end)
