--- What `lumat fetch` asks of Hugging Face's hub, or of the mirror in $HF_ENDPOINT.
local cache = require "lumat.models.hub.cache"
local http = require "lumat.cli.hub.http"
local json = require "lumat.json"
local names = require "lumat.models.hub.names"
local system = require "lumat.cli.system"

local fail = require("lumat.cli.terminal").fail

local client = {}

local MOST_REDIRECTIONS, LONGEST_LISTING, LONGEST_ETAG = 10, 2 ^ 26, 128

local ENDPOINT = (system.variable("HF_ENDPOINT") or "https://huggingface.co"):gsub("/+$", "")
local HUB = ENDPOINT:gsub("//[^/]*@", "//") -- for errors, so without a password

--- As huggingface_hub finds it: in a variable, or where `hf auth login` has saved it.
---@return string?
local function find_token()
  local token = system.variable("HF_TOKEN") or system.variable("HUGGING_FACE_HUB_TOKEN")
  local path = cache.path_variable("HF_TOKEN_PATH") or cache.home() .. "/token"
  token = (token or system.contents(path) or ""):gsub("^\u{FEFF}", ""):match("^%s*(.-)%s*$")
  if token:find("[^!-~]") then
    fail("the token in HF_TOKEN or %s has spaces or other characters that no token has", path)
  end
  return token ~= "" and token or nil
end

local token = not system.is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") and find_token()

--- Follows redirections, of which only those within the hub get the token. A HEAD stops at the
--- hub's own description of a large file, which is kept on another server.
---@param path string
---@param range? string a header
---@param receiver? lumat.HttpReceiver
---@return lumat.HttpAnswer? answer
---@return string? problem
local function request(path, range, receiver)
  local url, is_within_hub, linked_etag = ENDPOINT .. path, true, nil
  for _ = 0, MOST_REDIRECTIONS do
    local headers = { range }
    headers[#headers + 1] = token and is_within_hub and "Authorization: Bearer " .. token or nil
    local answer, problem = http.request(url, headers, receiver)
    if not answer then
      return nil, problem
    end
    linked_etag = linked_etag or answer.headers["x-linked-etag"]
    if not answer.redirection or not receiver and answer.headers["x-linked-size"] then
      answer.headers.etag = linked_etag or answer.headers.etag
      return answer
    elseif url:find("^https:") and not answer.redirection:find("^https:") then
      return nil, "it redirects to an address without https"
    end
    url = answer.redirection --[[@as string]]
    is_within_hub = is_within_hub and url:sub(1, #ENDPOINT + 1) == ENDPOINT .. "/"
  end
  return nil, "it redirects too often"
end

---@param name lumat.HubName
---@param subject string
---@param answer? lumat.HttpAnswer
---@param problem? string
---@return lumat.HttpAnswer
local function required(name, subject, answer, problem)
  if not answer then
    return fail("cannot get %s from %s: %s", subject, HUB, problem)
  elseif answer.headers["x-error-code"] == "RevisionNotFound" then
    fail("%s has no revision %s", name.repository, name.revision)
  elseif answer.status == 401 or answer.status == 403 then
    local format = "%s has no model %s, or it is gated and needs %s (status %d)"
    fail(format, HUB, name.repository, token and "another HF_TOKEN" or "HF_TOKEN", answer.status)
  elseif answer.status == 404 then
    fail(
      "%s has no %s",
      HUB,
      subject == name.repository and "model " .. names.format(name) or subject
    )
  elseif answer.status >= 400 then
    fail("%s answers with status %d for %s; try again later", HUB, answer.status, subject)
  end
  return answer
end

--- The commit that the revision stands for now, and its files.
---@param name lumat.HubName
---@return string commit
---@return table<string, true> files
function client.listing(name)
  local path = ("/api/models/%s/revision/%s"):format(
    name.repository,
    name.revision:gsub("/", "%%2F")
  )
  local pieces, length = {}, 0
  local function collect(piece)
    pieces[#pieces + 1], length = piece, length + #piece
    return length <= LONGEST_LISTING
  end
  required(name, name.repository, request(path, nil, collect))
  local _, model = pcall(json.decode, table.concat(pieces))
  if
    not (type(model) == "table" and names.is_commit(model.sha) and type(model.siblings) == "table")
  then
    fail("%s does not tell the commit and the files of %s", HUB, name.repository)
  elseif names.is_commit(name.revision) and model.sha ~= name.revision then
    fail("%s has another commit of %s than %s", HUB, name.repository, name.revision)
  end
  local files = {}
  for _, sibling in ipairs(model.siblings) do
    if type(sibling) == "table" and type(sibling.rfilename) == "string" then
      files[sibling.rfilename] = true
    end
  end
  return model.sha, files
end

---@class lumat.HubFile
---@field model lumat.HubName
---@field name string
---@field path string on the hub
---@field size number
---@field etag string the name of its blob, and mostly a checksum

---@param model lumat.HubName
---@param commit string
---@param name string
---@return lumat.HubFile
function client.describe(model, commit, name)
  local path = ("/%s/resolve/%s/%s"):format(model.repository, commit, name)
  local headers = required(model, name, request(path)).headers
  local size = (headers["x-linked-size"] or headers["content-length"] or ""):match("^%d+$")
  -- A proxy that compresses marks the tag as weak.
  local etag = (headers.etag or ""):gsub("^W/", ""):match('^"?([%w_-]+)"?$')
  if not (size and etag and #etag <= LONGEST_ETAG) then
    fail("%s does not tell the size and the checksum of %s", HUB, name)
  end
  return { model = model, name = name, path = path, size = tonumber(size), etag = etag }
end

--- Hands the file's bytes from `offset` on to the receiver, or all of them with the status 200.
---@param file lumat.HubFile
---@param offset number
---@param receiver lumat.HttpReceiver
---@return string? problem if another try may mend it
function client.download(file, offset, receiver)
  local range = offset > 0 and ("Range: bytes=%d-"):format(offset) or nil
  local answer, problem = request(file.path, range, receiver)
  if answer and answer.status < 500 then
    required(file.model, file.name, answer)
  end
  return problem or answer and answer.status >= 500 and "status " .. answer.status or nil
end

return client
