-- Waiting in nginx. One process serves all requests, so one that blocked would never end.
local Folder = require "spec.support.folder"
local gated = require "spec.serve.gated"
local models = require "lumat.models"
local programs = require "spec.support.hosts.programs"
local tiny = require "spec.support.tiny_models"

local CONFIGURATION = [[
  init_by_lua_block {
    require("spec.serve.gated").register()
    package.loaded.llm = require("lumat.models").start(%q, { device = "cpu" })
  }
  server {
    listen 127.0.0.1:8080;
    location /text {
      content_by_lua_block {
        for piece in require("llm"):generate("Once", { max_tokens = 40 }) do ngx.print(piece) end
      }
    }
    location /pending { content_by_lua_block { ngx.say(require("llm"):pending()) } }
    location /pid { content_by_lua_block { ngx.say(ngx.worker.pid()) } }
    location /case { content_by_lua_block { local llm = require "llm" %s } }
  }
]]

-- `await PATH TEXT` asks until that is the answer.
local SHELL = [[
  url=$1 root=$2
  get() { curl -sS --noproxy '*' "$url$1"; }
  await() { until [ "$(get "$1")" = "$2" ]; do sleep 0.01; done; }
  await_calls() { until (($(cat "$root/calls" 2>/dev/null | wc -l) >= $1)); do sleep 0.01; done; }
  open_gate() { rm "$root/allowed"; }
]]

programs.describe("a worker in nginx", function()
  local folder, new_folder = Folder.new(), tiny.scratch()
  local text = ""

  setup(function()
    local model = models.load(gated.write(new_folder(), "llama"), { device = "cpu" })
    for piece in model:generate("Once", { max_tokens = 40 }) do
      text = text .. piece
    end
  end)

  -- What the script prints, while the model may make 20 calls. Then the log, and the model's calls.
  local function run(script, case)
    local root = gated.write(new_folder(), "llama")
    gated.allow(root, 20)
    local configuration = folder:write("lumat.conf", CONFIGURATION:format(root, case or ""))
    local command = "spec/support/hosts/with-nginx %s 1 bash %s http://127.0.0.1:8080 %s"
    local path =
      folder:write("script", SHELL .. ("exec >%s\n"):format(folder:path("output")) .. script)
    local log = programs.output_of(command:format(configuration, path, root))
    return folder:read("output"), log, #gated.calls(root)
  end

  it("lets other requests go on, and finishes its own across a reload", function()
    local output, log = run [[
      get /text >"$root/old" &
      await /pending 1
      await_calls 21
      old=$(get /pid)
      kill -HUP "$(awk '/^PPid/ { print $2 }' /proc/$old/status)"
      while [ "$(get /pid 2>/dev/null || echo "$old")" = "$old" ]; do sleep 0.01; done
      open_gate
      get /text
      wait
      cat "$root/old"
      while [ -e /proc/$old ]; do sleep 0.01; done
    ]]
    assert.same({ text .. text, "" }, { output, log })
  end)

  it("cancels the job of a client that goes away, with no directive", function()
    local output, log, calls = run [[
      curl -s --noproxy '*' "$url/text" &
      await_calls 21
      kill $!
      await /pending 0
      open_gate
      get /text
    ]]
    assert.same({ text, 21 + 40 }, { output, calls })
    assert.matches("worker:generate: the job was cancelled, since its client has gone", log)
  end)

  it("cancels the job of a request that ends, without the collector", function()
    local case = [[
      collectgarbage("stop")
      ngx.thread.kill(ngx.thread.spawn(function() llm:submit("generate", "a"):result() end))
      for _ in llm:generate("Once") do break end
      ngx.say(llm:pending())
    ]]
    assert.same({ "1\n0\n", "" }, { unpack({ run("get /case; get /pending", case) }, 1, 2) })
  end)

  it("goes on for a timer, and for a request that has been answered", function()
    local case = [[
      local function write(_, name)
        local text = llm:submit("generate", "Once", { max_tokens = 40 }):result()
        ngx.log(ngx.ERR, name, " has ", #text)
      end
      ngx.timer.at(0, write, "the timer")
      ngx.eof()
      write(nil, "the request")
    ]]
    local _, log = run("get /case; await /pending 2; open_gate; get /text", case)
    assert.matches("the timer has " .. #text, log)
    assert.matches("the request has " .. #text, log)
  end)

  it("blocks where nginx cannot yield, and yields in a coroutine", function()
    local case = [[
      local function kind() return llm:describe().kind end
      ngx.say((("?"):gsub(".", kind)), " ", coroutine.wrap(kind)())
    ]]
    assert.equal("language language\n", (run("get /case", case)))
  end)

  it("lets nginx stop while a job is under way", function()
    local _, log = run [[
      curl -s --noproxy '*' "$url/text" >/dev/null 2>&1 &
      await_calls 21
    ]]
    assert.equal("", log)
  end)
end)
