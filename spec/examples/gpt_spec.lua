local Folder = require "spec.support.folder"
local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local SMALL = "--layers 1 --width 16 --heads 2 --window 8 --batch 4"

local function run(...)
  return suite.luajit(table.concat({ "examples/gpt.lua --device cpu", SMALL, ... }, " "))
end

local function output_of(...)
  local output, status = run(...)
  assert(status == 0, output)
  return output
end

gradients.in_double("the GPT of the example", function()
  it("gives token by token, through its cache, the logits of one pass", function()
    local shape = { window = 20, width = 8, heads = 2, layers = 2 }
    local model, ids = require "examples.gpt.model"(20, shape, 0), lumat.randperm(20)
    local cache, logits = nn.KVCache(model), {}
    for k = 1, 20 do
      logits[k] = model(ids:row(k), { 1 }, { cache = cache })
    end
    suite.assert_matrix(model(ids, { 20 }):totable(), lumat.concat_rows(logits), 1e-13)
  end)
end)

suite.on_cpu("examples/gpt.lua", function()
  local folder = Folder.new()

  it("learns a text that needs memory, and samples beyond its window", function()
    local text = folder:write("text", "\239\187\191" .. ("aaé\r\n"):rep(20))
    local output =
      output_of(text, "--steps 150 --rate 0.02 --prompt aé --length 17 --temperature 0.1")
    suite.assert_contains(output, "80 characters, 3 different", "step 100 of 150: ")
    suite.assert_contains(output, "\naé\n" .. ("aaé\n"):rep(4))
  end)

  it("resumes as if it had not stopped, and refuses to with another text or shape", function()
    local text = folder:write("text", "the cat sat on the mat") .. " --steps 9 --dropout 0.2"
    local unbroken = output_of(text, "--length 20 --report 3 --checkpoint", folder:path("a"))
    local resuming = "--length 20 --report 3 --checkpoint " .. folder:path("b")
    output_of(text, resuming, "--pause 4")
    local resumed = output_of(text, resuming)
    suite.assert_contains(resumed, "resuming after step 4", unbroken:match("step 9 of 9.*"))
    assert(folder:read("a.9.model.safetensors") == folder:read("b.9.model.safetensors"))
    assert.equal(1 + 2 * 3, #folder:names())

    for arguments, message in pairs {
      [text .. " --heads 4"] = "was trained with --heads 2, not 4",
      [text .. " --heads 3"] = "3 heads do not divide the size 16",
      [folder:write("other", "the mat sat on the cat")] = "was trained on another text",
      [folder:write("wide", "a\0b\0")] = "save it as UTF-8",
    } do
      local output, status = run(arguments, resuming)
      assert.equal(1, status)
      suite.assert_contains(output, message)
      assert.not_matches("traceback", output)
    end
  end)
end)
