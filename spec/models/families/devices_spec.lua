-- Each family on a GPU. random_spec.lua checks the CPU, which is the reference here.
local Comparison = require "spec.models.families.comparison"
local joined = require("lumat.models.blocks").joined
local lumat = require "lumat"
local models = require "lumat.models"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"
local variants = require "spec.models.families.variants"

-- Beyond every window.
local INPUTS = { sequences = { { 5, 80, 9, 200, 31, 7, 7, 99, 140 }, { 122, 112 } } }

local function results_of(model)
  local _, grads, outputs = lumat.grad(function()
    local rows = Comparison.outputs(model, INPUTS)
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
    local family, class, settings = unpack(variant)
    if not is_done[family] then
      is_done[family] = true
      it(class .. " has the outputs, gradients and text that it has on the CPU", function()
        local config = joined(settings, { architectures = { class } })
        local folder = tiny.write(new_folder(), family, { config = config })
        local expected, text = results_of(models.load(folder, { device = "cpu" }))
        local found, found_text = results_of(models.load(folder, { device = suite.gpu }))
        assert.equal(suite.gpu, found.outputs:device())
        for name, matrix in pairs(expected) do
          suite.assert_matrix(matrix:totable(), found[name], 1e-4)
        end
        assert.equal(text, found_text)
      end)
    end
  end
end)
