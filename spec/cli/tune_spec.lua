-- lumat tune gives what models.tune does, which spec/models/tuning checks.
local Program = require "spec.cli.program"
local json = require "lumat.json"
local lumat = require "lumat"
local models = require "lumat.models"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local EXAMPLES, LINES = {}, ""
for k = 1, 12 do
  local letter = k % 2 == 0 and "a" or "z"
  EXAMPLES[k] = { text = letter:rep(k), label = letter .. Program.HOSTILE }
  LINES = LINES .. json.encode(EXAMPLES[k]) .. "\n"
end
local TUNE = "lumat tune model data.jsonl out --seed 1 --batch-size 4 --lr 0.01"

suite.on_cpu("lumat tune", function()
  local program = Program.new()

  before_each(function()
    tiny.write(program:folder("model"), "bert")
    program:write("data.jsonl", "\u{FEFF}" .. LINES:gsub("\n", "\r\n\r\n"))
  end)

  local function logits(arguments)
    return Program.json_lines(program:output("lumat classify " .. arguments, "az"))[1].logits
  end

  it("gives an encoder a classifier, shows its validation figures, and saves it", function()
    local output = program:output(TUNE .. " --validation data.jsonl")
    Program.assert_harmless(output)
    lumat.seed(1)
    local labels = { EXAMPLES[2].label, EXAMPLES[1].label }
    local model = models.load(program:path("model"), { labels = labels, device = "cpu" })
    local opts = { seed = 1, batch_size = 4, lr = 0.01, validation = EXAMPLES }
    local best = models.tune(model, EXAMPLES, opts).validation
    suite.assert_contains(output, "A new classifier for: a", "\nepoch 3: validation loss ")
    local epoch, loss = output:match("\nout: epoch (%d), validation loss (%S+), accuracy %S+%%\n$")
    assert.equal(best.epoch, tonumber(epoch))
    suite.assert_near(best.loss, tonumber(loss), 1e-3)
    suite.assert_matrix({ logits("out") }, model:classify("az"), 1e-3)
    assert.equal("config.json model.safetensors tokenizer.json\n", program:output("ls out | xargs"))

    program:assert_fails(TUNE, "out/config.json exists; --force")
    local again = program:on_terminal("lumat tune out data.jsonl out --force --validation 0")
    assert.matches("epoch 3 %[#+%] 100%% loss [%d.]+\r\27%[Kout: loss ", again)
    assert.is_nil(again:find("A new classifier"))
  end)

  it("saves adapters alone, which the other commands take", function()
    program:output(TUNE .. " --lora 2 --save-adapter && mv out adapter")
    program:output(TUNE .. " --lora 2")
    suite.assert_matrix({ logits("out") }, lumat.matrix { logits("model --adapter adapter") }, 1e-4)
    program:assert_fails(TUNE .. " --lora 2 --save-adapter --force", "out holds a model")
    program:assert_fails(TUNE .. " --save-adapter", "--save-adapter needs --lora")
    program:assert_fails(TUNE .. " --weights q8", "--weights q8 needs --lora")
  end)

  it("goes on after an interruption, to the same weights", function()
    program:output(TUNE .. " && rm -r model && mv out model")
    program:output(TUNE .. " && mv out whole")
    program:assert_fails(TUNE .. " >/dev/full", "cannot write the output") -- after the first epoch
    program:output((TUNE:gsub("%-%-seed 1", "")))
    program:output("cmp {whole,out}/model.safetensors")
  end)

  it("names the line of a bad example, and writes nothing", function()
    for line, problem in pairs {
      ['{"text": "a"'] = "expected a whole JSON object on each line",
      ['[{"text": "a"}]'] = "expected a whole JSON object on each line",
      [json.encode { text = "a", label = " A" .. Program.HOSTILE }] = "is nearly",
      ['{"text": "a"}'] = "label must be",
      [json.encode { text = ("x"):rep(301), label = 1 }] = "--truncate would cut it",
    } do
      program:write("data.jsonl", LINES .. "\n" .. line)
      local _, errors = program:run(1, TUNE)
      suite.assert_contains(errors, "lumat: data.jsonl: line 14: ", problem)
    end
    program:write("data.jsonl", LINES)
    program:write("other", '\n{"text": "a", "label": "new"}')
    program:assert_fails(TUNE .. " --validation other", "other: line 2: label must be")
    program:assert_fails("lumat tune model /dev/null out", "/dev/null has no examples")
    program:output("test ! -e out")
  end)
end)
