--- From the fields of OpenAI's chat request to the arguments of worker:chat, which checks them.
local http = require "gateway.http"
local json = require "lumat.json"

--- For each field, what it does to lumat's options. Any other field is refused, not ignored.
---@type table<string, fun(opts: table, value: any, name: string, body: string)>
local FIELDS = {}

for name in ("messages model stream stream_options user metadata store"):gmatch("%S+") do
  FIELDS[name] = function() end
end

local AS_IN_LUMAT = "max_tokens temperature top_p top_k min_p repetition_penalty seed stop"
for name in AS_IN_LUMAT:gmatch("%S+") do
  FIELDS[name] = function(opts, value)
    opts[name] = opts[name] or value
  end
end

local NEUTRAL = { n = 1, frequency_penalty = 0, presence_penalty = 0, logprobs = false }
for name, neutral in pairs(NEUTRAL) do
  FIELDS[name] = function(_, value)
    if value ~= neutral then
      http.refuse(name, '"%s" can only be %s here', name, neutral)
    end
  end
end

function FIELDS.max_completion_tokens(opts, value)
  opts.max_tokens = value
end

function FIELDS.logit_bias(opts, biases, name)
  opts.logit_bias = {}
  for id, bias in pairs(http.optional({ [name] = biases }, name, "table")) do
    local number = type(id) == "string" and tonumber(id:match("^%d+$"))
      or http.refuse(name, 'the keys of "%s" must be token ids', name)
    opts.logit_bias[number + 1] = bias -- lumat counts from 1
  end
end

function FIELDS.response_format(opts, format, name, body)
  local kind = type(format) == "table" and format.type
  if kind == "json_schema" and type(format.json_schema) == "table" then
    opts.json = json.part(body, name, "json_schema", "schema")
  elseif kind == "json_object" then
    opts.json = true
  elseif kind ~= "text" then
    http.refuse(name, '"%s" must be of the type text, json_object or json_schema', name)
  end
end

--- A list of parts becomes one text, which every chat template can take.
---@param content any
---@return any
local function text_of(content)
  if type(content) ~= "table" then
    return content
  end
  local texts = {}
  for k, part in ipairs(content) do
    texts[k] = type(part) == "table" and type(part.text) == "string" and part.text
      or http.refuse("messages", "the parts of a message must be text")
  end
  return table.concat(texts, "\n")
end

---@param request table
---@param body string
---@return lumat.Message[], table opts
return function(request, body)
  local opts = {}
  for name, value in pairs(request) do
    local apply = FIELDS[name] or http.refuse(name, "%s is not supported", json.encode(name))
    apply(opts, value, name, body)
  end
  for _, message in ipairs(type(request.messages) == "table" and request.messages or {}) do
    if type(message) == "table" then
      message.role = message.role == "developer" and "system" or message.role
      message.content = text_of(message.content)
    end
  end
  return request.messages, opts
end
