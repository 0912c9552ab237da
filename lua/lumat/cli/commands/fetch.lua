local cache = require "lumat.models.hub.cache"
local check = require "lumat.check"
local names = require "lumat.models.hub.names"
local system = require "lumat.cli.system"
local terminal = require "lumat.cli.terminal"

---@type lumat.Command
local fetch = {
  summary = "Downloads models into Hugging Face's cache.",
  details = "It prints the path of each, and resumes a broken download. HF_HOME moves the cache, "
    .. "HF_ENDPOINT names a mirror, and HF_TOKEN or Hugging Face's saved token opens gated models.",
}

function fetch.define(command)
  local description = "OWNER/NAME or OWNER/NAME/FILE.gguf, with @REVISION for another than main."
  command:argument("model", description):args("+"):convert(function(text)
    return names.parse(text), "name the model as OWNER/NAME, got " .. check.describe(text)
  end)
end

function fetch.run(args)
  for _, name in ipairs(args.model) do
    if not system.is_switched_on("HF_HUB_OFFLINE") then
      require "lumat.cli.hub.snapshot"(name)
    elseif not cache.find(name) then
      terminal.fail("%s is not in the cache, and HF_HUB_OFFLINE is set", names.format(name))
    end
    terminal.write(assert(cache.find(name), "the cache has changed meanwhile") .. "\n")
  end
end

return fetch
