--- /v1/embeddings, as OpenAI answers it.
local ffi = require "ffi"
local gateway = require "gateway.models"
local http = require "gateway.http"
local json = require "lumat.json"

local ngx = require "ngx" --[[@as any]]

local ROWS_BETWEEN_PAUSES = 16 -- writing numbers takes time, in which nginx serves nobody else

---@type table<any, fun(row: lumat.Matrix): string>
local ENCODINGS = {}

function ENCODINGS.float(row)
  local numbers, values = {}, row:data()
  for k = 1, row:ncol() do
    numbers[k] = ("%.9g"):format(values[k - 1])
  end
  return "[" .. table.concat(numbers, ",") .. "]"
end

function ENCODINGS.base64(row)
  return '"' .. ngx.encode_base64(ffi.string(row:data(), ffi.sizeof("float") * row:ncol())) .. '"'
end

return http.handler("POST", function()
  local request = http.read_request()
  local texts = http.texts("input", request.input)
  local encode = ENCODINGS[request.encoding_format or "float"]
    or http.refuse("encoding_format", '"encoding_format" must be "float" or "base64"')
  local embedder, name = gateway.get("embedder")
  local counting = embedder:submit("count_tokens", texts)
  local vectors = http.with_clients_input(embedder.embed, embedder, texts):to { device = "cpu" }
  -- Only models that were trained for it keep their meaning in fewer dimensions.
  if request.dimensions ~= nil and request.dimensions ~= vectors:ncol() then
    http.refuse("dimensions", '"dimensions" must be %d for this model', vectors:ncol())
  end
  local entries, tokens = {}, counting:result()
  for k = 1, #texts do
    entries[k] = ('{"object":"embedding","index":%d,"embedding":%s}'):format(
      k - 1,
      encode(vectors:row(k))
    )
    if k % ROWS_BETWEEN_PAUSES == 0 then
      ngx.sleep(0.001)
    end
  end
  local usage = json.encode { prompt_tokens = tokens, total_tokens = tokens }
  local format = '{"object":"list","model":%s,"usage":%s,"data":[%s]}'
  http.send(format:format(json.encode(name), usage, table.concat(entries, ",")))
end)
