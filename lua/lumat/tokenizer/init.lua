--- lumat.tokenizer: between text and the ids of a pretrained model, which count from 1.
local Folder = require "lumat.models.loading.folder"
local check = require "lumat.check"
local descriptions = require "lumat.tokenizer.descriptions"
local exists = require("lumat.models.loading.folder_update").exists
local hub_names = require "lumat.models.hub.names"
local json = require "lumat.json"
local locate = require "lumat.models.loading.locate"
local lists = require "lumat.tokenizer.lists"
local native = require "lumat.tokenizer.native"
local post_process = require "lumat.tokenizer.post_process"
local read_config = require "lumat.tokenizer.config"
local settings = require "lumat.models.loading.settings"

local MOST_BYTES = 2 ^ 26

-- For a limited number of ids, only a start of a long text is read. Cutting a text changes its last
-- few tokens, so that start must have some to spare. It may have to grow, up to a bound.
local FIRST_BYTES, SPARE_TOKENS = 2 ^ 16, 1024
local MOST_BYTES_OF_START, MOST_BYTES_PER_TOKEN = 2 ^ 20, 64

---@class lumat.Tokenizer
---@field native any
---@field texts table<string, string> of its files, by their names
---@field file_name? string of the one that has the vocabulary
---@field named_tokens? table<string, string>
---@field description lumat.TokenizerDescription without the vocabulary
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
  offsets = { check.BOOLEAN, false },
}
local TEXT_ALONE = { { text = 1, type = 1 } }
local DECODING = { special = { check.BOOLEAN, false }, continues = { check.BOOLEAN, false } }
local LISTS = settings.each(
  { check.TABLE },
  [[
  tokens token_types merges scores named_tokens
  model normalizer pre_tokenizer post_processor decoder added_tokens
]]
)

