--- Answers {"input": "a text"} or {"input": ["one", "another"]} with embeddings, in the form of
--- OpenAI's /v1/embeddings.
local json = require "lumat.json"
local lumat = require "lumat"
local models = require "lumat.models"

local ngx = require "ngx" --[[@as any]]

local MOST_TEXTS = 32
local MOST_CACHED_BYTES = 8 * 2 ^ 20 -- in each worker, of the blocks that requests have freed

local embeddings = {}
local encoder

--- On the CPU, since a GPU that the master process has opened is lost to its workers.
---@param folder string
function embeddings.load(folder)
  lumat.set_garbage_limit(MOST_CACHED_BYTES)
  encoder = models.load(folder, { device = "cpu" })
  encoder:embed("a model that cannot embed stops the server from starting")
end

---@param body string
---@return string[]? texts, string? problem
local function texts_in(body)
  local is_json, request = pcall(json.decode, body)
  if not is_json then
    return nil, request
  end
  local input = type(request) == "table" and request.input
  local texts = type(input) == "table" and input or { input }
  if #texts < 1 or #texts > MOST_TEXTS then
    return nil, ('"input" must have 1 to %d texts, but has %d'):format(MOST_TEXTS, #texts)
  end
  for _, text in ipairs(texts) do
    if type(text) ~= "string" then
      return nil, 'the request must have an "input" that is a string or a list of strings'
    end
  end
  return texts
end

---@param texts string[]
---@return table
local function embed(texts)
  local data = {}
  for k, vector in ipairs(encoder:embed(texts):totable()) do
    data[k] = { object = "embedding", index = k - 1, embedding = vector }
  end
  return { object = "list", data = data }
end

---@param status integer
---@param answer table
local function respond(status, answer)
  local body = json.encode(answer) .. "\n"
  ngx.status, ngx.header.content_length = status, #body
  ngx.print(body)
end

function embeddings.serve()
  if ngx.req.get_method() ~= "POST" then
    ngx.header.allow = "POST"
    return respond(405, { error = { message = "use POST" } })
  end
  ngx.req.read_body()
  local texts, problem = texts_in(ngx.req.get_body_data() or "")
  if not texts then
    return respond(400, { error = { message = problem } })
  end
  -- The scope frees the request's matrices at once, which keeps a worker's memory flat.
  respond(200, lumat.scope(embed, texts))
end

return embeddings
