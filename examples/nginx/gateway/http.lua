--- Requests and answers in JSON, and errors in the form that OpenAI's clients expect.
local json = require "lumat.json"
local lumat = require "lumat"

local ngx = require "ngx" --[[@as any]]

local http = {}

---@alias Refusal { status: integer, message: string, code: string?, param: string? }

--- The status and OpenAI's code for each of lumat's causes.
local BY_CAUSE = {
  full_context = { 400, "context_length_exceeded" },
  missing_model = { 404, "model_not_found" },
  full_queue = { 429, "rate_limit_exceeded" },
  cancelled = { 503, "cancelled" },
  out_of_memory = { 503, "out_of_memory" },
}

--- Ends the request with status 400.
---@param param? string the field that is wrong
---@param format string
function http.refuse(param, format, ...)
  error { status = 400, message = format:format(...), param = param }
end

--- An error of lumat as the client gets it: without the place in the source, and without the tag.
---@param problem any
---@param status integer unless the cause has one
---@return Refusal
local function refusal_of(problem, status)
  if type(problem) == "table" then
    return problem
  end
  local known = BY_CAUSE[lumat.cause(problem)] or {}
  local message = problem:match("[^\n]*"):gsub("^%S+:%d+: ", ""):gsub(" %[cause: [%l_]+%]$", "")
  if (known[1] or status) == 500 then
    ngx.log(ngx.ERR, problem)
  end
  return { status = known[1] or status, code = known[2], message = message }
end

--- Calls a worker's method with what the client has sent, so an error is the client's mistake.
---@param f function
---@return any result
function http.with_clients_input(f, ...)
  local succeeded, result = pcall(f, ...)
  return succeeded and result or error(refusal_of(result, 400))
end

---@param refusal Refusal
---@return string
local function error_text(refusal)
  local kind = refusal.status == 429 and "rate_limit_error"
    or refusal.status < 500 and "invalid_request_error"
    or "server_error"
  return ('{"error":{"message":%s,"type":"%s","param":%s,"code":%s}}'):format(
    json.encode(refusal.message),
    kind,
    json.encode(refusal.param),
    json.encode(refusal.code)
  )
end

---@param text string JSON
---@param status? integer
function http.send(text, status)
  ngx.status, ngx.header.content_length = status or 200, #text + 1
  ngx.say(text)
end

---@param status integer
---@param message string
function http.send_error(status, message)
  http.send(error_text { status = status, message = message }, status)
end

--- Sends one server-sent event.
---@param data string
function http.send_event(data)
  if not ngx.headers_sent then
    ngx.header.content_type, ngx.header.cache_control = "text/event-stream", "no-cache"
  end
  ngx.print("data: ", data, "\n\n")
  ngx.flush(true)
end

--- A handler that takes only this method, and answers any error.
---@param method string
---@param answer fun()
---@return fun()
function http.handler(method, answer)
  return function()
    if ngx.req.get_method() ~= method then
      ngx.header.allow = method
      return http.send_error(405, "use " .. method)
    end
    -- The scope frees the request's matrices at once, which keeps the memory flat.
    local succeeded, problem = pcall(lumat.scope, answer)
    if not succeeded then
      local refusal = refusal_of(problem, 500)
      if ngx.headers_sent then
        http.send_event(error_text(refusal))
      else
        http.send(error_text(refusal), refusal.status)
      end
    end
  end
end

---@return table request
---@return string body
function http.read_request()
  ngx.req.read_body()
  local body = ngx.req.get_body_data() or ""
  local is_json, request = pcall(json.decode, body)
  if not is_json or not body:find('^[^%["]*{') then
    http.refuse(nil, "the body must be a JSON object%s", is_json and "" or ": " .. request)
  end
  return request, body
end

--- A field of the request, which must have this type unless it is absent.
---@param request table
---@param name string
---@param kind type
---@return any
function http.optional(request, name, kind)
  if request[name] ~= nil and type(request[name]) ~= kind then
    http.refuse(name, '"%s" must be %s', name, kind == "table" and "an object" or "a " .. kind)
  end
  return request[name]
end

local MOST_TEXTS = 2048

--- The texts of a field that is a string or a list of strings.
---@param name string
---@param value any
---@return string[]
function http.texts(name, value)
  local texts = type(value) == "table" and value or { value or false }
  if #texts < 1 or #texts > MOST_TEXTS then
    http.refuse(name, '"%s" must have 1 to %d texts, but has %d', name, MOST_TEXTS, #texts)
  end
  for _, text in ipairs(texts) do
    if type(text) ~= "string" then
      http.refuse(name, '"%s" must be a string or a list of strings', name)
    end
  end
  return texts
end

return http
