-- lumat chat and lumat quantize.
local Program = require "spec.cli.program"
local gguf_files = require "spec.models.gguf.files"
local lumat = require "lumat"
local models = require "lumat.models"
local pretrained = require "spec.support.pretrained"
local suite = require "spec.support.suite"

local CPU = { device = "cpu" }
local GREEDY, CHAT =
  { temperature = 0, max_tokens = 20 }, "lumat chat model --temperature 0 --max-tokens 20"

suite.on_cpu("lumat chat", function()
  local program, model = Program.new(), nil

  before_each(function()
    model = models.load(gguf_files.folder(program:folder("model"), {}), CPU)
  end)

  local function said(role, content)
    return { role = role, content = content }
  end

  local function answer_to(messages, opts)
    local pieces = {}
    for piece in model:chat(messages, opts or GREEDY) do
      pieces[#pieces + 1] = piece
    end
    return table.concat(pieces)
  end

  -- The random model writes any bytes, so codes that control a terminal too.
  local function shown(...)
    local text = table.concat({ ... }, "\n") .. "\n"
    return (text:gsub("[%z\1-\8\11-\31\127]", "\u{FFFD}"):gsub("\xC2[\x80-\x9F]", "\u{FFFD}"))
  end

  it("remembers the conversation until /new, also across a line that is too long", function()
    local system, one, two = said("system", "s"), said("user", "one"), said("user", "two")
    local first = answer_to { system, one }
    local second, alone =
      answer_to { system, one, said("assistant", first), two }, answer_to { system, two }
    assert.are_not.equal(alone, second)
    local typed = ("one\r\n%s\r\n\r\n two \r\n/new\r\ntwo"):format(("x"):rep(400))
    local output =
      program:assert_fails(CHAT .. " --system s", "too long for a context of 300", typed)
    assert.equal(shown(first, second, alone), output)
  end)

  it("forgets the oldest turns when they leave the answer no room", function()
    local long, short = said("user", ("x"):rep(200)), said("user", "two")
    local first = answer_to { long }
    local used = #model:chat_ids { long, said("assistant", first), short }
    assert(used > 280 and used <= 300, used)
    assert.equal(shown(first, answer_to { short }), program:output(CHAT, long.content .. "\ntwo\n"))
  end)

  it("repeats with a seed, and sends none of the model's escape codes", function()
    lumat.seed(3)
    local text = answer_to({ said("user", "hi") }, { temperature = 9, max_tokens = 200 })
    assert(text:find("[\1-\8]"))
    local output =
      program:output("lumat chat model --temperature 9 --max-tokens 200 --seed 3", "hi")
    assert.equal(shown(text), output)
    Program.assert_harmless(output)
  end)

  pretrained.it_with("SmolLM2-135M-Instruct")("gets a sound answer from a real model", function()
    local command = "lumat chat %s --temperature 0 --max-tokens 8 --system 'Be brief.'"
    local path = pretrained.path("SmolLM2-135M-Instruct")
    assert.matches(
      "Paris.*\n.*Rome",
      program:output(command:format(path), "The capital of France?\nAnd of Italy?")
    )
  end)
end)

suite.on_cpu("lumat quantize", function()
  local program = Program.new()

  it("writes the file that save_pretrained would, and replaces one only on request", function()
    local root = gguf_files.folder(program:folder("model"), {})
    local function assert_written_as(weights)
      models
        .load(root, { device = "cpu", weights = weights })
        :save_pretrained(program:path("own.gguf"))
      program:output("cmp own.gguf small.gguf")
    end
    assert.matches(
      "^small.gguf  %d+ kB\n$",
      program:output("lumat quantize model small.gguf --weights q4")
    )
    program:assert_fails("lumat quantize model small.gguf", "small.gguf exists; --force")
    assert_written_as("q4")
    program:output("lumat quantize model small.gguf --force")
    assert_written_as("q8")
    program:output("lumat chat small.gguf --max-tokens 2", "hi")
    program:assert_fails("lumat quantize model small", "must end in .gguf")
  end)
end)
