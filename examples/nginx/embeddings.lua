--- Answers {"input": "a text"} or {"input": ["one", "another"]} with embeddings, in the form of
--- OpenAI's /v1/embeddings.
local ffi = require "ffi"
local json = require "lumat.json"
local lumat = require "lumat"
local models = require "lumat.models"

local ngx = require "ngx" --[[@as any]]

local MOST_TEXTS = 32
local MOST_CACHED_BYTES = 8 * 2 ^ 20 -- in each worker, of the blocks that requests have freed

---@type table<any, fun(row: lumat.Matrix): number[]|string>
local ENCODINGS = {
  float = function(row)
    return row:totable()[1]
  end,
  base64 = function(row)
    return ngx.encode_base64(ffi.string(row:data(), ffi.sizeof("float") * row:ncol()))
  end,
}

local embeddings = {}
local encoder, dimensions

--- On the CPU, since a GPU that the master process has opened is lost to its workers.
---@param folder string
function embeddings.load(folder)
  lumat.set_garbage_limit(MOST_CACHED_BYTES)
  encoder = models.load(folder, { device = "cpu" })
  dimensions = encoder:embed("a model that cannot embed stops the server from starting"):ncol()
end

--- What is wrong with a request, if anything.
---@param request table
---@param texts any[]
---@return string?
local function problem_with(request, texts)
  if #texts < 1 or #texts > MOST_TEXTS then
    return ('"input" must have 1 to %d texts, but has %d'):format(MOST_TEXTS, #texts)
  end
  for _, text in ipairs(texts) do
    if type(text) ~= "string" then
      return 'the request must have an "input" that is a string or a list of strings'
    end
  end
  -- Only models that were trained for it keep their meaning in fewer dimensions.
  if request.dimensions ~= nil and request.dimensions ~= dimensions then
    return ('"dimensions" must be %d for this model'):format(dimensions)
  elseif request.encoding_format ~= nil and not ENCODINGS[request.encoding_format] then
    return '"encoding_format" must be "float" or "base64"'
  end
end

--- The status and the answer for a request's body.
---@param body string
---@return integer, table
local function answer_to(body)
  local is_json, decoded = pcall(json.decode, body)
  local request = type(decoded) == "table" and decoded or {}
  local texts = type(request.input) == "table" and request.input or { request.input or false }
  local problem = not is_json and decoded or problem_with(request, texts)
  if problem then
    return 400, { error = { message = problem } }
  end
  local is_embedded, vectors = pcall(encoder.embed, encoder, texts)
  if not is_embedded then
    -- Such as a text beyond the context. Any other error is the server's, and goes to its log.
    local fault = tostring(vectors):match(":embed: (entry %d+ [^;]*)") or error(vectors, 0)
    return 400, { error = { message = fault } }
  end
  local data, encode = {}, ENCODINGS[request.encoding_format or "float"]
  for k = 1, #texts do
    data[k] = { object = "embedding", index = k - 1, embedding = encode(vectors:row(k)) }
  end
  return 200, { object = "list", data = data }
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
  -- The scope frees the request's matrices at once, which keeps a worker's memory flat.
  respond(lumat.scope(answer_to, ngx.req.get_body_data() or ""))
end

return embeddings
