--- The gateway's workers. It has one model for each role, so a request may name any model.
local http = require "gateway.http"
local json = require "lumat.json"
local lumat = require "lumat"
local models = require "lumat.models"

---@alias Role "embedder"|"llm"|"reranker"

local ROLES = { "embedder", "llm", "reranker" }
local KINDS = { embedder = "encoder classifier", llm = "language", reranker = "classifier" }
local MOST_CACHED_BYTES = 32 * 2 ^ 20 -- of the blocks that jobs have freed

local gateway = {}

---@type table<Role, { worker: lumat.Worker, name: string, kind: string? }>
local served = {}
local started_at = os.time()

--- For the master process. The threads start in each of nginx's workers.
---@param settings table<string, string> the folder for each role, and `weights`
function gateway.start(settings)
  lumat.set_garbage_limit(MOST_CACHED_BYTES)
  for _, role in ipairs(ROLES) do
    local worker = models.start(settings[role], { weights = settings.weights })
    served[role] = { worker = worker, name = settings[role]:match("([^/]*)/*$") }
  end
end

--- Otherwise the first request would have to wait for its model.
function gateway.begin_loading()
  for _, model in pairs(served) do
    model.worker:submit("describe"):cancel()
  end
end

--- Waits until the model has loaded, and fails if it cannot serve.
---@param role Role
---@return lumat.Worker
---@return string name
function gateway.get(role)
  local model = served[role]
  model.kind = model.kind or model.worker:describe().kind
  if not KINDS[role]:find(model.kind, 1, true) then
    error(("%s is of the kind %s, which is no %s"):format(model.name, model.kind, role), 0)
  end
  return model.worker, model.name
end

gateway.list = http.handler("GET", function()
  local entries = {}
  for _, role in ipairs(ROLES) do
    local is_served, problem, name = pcall(gateway.get, role)
    if not is_served and lumat.cause(problem) ~= "missing_model" then
      error(problem, 0)
    end
    local entry = { id = name, object = "model", created = started_at, owned_by = "lumat" }
    entries[#entries + 1] = is_served and json.encode(entry) or nil
  end
  http.send(('{"object":"list","data":[%s]}'):format(table.concat(entries, ",")))
end)

gateway.health = http.handler("GET", function()
  local jobs = 0
  for _, model in pairs(served) do
    jobs = jobs + model.worker:pending()
  end
  http.send(json.encode { jobs = jobs })
end)

return gateway
