--- /v1/chat/completions, as OpenAI answers it, whole or as a stream of events.
local arguments_of = require "gateway.chat_request"
local gateway = require "gateway.models"
local http = require "gateway.http"
local json = require "lumat.json"

local ngx = require "ngx" --[[@as any]]

--- Calls `take` with each piece.
---@param next_piece lumat.Pieces
---@param take fun(piece: string)
---@return string finish_reason
---@return table usage
local function read_all(next_piece, take)
  local piece, reason, usage = next_piece()
  while piece do
    take(piece)
    piece, reason, usage = next_piece()
  end
  ---@cast usage -?
  return reason == "length" and "length" or "stop",
    {
      prompt_tokens = usage.prompt_tokens,
      completion_tokens = usage.tokens,
      total_tokens = usage.prompt_tokens + usage.tokens,
    }
end

---@param next_piece lumat.Pieces
---@param head string the fields that name the answer
local function send_whole(next_piece, head)
  local pieces = {}
  local reason, usage = read_all(next_piece, function(piece)
    pieces[#pieces + 1] = piece
  end)
  local message = { role = "assistant", content = table.concat(pieces) }
  local choice = json.encode { index = 0, message = message, finish_reason = reason }
  local format = '{%s,"object":"chat.completion","choices":[%s],"usage":%s}'
  http.send(format:format(head, choice, json.encode(usage)))
end

---@param next_piece lumat.Pieces
---@param head string
---@param has_usage boolean
local function send_stream(next_piece, head, has_usage)
  local function send(choice, usage)
    local format = '{%s,"object":"chat.completion.chunk","choices":[%s],"usage":%s}'
    http.send_event(format:format(head, choice, json.encode(usage)))
  end
  local function send_delta(delta, reason)
    local format = '{"index":0,"delta":%s,"finish_reason":%s}'
    send(format:format(json.encode(delta), json.encode(reason)))
  end
  send_delta { role = "assistant", content = "" }
  local reason, usage = read_all(next_piece, function(piece)
    send_delta { content = piece }
  end)
  send_delta({}, reason)
  if has_usage then
    send("", usage)
  end
  http.send_event("[DONE]")
end

return http.handler("POST", function()
  local request, body = http.read_request()
  local messages, opts = arguments_of(request, body)
  local is_streamed = http.optional(request, "stream", "boolean")
  local stream_options = http.optional(request, "stream_options", "table") or {}
  local llm, name = gateway.get("llm")
  local next_piece = http.with_clients_input(llm.chat, llm, messages, opts)
  local format = '"id":"chatcmpl-%s","created":%d,"model":%s'
  local head = format:format(ngx.var.request_id, ngx.time(), json.encode(name))
  if is_streamed then
    send_stream(next_piece, head, stream_options.include_usage == true)
  else
    send_whole(next_piece, head)
  end
end)
