-- scripts/fetch-model, against a hub on loopback that runs in the Python of LUMAT_TEST_PYTHON.
local Folder = require "spec.support.folder"
local lfs = require "lfs"
local python = require "spec.support.python"
local suite = require "spec.support.suite"

local PYTHON = os.getenv("LUMAT_TEST_PYTHON")
local WEIGHTS = ("0123456789abcdefghijk"):rep(300)

suite.on_cpu("scripts/fetch-model", function()
  local it = python.it
  local hub = Folder.new()

  before_each(function()
    hub:write("config.json", "{}")
    hub:write("tokenizer.json", '{"model": {}}')
    hub:write("model.safetensors", WEIGHTS)
  end)

  after_each(function()
    os.execute("rm -rf " .. hub:path("my*"))
  end)

  -- Returns what was printed, which must have come with that exit status.
  local function fetch(status, fault, command)
    local line = "env -u LD_PRELOAD HF_TOKEN= LUMAT_MODELS='%s' %s spec/support/hub.py %s %s %s"
    command = command or "scripts/fetch-model owner/tiny"
    line = line:format(hub:path("my models"), PYTHON, hub.root, fault, command)
    local pipe = assert(io.popen(line .. ' 2>&1; echo "exit $?"'))
    local output = pipe:read("*a")
    pipe:close()
    assert(output:find("exit " .. status .. "\n$"), output)
    return output
  end

  local function fetched(name)
    return hub:read("my models/tiny/" .. name)
  end

  local function assert_absent(name)
    assert.is_nil((lfs.attributes(hub:path("my models/" .. name))))
  end

  it("fetches the files that lumat reads, once", function()
    hub:write("modules.json", '[{"path": ""}, {"path": "pool"}, {"path":"2_Normalize"}]')
    hub:write("pool+config.json", "[1]")
    hub:write("pool+model.safetensors", "dense")
    hub:write("pytorch_model.bin", "unread")
    fetch(0, "none")
    assert.equal(WEIGHTS, fetched("model.safetensors"))
    assert.equal("[1]", fetched("pool/config.json"))
    assert.equal("dense", fetched("pool/model.safetensors"))
    assert_absent("tiny/pytorch_model.bin")
    assert_absent("tiny.partial")
    suite.assert_contains(fetch(0, "damages"), "is there already")
  end)

  it("fetches shards, into the current folder by default", function()
    os.rename(hub:path("model.safetensors"), hub:path("model-2.safetensors"))
    hub:write("model-1.safetensors", "first")
    hub:write(
      "model.safetensors.index.json",
      '{"weight_map": {"a": "model-1.safetensors", "b":"model-2.safetensors"}}'
    )
    lfs.mkdir(hub:path("my models"))
    local command = "env -u LUMAT_MODELS -C '%s' \"$PWD/scripts/fetch-model\" owner/tiny"
    fetch(0, "none", command:format(hub:path("my models")))
    assert.equal("first", fetched("model-1.safetensors"))
    assert.equal(WEIGHTS, fetched("model-2.safetensors"))
  end)

  it("leaves no folder after a broken download, and resumes it", function()
    suite.assert_contains(fetch(1, "breaks"), "from 0\n", "from 3000\n", "again to resume")
    assert_absent("tiny")
    suite.assert_contains(fetch(0, "none"), "from 4000\n")
    assert.equal(WEIGHTS, fetched("model.safetensors"))
  end)

  it("starts anew if the server cannot resume, or the files have changed", function()
    fetch(1, "breaks")
    suite.assert_contains(fetch(1, "no-ranges,damages"), "from 4000\n", "from 0\n")
    fetch(1, "breaks")
    hub:write("config.json", "[]")
    hub:write("model.safetensors", WEIGHTS:upper())
    fetch(0, "none")
    assert.equal("[]", fetched("config.json"))
    assert.equal(WEIGHTS:upper(), fetched("model.safetensors"))
  end)

  it("takes neither a damaged file nor a server's failure for success", function()
    suite.assert_contains(fetch(1, "damages"), "model.safetensors did not arrive whole")
    suite.assert_contains(fetch(1, "damages,weak"), "model.safetensors did not arrive whole")
    suite.assert_contains(fetch(1, "busy"), "status 503 for tokenizer.json")
    assert_absent("tiny")
  end)

  it("takes all files from one commit, or fails if a mirror's have changed", function()
    suite.assert_contains(fetch(1, "changes,no-commit"), "tokenizer.json did not arrive whole")
    os.remove(hub:path("tokenizer.json"))
    suite.assert_contains(fetch(1, "changes,no-commit"), "has changed meanwhile")
    hub:write("tokenizer.json", "{}")
    fetch(0, "changes")
    assert.equal("{}", fetched("tokenizer.json"))
  end)

  it("fetches a tokenizer that is only vocab.txt", function()
    os.rename(hub:path("tokenizer.json"), hub:path("vocab.txt"))
    suite.assert_contains(fetch(0, "none"), "is ready")
    assert.equal(hub:read("vocab.txt"), fetched("vocab.txt"))
  end)

  it("says that lumat cannot read a tokenizer that is only spiece.model", function()
    os.rename(hub:path("tokenizer.json"), hub:path("spiece.model"))
    suite.assert_contains(fetch(0, "none"), "takes only ids")
  end)

  it("never takes another owner's model of the same name for the one asked for", function()
    local other = "scripts/fetch-model other/tiny"
    fetch(1, "breaks")
    hub:write("my models/tiny.partial/chat_template.jinja", "of the first owner")
    fetch(0, "none", other)
    assert_absent("tiny/chat_template.jinja")
    suite.assert_contains(fetch(1, "none"), "holds other/tiny")
  end)

  it("compares a folder that names no owner, as the first release left it, with the hub", function()
    fetch(0, "none")
    os.remove(hub:path("my models/tiny/.origin"))
    hub:write("model.safetensors", WEIGHTS:upper())
    suite.assert_contains(fetch(1, "none"), "its model.safetensors is not that of owner/tiny")
    hub:write("model.safetensors", WEIGHTS)
    suite.assert_contains(fetch(0, "none"), "is there already")
    assert.matches("^owner/tiny a+ ", fetched(".origin"))
  end)

  it("opens a gated model with a token", function()
    suite.assert_contains(fetch(1, "gated"), "needs HF_TOKEN")
    assert_absent("tiny.partial")
    fetch(0, "gated", "env HF_TOKEN=open-sesame scripts/fetch-model owner/tiny")
  end)

  it("names what is wrong with a model", function()
    suite.assert_contains(fetch(1, "none", "scripts/fetch-model gpt2"), "openai-community/gpt2")
    suite.assert_contains(fetch(1, "none", "scripts/fetch-model owner/.."), "as OWNER/NAME")
    os.remove(hub:path("model.safetensors"))
    suite.assert_contains(fetch(1, "none"), "has no weights in safetensors")
  end)
end)
