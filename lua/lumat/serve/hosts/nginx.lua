--- Waiting in a request or a timer of nginx, on a cosocket. nginx closes that as the request ends,
--- for whatever reason, and so the job is given up without waiting for the collector.
local check = require "lumat.check"
local ffi = require "ffi"
local native = require "lumat.serve.native"

local ngx = rawget(_G, "ngx")

local nginx = { ends_with_request = true }

local YIELDING_PHASES = {}
for phase in
  ([[
  server_rewrite rewrite access precontent content preread timer
  ssl_client_hello ssl_cert ssl_session_fetch
]]):gmatch("%S+")
do
  YIELDING_PHASES[phase] = true
end

local FOR_EVER = 2 ^ 31 - 1 -- milliseconds; nginx would log each timeout
local MOST_BYTES = 1024

--- How ngx_http_request_t and its ngx_connection_t begin, in every version of nginx.
local REQUEST = ffi.typeof [[struct {
  char signature[4];
  struct { void *data, *read, *write; int descriptor; }* connection;
}*]]

local listener, listener_path

---@return string?
local function phase()
  local has_phase, name = pcall(type(ngx) == "table" and ngx.get_phase --[[@as function]])
  return has_phase and name or nil
end

---@return boolean
function nginx.is_master()
  return phase() == "init"
end

---@return boolean
function nginx.can_yield()
  return YIELDING_PHASES[phase()] ~= nil
end

--- The connection of the client that still waits for this request's answer. Without the directive
--- lua_check_client_abort, nginx itself would let the request go on after that has closed.
---@return integer?
local function waiting_client()
  if ngx.config.subsystem ~= "http" or phase() == "timer" then
    return nil
  end
  local request = ffi.cast(REQUEST, require("resty.core.base").get_request()) --[[@as any]]
  local is_http = ffi.string(request.signature, 4) == "HTTP"
  local is_answered = phase() == "content" and ngx.headers_sent and not ngx.print() -- by ngx.eof
  return is_http and not is_answered and request.connection.descriptor or nil
end

---@param job lumat.NativeJob
---@param call string
---@return lumat.Waiter
function nginx.waiter_for(job, call)
  if not listener then
    listener, listener_path = native.open_listener()
  end
  local socket = ngx.socket.tcp()
  local is_connected, problem = socket:connect("unix:" .. listener_path)
  if not is_connected then
    local format = "nginx has no socket to wait on (%s); each job takes one of worker_connections"
    check.fail_because("full_queue", call, format, problem)
  end
  job:accept_waiter(listener, waiting_client())
  socket:settimeout(FOR_EVER)
  return {
    wait = function()
      local bytes, failure = socket:receiveany(MOST_BYTES)
      if not bytes and failure ~= "timeout" then
        job:cancel() -- which does nothing if it was the job's end that closed the socket
      end
    end,
    close = function()
      socket:close()
    end,
  }
end

return nginx
