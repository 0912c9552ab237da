-- examples/router.lua on a few texts, and its model in a real nginx.
local lfs = require "lfs"
local pretrained = require "spec.support.pretrained"
local programs = require "spec.support.hosts.programs"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

-- The fourth text of each is held out.
local TEXTS = {
  computers = "Linux crashed.|A compiler bug.|Reboot the server.|The software has a bug.",
  food = "Bake the bread.|Cheese and wine.|Soup for dinner.|Cook a cheese soup.",
  law = "The judge ruled.|Call a lawyer.|The jury in court.|A lawyer went to court.",
  sports = "A tennis match.|The football team.|He scored a goal.|Our team won the match.",
}

programs.describe("examples/router.lua", function()
  local new_folder = tiny.scratch()

  pretrained.it_with("all-MiniLM-L6-v2")("tunes a model by which nginx routes", function()
    local data, router = new_folder(), new_folder()
    for topic, texts in pairs(TEXTS) do
      tiny.write_file(data, topic, (texts:gsub("|", "\n%%\n")))
    end
    local output, status =
      suite.luajit(("examples/router.lua %s --data %s --epochs 12"):format(router, data))
    assert(status == 0, output)
    suite.assert_contains(output, "12 steps on 12 texts", "in float, 4 of 4", "in q8, 4 of 4")
    assert.is_nil(lfs.attributes(router .. "/tuning.safetensors"))

    local requests = {}
    for k, body in ipairs { '{"question":"Tennis?"}', '{"question":"A judge?"}', "{}" } do
      requests[k] = ("-sS --noproxy '*' -d '%s' http://127.0.0.1:8080/ask"):format(body)
    end
    local nginx = "spec/support/hosts/with-nginx examples/nginx/router.conf 1"
    local command = 'env LUA_PATH="examples/nginx/?.lua;$LUA_PATH" MODEL=%s %s curl %s'
    output = programs.output_of(command:format(router, nginx, table.concat(requests, " --next ")))
    assert.matches('^{"route":"sports"}\n{"route":"law"}\n{"error":.* is missing', output)
  end)
end)