--- All ids of the text, or at least as many as are needed from the side that truncation keeps.
---@param self lumat.Tokenizer
---@param call string
---@param text string
---@param needed? integer
---@param encode fun(part: string, skipped: integer): integer[], integer[][]?
---@return integer[] ids, integer[][]? offsets
local function encode_enough(self, call, text, needed, encode)
  local most =
    math.min(MOST_BYTES_OF_START + MOST_BYTES_PER_TOKEN * (needed or math.huge), MOST_BYTES)
  local bytes = needed and FIRST_BYTES or most
  while bytes < #text do
    if not needed then
      check.fail(call, "a text may have %d MB, but this has %d bytes", MOST_BYTES / 2 ^ 20, #text)
    end
    local skipped = self.truncates_left and #text - bytes or 0
    local ids, offsets = encode(text:sub(skipped + 1, skipped + bytes), skipped)
    if #ids >= needed + SPARE_TOKENS then
      return ids, offsets
    elseif bytes == most then
      local format = "a text has %d bytes, but only %d tokens in the %d that may be read of it"
      check.fail(call, format, #text, #ids, bytes)
    end
    bytes = math.min(4 * bytes, most)
  end
  return encode(text, 0)
end

--- The ids of a text, within the model's special tokens. A pair also gives each token's type.
--- With `offsets`, each token's first and last byte in its text follow.
---@param text string|[string, string]
---@param opts? { special: boolean?, marks: boolean?, max_length: integer?, offsets: boolean? }
---@return integer[] ids, any types_or_offsets, integer[][]? offsets
function Tokenizer:encode(text, opts, ...)
  local call = "tokenizer:encode"
  check.argument(call, "text", text, TEXTS)
  local chosen, texts = check.options(call, ENCODING, opts, ...), {}
  local given = type(text) == "table" and text or { text } ---@type any[]
  local function encode(part, skipped)
    return self.native:encode(part, chosen.special, chosen.offsets and skipped or nil)
  end
  for k, one in ipairs(given) do
    local ids, offsets = encode_enough(self, call, one, chosen.max_length, encode)
    texts[k] = { ids = ids, offsets = offsets }
  end
  local ids, types, offsets =
    post_process(self.templates[#texts], texts, chosen, self.truncates_left)
  if chosen.offsets and #texts == 2 then
    return ids, types, offsets
  elseif chosen.offsets or #texts == 2 then
    return ids, chosen.offsets and offsets or types
  end
  return ids
end

--- The ids of a prompt, with nothing added. Ids pass through, and the strings between them are
--- joined and encoded as plain text.
---@param parts (string|integer)[]
---@param opts? { max_length: integer? }
---@return integer[]
function Tokenizer:encode_parts(parts, opts, ...)
  local call = "tokenizer:encode_parts"
  local most = check.options(call, { max_length = { check.SIZE } }, opts, ...).max_length
  local ids, strings, previous = {}, {}, nil
  local function encode_strings(next_id)
    if self.truncates_left or #ids < (most or math.huge) then
      local own = encode_enough(self, call, table.concat(strings), most, function(part)
        return self.native:encode_between(part, previous, next_id)
      end)
      table.move(own, 1, #own, #ids + 1, ids)
    end
    strings, previous = {}, next_id
  end
  for k = 1, table.maxn(check.argument(call, "parts", parts, check.TABLE)) do
    if type(parts[k]) == "string" then
      strings[#strings + 1] = parts[k]
    else
      local name = ("parts[%d], if no string,"):format(k)
      encode_strings(check.argument(call, name, parts[k], self.id_kind))
      ids[#ids + 1] = parts[k]
    end
  end
  encode_strings()
  return (post_process(TEXT_ALONE, { { ids = ids } }, { max_length = most }, self.truncates_left))
end

--- A function that gives the bytes which each further id adds to a text.
---@param self lumat.Tokenizer
---@param call string
---@param opts? table
---@return fun(id: integer): string
local function new_decoder(self, call, opts, ...)
  local chosen = check.options(call, DECODING, opts, ...)
  local shows_special, is_first = chosen.special, not chosen.continues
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
---@param opts? { special: boolean?, continues: boolean? }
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
---@param opts? { special: boolean?, continues: boolean? }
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

--- For lumat.models: what `tokenizer.new` takes to make this tokenizer again.
---@return lumat.TokenizerLists
function Tokenizer:describe()
  return lists.of_tokenizer(self)
end

for name, method in pairs(Tokenizer) do
  if type(method) == "function" then
    Tokenizer[name] = check.method("tokenizer:" .. name, TOKENIZER, method)
  end
end

---@class lumat.TokenizerModule
local tokenizer = {}

--- Calls a function, and puts `origin` before its error.
---@param call string
---@param origin? string
---@param action function
---@return any, any
local function attempt(call, origin, action, ...)
  local succeeded, first, second = pcall(action, ...)
  if not succeeded then
    check.fail(call, "%s%s", origin and origin .. ": " or "", first)
  end
  return first, second
end

---@param call string
---@param origin? string for errors
---@param description lumat.TokenizerDescription
---@param file? userdata which has the vocabulary, if the description has none
---@return lumat.Tokenizer
local function new(call, origin, description, file)
  local handle = attempt(call, origin, native.new_tokenizer, description, file)
  local size, model, truncation = handle:size(), description.model, description.truncation
  model.vocab, model.merges, model.scores = nil, nil, nil
  return setmetatable({
    native = handle,
    description = description,
    texts = {},
    truncates_left = type(truncation) == "table" and truncation.direction == "Left",
    templates = { handle:templates() },
    id_kind = check.kind(("a whole number from 1 to %d"):format(size), function(value)
      return check.SIZE.accepts(value) and value <= size
    end),
  }, Tokenizer)
end

--- For lumat.models: a tokenizer that has no files, such as that of a GGUF file.
---@param given lumat.TokenizerLists
---@return lumat.Tokenizer
function tokenizer.new(given, ...)
  local call = "tokenizer.new"
  check.options(call, LISTS, given, ...)
  for _, key in ipairs { "tokens", "model" } do
    check.argument(call, key, given and given[key], check.TABLE)
  end
  local self = new(call, nil, (attempt(call, nil, lists.to_description, given)))
  self.named_tokens = given.named_tokens
  return self
end

--- For lumat.models.
---@param folder lumat.ModelFolder
---@return lumat.Tokenizer
function tokenizer.of_folder(folder)
  local config, call, name = read_config(folder), folder.call, "tokenizer.json"
  local description, file
  if folder:has(name) then
    description, file = attempt(call, folder:path(name), native.parse_file, folder:text(name))
    descriptions.apply_options(folder, description, config)
  else
    description = descriptions.from_vocabulary(folder, config)
    name = config.class.vocabulary --[[@as string]]
  end
  local self, side = new(call, folder:path(name), description, file), config.given.truncation_side
  self.texts, self.file_name, self.named_tokens = folder.texts, name, config.named_tokens
  self.truncates_left = side == "left" or not side and self.truncates_left
  return self
end

---@param path string a model as for models.load, or a tokenizer.json to be read alone
---@return lumat.Tokenizer
function tokenizer.load(path, ...)
  local call = "tokenizer.load"
  check.argument(call, "path", path, check.STRING)
  check.no_more(call, ...)
  local is_file = exists(path) and not exists(path .. "/")
  local place, kind = locate.search(path)
  if place and kind == "gguf" then
    return require("lumat.models.gguf.folder").tokenizer_of(call, place)
  elseif place and not is_file then
    return tokenizer.of_folder(Folder.new(call, place))
  elseif not is_file and hub_names.parse(path) and not path:find("%.json$") then
    locate.fail(call, path)
  end
  local text = attempt(call, nil, json.read, path, tostring)
  local self = new(call, path, attempt(call, path, native.parse_file, text))
  self.texts["tokenizer.json"] = text
  return self
end

--- The text as `encode` takes it, with U+FFFD for what is not UTF-8.
---@param text string
---@return string
function tokenizer.valid_utf8(text, ...)
  check.no_more("tokenizer.valid_utf8", ...)
  return native.repair_utf8(check.argument("tokenizer.valid_utf8", "text", text, check.STRING))
end

return tokenizer
