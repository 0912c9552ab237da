-- examples/nginx, in a real nginx.
local json = require "lumat.json"
local models = require "lumat.models"
local pretrained = require "spec.support.pretrained"
local programs = require "spec.support.hosts.programs"
local python = require "spec.support.python"
local suite = require "spec.support.suite"

local function output_beside_gateway(variables, command)
  local format =
    'env LUA_PATH="examples/nginx/?.lua;$LUA_PATH" %s spec/support/hosts/with-nginx %s 1 %s'
  return programs.output_of(format:format(variables, "examples/nginx/gateway.conf", command))
end

programs.describe("examples/nginx", function()
  local it =
    pretrained.it_with("all-MiniLM-L6-v2", "ms-marco-MiniLM-L6-v2", "SmolLM2-135M-Instruct")

  it("serves the models that it has, and says which is missing", function()
    local url = "http://127.0.0.1:8080/v1"
    local curl = "-sS --noproxy '*' -w '%{http_code}\\n'"
    local command = ("curl %s %s/models --next %s -d {} %s/chat/completions"):format(
      curl,
      url,
      curl,
      url
    )
    local output = output_beside_gateway("CHAT_MODEL=absent RERANK_MODEL=absent", command)
    local list, missing = output:match("^(%b{})\n200\n(%b{})\n404\n$")
    local served = json.decode(assert(list, output)).data
    assert.same({ 1, "all-MiniLM-L6-v2" }, { #served, served[1].id })
    assert.equal("model_not_found", json.decode(missing).error.code)
  end)

  if it ~= require("busted").it then
    return
  end

  python.it("answers OpenAI's own client", function()
    local command = '"$LUMAT_TEST_PYTHON" spec/serve/hosts/gateway_client.py http://127.0.0.1:8080'
    local output = output_beside_gateway("", command)
    local answer = assert(output:match("\n(%b[])\n$"), output) -- after nginx's log
    local texts = { "a cat", "Börse [SEP]" }
    local model = models.load("all-MiniLM-L6-v2", { device = "cpu", weights = "q8" })
    local vectors = model:embed(texts)
    suite.assert_matrix(
      json.decode(answer),
      require("lumat").concat_rows { vectors, vectors },
      1e-6
    )
  end)

  python.it("runs from its own nginx.conf, and has no job left after bad requests", function()
    python.run("-m bench.hosts.soak --requests 80 --most-growth inf")
  end)
end)
