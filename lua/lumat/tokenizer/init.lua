--- lumat.tokenizer: between text and the ids of a pretrained model, which count from 1.
local Folder = require "lumat.models.loading.folder"
local check = require "lumat.check"
local post_process = require "lumat.tokenizer.post_process"
local json = require "lumat.json"
local native = require "lumat.tokenizer.native"
local read_config = require "lumat.tokenizer.config"

local MOST_BYTES = 2 ^ 26

-- For a limited number of ids, only a start of a long text is read. Cutting a text changes its last
-- few tokens, so that start must have some to spare. It may have to grow, up to a bound.
local FIRST_BYTES, SPARE_TOKENS = 2 ^ 16, 1024
local MOST_BYTES_OF_START, MOST_BYTES_PER_TOKEN = 2 ^ 20, 64

---@class lumat.Tokenizer
---@field native any
---@field texts table<string, string> of its files, by their names
---@field named_tokens? table<string, string>
---@field package truncates_left boolean
---@field package templates lumat.Template[] for one text, and for a pair
---@field package id_kind lumat.Kind
local Tokenizer = {}
Tokenizer.__index = Tokenizer

local TOKENIZER = check.kind("a tokenizer", function(value)
  return getmetatable(value) == Tokenizer
end)
local TEXTS = check.kind("a string or a list of two", function(value)
  return type(value) == "string"
    or type(value) == "table"
      and #value == 2
      and type(value[1]) == "string"
      and type(value[2]) == "string"
end)
local ENCODING = {
  special = { check.BOOLEAN, false },
  marks = { check.BOOLEAN, true },
  max_length = { check.SIZE },
}
local TEXT_ALONE = { { text = 1, type = 1 } }
local DECODING = { special = { check.BOOLEAN, false } }

