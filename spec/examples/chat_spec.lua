local Folder = require "spec.support.folder"
local lfs = require "lfs"
local pretrained = require "spec.support.pretrained"
local suite = require "spec.support.suite"

suite.on_cpu("examples/chat.lua", function()
  local folder = Folder.new()
  local it_with_model = pretrained.it_with("SmolLM2-135M-Instruct")

  local function answers(options, lines)
    local input = folder:write("typed", table.concat(lines, "\r\n"))
    local command = "examples/chat.lua --device cpu --temperature 0 --max-tokens 8 %s <%s"
    local output, status = suite.luajit(command:format("--system 'Be brief.' " .. options, input))
    assert(status == 0, output)
    return output
  end

  it_with_model(
    "remembers the conversation until /new, also across a line that is too long",
    function()
      local overlong = ("word "):rep(9000)
      local output = answers(
        "",
        { "The capital of France?", overlong, "And of Italy?", "/new", "And of Italy?" }
      )
      local france, italy, alone =
        output:match("^([^\n]+)\nthat line is too long[^\n]+\n([^\n]+)\n([^\n]+)$")
      assert(france and france:find("Paris") and italy:find("Rome") and alone ~= italy, output)
    end
  )

  it_with_model("forgets the oldest turns when the context is full", function()
    local model = pretrained.path("SmolLM2-135M-Instruct") .. "/"
    for _, name in ipairs { "model.safetensors", "tokenizer.json", "tokenizer_config.json" } do
      assert(lfs.link(model .. name, folder:path(name), true))
    end
    local config = suite.read_file(model .. "config.json")
    folder:write("config.json", (config:gsub('(max_position_embeddings": )%d+', "%136")))
    local lines = { "The capital of France?", "", "The capital of Italy?" }
    suite.assert_contains(answers("--model " .. folder.root, lines), "Paris", "Rome")
  end)

  it("shows how to fetch a missing model", function()
    local output, status = suite.luajit("examples/chat.lua --model owner/absent")
    assert.equal(1, status)
    suite.assert_contains(output, "scripts/fetch-model owner/absent")
  end)
end)
