-- lumat fetch and lumat list, against a hub on loopback. huggingface_hub is the cache's oracle.
local Program = require "spec.cli.program"
local lfs = require "lfs"
local python = require "spec.support.python"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local PYTHON, HERE = os.getenv("LUMAT_TEST_PYTHON"), lfs.currentdir() .. "/spec/cli"
local WEIGHTS = ("0123456789abcdefghijk"):rep(1000)
local CACHE = ".cache/huggingface/hub"

suite.on_cpu("lumat fetch", function()
  local it, program = python.it, Program.new()

  local function publish(name, content)
    program:write("hub/" .. name, content)
  end

  before_each(function()
    program:folder("hub")
    publish("config.json", "{}")
    publish("tokenizer.json", '{"model": {}}')
    publish("model.safetensors", WEIGHTS)
  end)

  local function beside_hub(faults, commands)
    program:write(".beside", commands or "lumat fetch owner/tiny")
    return ("%s -S %s/hub.py hub %s bash -e .beside"):format(PYTHON, HERE, faults)
  end

  local function fetch(faults, commands)
    return program:output(beside_hub(faults, commands))
  end

  local function assert_refused(faults, text, commands)
    return program:assert_fails(beside_hub(faults, commands), text)
  end

  local function finding(name)
    return ([[lumat run -e 'io.write(require("lumat.models").find "%s")']]):format(name)
  end

  local function fetched(file, name)
    return suite.read_file(program:output(finding(name or "owner/tiny")) .. file)
  end

  local function assert_absent(name)
    local _, errors = program:run(1, finding(name))
    suite.assert_contains(errors, "run: lumat fetch " .. name .. " [cause: missing_model]")
    return errors
  end

  local function assert_nothing_looks_whole()
    assert_absent("owner/tiny")
    local whole = "find . -name refs -o -name snapshots -o -size +3k -regex '.*/blobs/[^.]*'"
    assert.equal("", program:output(whole .. " && lumat list"))
  end

  it("fetches the files that lumat reads, once, and prints their folder", function()
    publish("modules.json", '[{"path": ""}, {"path": "pool"}, {"path": "2_Normalize"}]')
    publish("pool+config.json", "[1]")
    publish("pool+model.safetensors", "")
    publish("added_tokens.json", "")
    publish("vocab.txt", "unread")
    publish("pytorch_model.bin", "unread")
    local path = fetch("none"):match("^weights from 0\n(.*)\n$")
    assert.matches(CACHE .. "/models%-%-owner%-%-tiny/snapshots/%x+$", path)
    assert.equal(WEIGHTS, fetched("/model.safetensors"))
    assert.equal("[1]", fetched("/pool/config.json"))
    assert.equal("", fetched("/pool/model.safetensors"))
    assert.equal(
      "added_tokens.json config.json model.safetensors modules.json pool tokenizer.json\n",
      program:output("ls " .. path .. " | xargs")
    )
    assert.equal(path .. "\n", fetch("damages"))
    assert.equal(path .. "\n", program:output("HF_HUB_OFFLINE=1 lumat fetch owner/tiny"))
    program:assert_fails("HF_HUB_OFFLINE=yes lumat fetch other/tiny", "HF_HUB_OFFLINE is set")
    assert_absent("other/tiny")
  end)

  it("shares its cache and its locks with huggingface_hub", function()
    local modules = tiny.modules("Pooling")
    tiny.write(program:path("hub"), "bert", { files = { ["modules.json"] = modules } })
    publish("1_Pooling+config.json", '{"pooling_mode": "cls"}')
    local commands = 'path=$(lumat fetch owner/tiny) && %s %s/huggingface_side.py "$path"'
    local output, errors = program:run(0, beside_hub("none", commands:format(PYTHON, HERE)))
    local steps = output:gsub("/[^\n]*\n", ""):gsub("weights from 0", "download"):gsub("\n", ", ")
    assert.equal("download, a part, download, the rest, locked, unlocked, download, ", steps)
    suite.assert_contains(errors, 'cache lacks its "modules.json"')
  end)

  it("completes an encoder that transformers has fetched without its pooling", function()
    publish("modules.json", '[{"path": "pool"}]')
    publish("pool+config.json", "[1]")
    local path = fetch("none"):match("(/.*)\n")
    program:output(("cd %s && rm -r modules.json pool"):format(path))
    suite.assert_contains(assert_absent("owner/tiny"), 'lacks its "modules.json"')
    assert.equal("owner/tiny    22 kB  lacks modules.json\n", program:output("lumat list"))
    assert.equal(path .. "\n", fetch("none"))
    assert.equal("[1]", fetched("/pool/config.json"))
  end)

  it("fetches shards, a GGUF file and a revision, which lumat list shows", function()
    os.remove(program:path("hub/model.safetensors"))
    publish("a.safetensors", "first")
    publish("b.safetensors", WEIGHTS)
    publish(
      "model.safetensors.index.json",
      '{"weight_map": {"x": "a.safetensors", "y": "b.safetensors"}}'
    )
    publish("q4+tiny.gguf", "GGUF")
    publish("q8.gguf", "unasked")
    fetch("none", "lumat fetch other/tiny/q4/tiny.gguf owner/tiny@refs/pr/1")
    assert.equal("first", fetched("/a.safetensors", "owner/tiny@refs/pr/1"))
    assert.equal("GGUF", fetched("", "other/tiny/q4/tiny.gguf"))
    assert_absent("owner/tiny")
    assert_absent("other/tiny/q8.gguf")
    assert.equal(
      "other/tiny/q4/tiny.gguf     1 kB\nowner/tiny@refs/pr/1       22 kB\n",
      program:output("lumat list")
    )
  end)

  it("fetches an adapter, which has no config.json", function()
    os.remove(program:path("hub/config.json"))
    publish("adapter_config.json", "{}")
    publish("adapter_model.safetensors", "small")
    assert.equal(
      "adapter_config.json\nadapter_model.safetensors\n",
      fetch("none", "ls $(lumat fetch owner/tiny)"):match("adapter.*")
    )
    assert.equal("small", fetched("/adapter_model.safetensors"))
  end)

  it("keeps the old commit until the new one is whole, and afterwards by its number", function()
    local commit = fetch("none"):match("(%x+)\n$")
    publish("config.json", "[]")
    publish("model.safetensors", WEIGHTS:upper())
    assert_refused("breaks", "again to resume")
    assert.equal("{}", fetched("/config.json"))
    fetch("none")
    assert.equal("[]", fetched("/config.json"))
    assert.equal(WEIGHTS, fetched("/model.safetensors", "owner/tiny@" .. commit))
    suite.assert_contains(program:output("lumat list"), "owner/tiny ", "owner/tiny@" .. commit)
  end)

  it("resumes a broken download, or starts anew if the server cannot", function()
    suite.assert_contains(assert_refused("breaks", "again to resume"), "from 0\n", "from 3000\n")
    assert_nothing_looks_whole()
    suite.assert_contains(fetch("none"), "from 4000\n")
    assert_refused("breaks", "again to resume", "lumat fetch other/tiny")
    fetch("no-ranges", "lumat fetch other/tiny")
    assert.equal(WEIGHTS, fetched("/model.safetensors"))
    assert.equal(WEIGHTS, fetched("/model.safetensors", "other/tiny"))
  end)

  it("leaves nothing that looks whole when it is killed", function()
    local commands = [[
      lumat fetch owner/tiny &
      until find . -name '*.incomplete' -size +3k 2>&1 | grep -q '^\./'; do sleep 0.01; done
      kill -KILL $!]]
    program:run(0, beside_hub("stalls", commands))
    assert_nothing_looks_whole()
    assert.matches("^weights from [1-9]", fetch("none"))
    assert.equal(WEIGHTS, fetched("/model.safetensors"))
  end)

  it("downloads once for two fetches at the same time", function()
    local output = fetch("slow", "lumat fetch owner/tiny & lumat fetch owner/tiny && wait $!")
    assert.matches("^weights from 0\n(/[^\n]+\n)%1$", output)
    assert.equal(WEIGHTS, fetched("/model.safetensors"))
  end)

  it("takes neither a damaged file nor a server's failure for success", function()
    assert_refused("damages,weak", "model.safetensors did not arrive whole (its checksum is wrong)")
    assert_refused("overruns", "longer than announced")
    program:output("rm -r .cache")
    publish("model.safetensors", "small")
    assert_refused("busy", "status 503 for tokenizer.json")
    assert_nothing_looks_whole()
  end)

  it("follows no name of the hub's out of the cache", function()
    assert_refused("odd-commit", "does not tell the commit")
    assert_refused("odd-etag", "does not tell the size and the checksum")
    assert_refused("to-file", "model.safetensors did not arrive whole")
    publish("modules.json", '[{"path": "../../../../../x"}]')
    publish("..+..+..+..+..+x+config.json", "{}")
    assert_refused("none", '"../../../../../x/config.json", which is no plain path')
    os.remove(program:path("hub/modules.json"))
    os.rename(program:path("hub/model.safetensors"), program:path("hub/..+..+x"))
    publish("model.safetensors.index.json", '{"weight_map": {"a": "../../x"}}')
    assert_refused("none", "which is no plain path")
    assert.equal("", program:output("find . -name x"))
    assert_nothing_looks_whole()
  end)

  it("gives the token to the hub alone, also along its own redirections", function()
    assert_refused("gated", "needs HF_TOKEN (status 401)")
    program:folder("home")
    program:write("home/token", "open-sesame\r\n")
    local output = fetch(
      "gated",
      [[HF_TOKEN=open-sesame lumat fetch old/tiny
      HF_HOME='~/home' lumat fetch owner/tiny
      HF_TOKEN_PATH=home/token HF_HUB_CACHE=$PWD/elsewhere lumat fetch owner/tiny
      for token in wrong-sesame $'open-sesame\nX: y'; do
        ! HF_TOKEN=$token lumat fetch other/tiny 2>&1
      done
      ! HF_HUB_DISABLE_IMPLICIT_TOKEN=1 HF_HOME=home lumat fetch other/tiny 2>&1]]
    )
    suite.assert_contains(output, "/home/hub/models--", "/elsewhere/models--", "needs HF_TOKEN")
    suite.assert_contains(output, "needs another HF_TOKEN", "characters that no token has")
    assert(not output:find("got a token") and not output:find("sesame"), output)
  end)

  it("draws a progress bar only on a terminal", function()
    local output = program:on_terminal(beside_hub("none"))
    suite.assert_contains(output, "model.safetensors [####################] 100% 21 kB\r\27[K")
  end)

  it("names what is wrong with a model", function()
    assert_refused("none", "no model openai-community/gpt2", "lumat fetch gpt2")
    assert_refused("none", "owner/tiny has no revision v2", "lumat fetch owner/tiny@v2")
    for _, name in ipairs { "tiny", "a/..", "a/b@../x", "a/b/../x.gguf", "a--b/c" } do
      program:assert_fails("lumat fetch " .. name, "as OWNER/NAME", "", 2)
    end
    os.remove(program:path("hub/model.safetensors"))
    assert_refused("none", "has no model.safetensors, and lumat reads")
    publish("\27[2Jq4.gguf", "GGUF")
    assert_refused("none", "give owner/tiny/FILE with one of: \u{FFFD}[2Jq4.gguf")
  end)
end)
