--- HTTP through libcurl, which only `lumat fetch` loads.
local ffi = require "ffi"
local system = require "lumat.cli.system"

ffi.cdef [[
  typedef size_t (*curl_receiver)(const char* bytes, size_t size, size_t count, void* unused);
  void* curl_easy_init(void);
  int curl_easy_setopt(void* handle, int option, ...);
  int curl_easy_perform(void* handle);
  int curl_easy_getinfo(void* handle, int what, ...);
  const char* curl_easy_strerror(int code);
  void* curl_slist_append(void* list, const char* line);
  void curl_slist_free_all(void* list);
]]

local curl = system.library("libcurl.so.4", "libcurl4")

local OPTIONS = {
  LOW_SPEED_LIMIT = 19,
  LOW_SPEED_TIME = 20,
  NOBODY = 44,
  CONNECTTIMEOUT = 78,
  HTTPGET = 80,
  PROTOCOLS = 181,
  URL = 10002,
  USERAGENT = 10018,
  HTTPHEADER = 10023,
  CAINFO = 10065,
  WRITEFUNCTION = 20011,
  HEADERFUNCTION = 20079,
}
local REDIRECT_URL, HTTP_AND_HTTPS = 0x10001F, 3
local SECONDS_TO_CONNECT, SECONDS_OF_SILENCE = 30, 300

---@class lumat.HttpAnswer
---@field status integer
---@field headers table<string, string> by their names in lower case
---@field redirection? string a whole URL

--- Takes a piece of a successful answer's body. Returning false breaks the transfer off.
---@alias lumat.HttpReceiver fun(piece: string, answer: lumat.HttpAnswer): boolean

local http = {}

-- One handle serves all requests, and so keeps its connections.
local handle = curl.curl_easy_init()
---@type lumat.HttpAnswer, lumat.HttpReceiver?
local answer, receive

---@param option string
---@param value any
local function set(option, value)
  curl.curl_easy_setopt(
    handle,
    OPTIONS[option],
    type(value) == "number" and ffi.new("long", value) or value
  )
end

---@param take fun(text: string): boolean
---@return ffi.cdata*
local function callback(take)
  return ffi.cast("curl_receiver", function(bytes, _, count)
    return take(ffi.string(bytes, count)) and count or 0
  end)
end

---@param line string
---@return boolean
local function take_header(line)
  local status, name, value =
    line:match("^HTTP/%S+ (%d+)"), line:match("^([%w-]+):[ \t]*([^\r\n]*)")
  if status then -- a proxy's own answer may have come first
    answer = { status = tonumber(status, 10), headers = {} }
  elseif name then
    answer.headers[name:lower()] = value
  end
  return true
end

---@param piece string
---@return boolean
local function take_body(piece)
  return answer.status >= 300 or not receive or receive(piece, answer)
end

set("HEADERFUNCTION", callback(take_header))
set("WRITEFUNCTION", callback(take_body))
set("PROTOCOLS", HTTP_AND_HTTPS)
set("CONNECTTIMEOUT", SECONDS_TO_CONNECT)
set("LOW_SPEED_LIMIT", 1)
set("LOW_SPEED_TIME", SECONDS_OF_SILENCE)
set("USERAGENT", "lumat/" .. require("lumat")._VERSION)
for _, variable in ipairs { "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE" } do
  if (os.getenv(variable) or "") ~= "" then
    set("CAINFO", os.getenv(variable))
  end
end

--- Makes one request, and follows no redirection.
---@param url string
---@param headers string[]
---@param receiver? lumat.HttpReceiver for a GET; without one, the request is a HEAD
---@return lumat.HttpAnswer? answer
---@return string? problem
function http.request(url, headers, receiver)
  local list = nil
  for _, line in ipairs(headers) do
    list = curl.curl_slist_append(list, line)
  end
  answer, receive = { status = 0, headers = {} }, receiver
  set("URL", url)
  set("HTTPHEADER", list)
  set(receiver and "HTTPGET" or "NOBODY", 1)
  local code, target = curl.curl_easy_perform(handle), ffi.new("const char*[1]")
  curl.curl_slist_free_all(list)
  if code ~= 0 then
    return nil, ffi.string(curl.curl_easy_strerror(code))
  end
  curl.curl_easy_getinfo(handle, REDIRECT_URL, target)
  answer.redirection = target[0] ~= nil and ffi.string(target[0]) or nil
  return answer
end
jit.off(http.request) -- compiled code cannot be called back

return http