--- All ids of the text, or at least as many as are needed from the side that truncation keeps.
---@param self lumat.Tokenizer
---@param call string
---@param text string
---@param special boolean
---@param needed? integer
---@return integer[]
local function encode_text(self, call, text, special, needed)
  local most =
    math.min(MOST_BYTES_OF_START + MOST_BYTES_PER_TOKEN * (needed or math.huge), MOST_BYTES)
  local bytes = needed and FIRST_BYTES or most
  while bytes < #text do
    if not needed then
      check.fail(call, "a text may have %d MB, but this has %d bytes", MOST_BYTES / 2 ^ 20, #text)
    end
    local ids =
      self.native:encode(self.truncates_left and text:sub(-bytes) or text:sub(1, bytes), special)
    if #ids >= needed + SPARE_TOKENS then
      return ids
    elseif bytes == most then
      local format = "a text has %d bytes, but only %d tokens in the %d that may be read of it"
      check.fail(call, format, #text, #ids, bytes)
    end
    bytes = math.min(4 * bytes, most)
  end
  return self.native:encode(text, special)
end

--- The ids of a text, within the model's special tokens. A pair also gives each token's type.
---@param text string|[string, string]
---@param opts? { special: boolean?, marks: boolean?, max_length: integer? }
---@return integer[] ids, integer[]? types
function Tokenizer:encode(text, opts, ...)
  local call = "tokenizer:encode"
  check.argument(call, "text", text, TEXTS)
  local chosen, texts = check.options(call, ENCODING, opts, ...), {}
  local given = type(text) == "table" and text or { text } ---@type any[]
  for k, one in ipairs(given) do
    texts[k] = encode_text(self, call, one, chosen.special, chosen.max_length)
  end
  local ids, types = post_process(self.templates[#texts], texts, chosen, self.truncates_left)
  if #texts == 1 then
    return ids
  end
  return ids, types
end

--- The ids of a prompt, with nothing added. Ids pass through, and the strings between them are
--- joined and encoded as plain text.
---@param parts (string|integer)[]
---@param opts? { max_length: integer? }
---@return integer[]
function Tokenizer:encode_parts(parts, opts, ...)
  local call = "tokenizer:encode_parts"
  local most = check.options(call, { max_length = { check.SIZE } }, opts, ...).max_length
  local ids, strings = {}, {}
  local function encode_strings()
    if self.truncates_left or #ids < (most or math.huge) then
      local own = encode_text(self, call, table.concat(strings), false, most)
      table.move(own, 1, #own, #ids + 1, ids)
    end
    strings = {}
  end
  for k = 1, table.maxn(check.argument(call, "parts", parts, check.TABLE)) do
    if type(parts[k]) == "string" then
      strings[#strings + 1] = parts[k]
    else
      encode_strings()
      ids[#ids + 1] =
        check.argument(call, ("parts[%d], if no string,"):format(k), parts[k], self.id_kind)
    end
  end
  encode_strings()
  return (post_process(TEXT_ALONE, { ids }, { max_length = most }, self.truncates_left))
end

--- A function that gives the bytes which each further id adds to a text.
---@param self lumat.Tokenizer
---@param call string
---@param opts? table
---@return fun(id: integer): string
local function new_decoder(self, call, opts, ...)
  local shows_special, is_first = check.options(call, DECODING, opts, ...).special, true
  return function(id)
    check.argument(call, "an id", id, self.id_kind)
    if not shows_special and self.native:is_special(id) then
      return ""
    end
    local bytes = self.native:decode(id, is_first)
    is_first = false
    return bytes
  end
end

--- The text of the ids, as valid UTF-8. Special tokens are left out unless `special` is true.
---@param ids integer[]
---@param opts? { special: boolean? }
---@return string
function Tokenizer:decode(ids, opts, ...)
  local bytes_of, pieces = new_decoder(self, "tokenizer:decode", opts, ...), {}
  for k = 1, table.maxn(check.argument("tokenizer:decode", "ids", ids, check.TABLE)) do
    pieces[k] = bytes_of(ids[k])
  end
  return native.repair_utf8(table.concat(pieces))
end

--- Decodes one id at a time. The function holds back the start of a character until the rest has
--- come, or until it is called without an id.
---@param opts? { special: boolean? }
---@return fun(id?: integer): string
function Tokenizer:stream(opts, ...)
  local bytes_of, held = new_decoder(self, "tokenizer:stream", opts, ...), ""
  return function(id)
    local bytes = id == nil and held or held .. bytes_of(id)
    local unfinished = bytes:match("[\xC2-\xDF]$")
      or bytes:match("[\xE0-\xEF][\x80-\xBF]?$")
      or bytes:match("[\xF0-\xF4][\x80-\xBF]?[\x80-\xBF]?$")
    held = id and unfinished or ""
    return native.repair_utf8(bytes:sub(1, #bytes - #held))
  end
end

--- The bytes that a token adds within a text, which may be part of a character.
---@param id integer
---@return string
function Tokenizer:bytes(id)
  return self.native:decode(check.argument("tokenizer:bytes", "id", id, self.id_kind), false)
end

---@param token string as the file spells it
---@return integer?
function Tokenizer:id(token)
  return self.native:id(check.argument("tokenizer:id", "token", token, check.STRING))
end

---@param id integer
---@return string token as the file spells it
function Tokenizer:token(id)
  return self.native:token(check.argument("tokenizer:token", "id", id, self.id_kind))
end

---@param id integer
---@return boolean
function Tokenizer:is_special(id)
  return self.native:is_special(check.argument("tokenizer:is_special", "id", id, self.id_kind))
end

--- The number of tokens, which is also the highest id.
---@return integer
function Tokenizer:size()
  return self.native:size()
end

for name, method in pairs(Tokenizer) do
  if type(method) == "function" then
    Tokenizer[name] = check.method("tokenizer:" .. name, TOKENIZER, method)
  end
end

---@class lumat.TokenizerModule
local tokenizer = {}

---@param call string
---@param path string of the tokenizer.json
---@param texts table<string, string> which has that file's
---@param config lumat.TokenizerConfig
---@return lumat.Tokenizer
local function new(call, path, texts, config)
  local is_valid, result =
    pcall(native.read_tokenizer, texts["tokenizer.json"], json.encode(config.changes))
  if not is_valid then
    check.fail(call, "%s: %s", path, result)
  end
  local size, side = result:size(), config.truncation_side
  return setmetatable({
    native = result,
    texts = texts,
    named_tokens = config.named_tokens,
    truncates_left = side == "left" or not side and result:truncates_left(),
    templates = { result:templates() },
    id_kind = check.kind(("a whole number from 1 to %d"):format(size), function(value)
      return check.SIZE.accepts(value) and value <= size
    end),
  }, Tokenizer)
end

--- For lumat.models.
---@param folder lumat.ModelFolder
---@return lumat.Tokenizer
function tokenizer.of_folder(folder)
  folder:text("tokenizer.json")
  return new(folder.call, folder:path("tokenizer.json"), folder.texts, read_config(folder))
end

---@param path string a model's folder, or a tokenizer.json to be read alone
---@return lumat.Tokenizer
function tokenizer.load(path, ...)
  local call = "tokenizer.load"
  check.argument(call, "path", path, check.STRING)
  check.no_more(call, ...)
  local folder = path ~= "" and io.open(path .. "/")
  if folder then
    folder:close()
    return tokenizer.of_folder(Folder.new(call, (path:gsub("(.)/+$", "%1"))))
  end
  local is_read, text = pcall(json.read, path, tostring)
  if not is_read then
    check.fail(call, "%s", text)
  end
  return new(call, path, { ["tokenizer.json"] = text }, { changes = {} })
end

--- The text as `encode` takes it, with U+FFFD for what is not UTF-8.
---@param text string
---@return string
function tokenizer.valid_utf8(text, ...)
  check.no_more("tokenizer.valid_utf8", ...)
  return native.repair_utf8(check.argument("tokenizer.valid_utf8", "text", text, check.STRING))
end

return tokenizer
