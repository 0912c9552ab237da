--- Reads the keywords of a JSON schema, and refuses those that would not be enforced. The schema
--- comes as a template's values, since those keep null and the order of keys.
local check = require "lumat.check"
local printing = require "lumat.jinja.printing"
local strings = require "lumat.generate.constraint.json_strings"
local values = require "lumat.jinja.values"

--- A value of `enum` or `const`.
---@alias lumat.Literal { value: lumat.JinjaValue, text: string }

--- One schema object. Bounds, such as minItems, are under their own names.
---@class lumat.SchemaNode
---@field [string] any
---@field path string
---@field all lumat.SchemaNode[] which a value must fit too
---@field any_of lumat.SchemaNode[][] lists, of each of which it must fit one
---@field one_of? lumat.SchemaNode[] one of those lists, of which it must fit no more than one
---@field types? table<string, true>
---@field literals table<string, lumat.Literal>[] for enum and const, by keywords.key_of
---@field names string[] of the properties
---@field properties? table<string, lumat.SchemaNode>
---@field required string[]
---@field additional? lumat.SchemaNode
---@field prefix lumat.SchemaNode[]
---@field items? lumat.SchemaNode
---@field format? string

local keywords = {}

local MOST_NODES = 10000

---@param words string
---@return table<string, true>
local function set_of(words)
  local set = {}
  for word in words:gmatch("%S+") do
    set[word] = true
  end
  return set
end

local ANNOTATIONS = set_of [[
  title description default example examples deprecated readOnly writeOnly contentEncoding
  contentMediaType $comment $schema $defs definitions
]]
local TYPES = set_of "null boolean integer number string array object"
local TYPE_OF_KIND = {
  none = "null",
  bool = "boolean",
  int = "number",
  float = "number",
  str = "string",
  list = "array",
  dict = "object",
}

---@param path string
---@param format string
---@return any never
function keywords.refuse(path, format, ...)
  error(("at %s, %s"):format(check.describe(path), format:format(...)), 0)
end
local refuse = keywords.refuse

---@param value lumat.JinjaValue
---@return string
function keywords.type_of(value)
  return TYPE_OF_KIND[values.kind(value)]
end

--- A text that equal values share, such as 1 and 1.0.
---@param value lumat.JinjaValue
---@return string
function keywords.key_of(value)
  local kind, parts = keywords.type_of(value), {}
  if kind == "number" then
    local number = values.number(value) --[[@as number]]
    if not (math.abs(number) < math.huge) then -- luacheck: ignore 581
      error(("JSON cannot hold %s"):format(number), 0)
    end
    return type(value) == "table" and value.digits or ("%.17g"):format(number + 0)
  elseif kind ~= "array" and kind ~= "object" then
    return printing.json(value).bytes
  end
  for k, item in ipairs(value.items) do
    parts[k] = keywords.key_of(item)
      .. (kind == "object" and ":" .. keywords.key_of(value.by_key[item.bytes]) or "")
  end
  if kind == "object" then
    table.sort(parts)
  end
  return ("%s(%s)"):format(kind, table.concat(parts, ","))
end

--- The value, which must have that type. An empty Lua table is also an object.
---@param value lumat.JinjaValue
---@param path string
---@param wanted string
---@return lumat.JinjaValue
local function expect(value, path, wanted)
  local actual = keywords.type_of(value)
  if wanted == "object" and actual == "array" and #value.items == 0 then
    return values.dict({}, {})
  end
  return actual ~= wanted and refuse(path, "expected %s, got %s", wanted, actual) or value
end

---@alias lumat.ReadSchema fun(value: lumat.JinjaValue, path: string): lumat.SchemaNode

---@param list lumat.JinjaValue
---@param path string
---@param read lumat.ReadSchema
---@return lumat.SchemaNode[]
local function read_list(list, path, read)
  local nodes = {}
  for k, item in ipairs(expect(list, path, "array").items) do
    nodes[k] = read(item, ("%s/%d"):format(path, k - 1))
  end
  return nodes
end

--- Each puts its keyword's value into the node. The last argument is the whole schema.
---@type table<string, fun(node: lumat.SchemaNode, value: any, path: string, read: function, ...)>
local READERS = {}

for name in pairs(set_of "minimum maximum exclusiveMinimum exclusiveMaximum") do
  READERS[name] = function(node, value, path)
    keywords.key_of(expect(value, path, "number"))
    node[name] = values.number(value)
  end
end

for name in pairs(set_of "minLength maxLength minItems maxItems") do
  READERS[name] = function(node, value, path)
    local count = values.number(expect(value, path, "number"))
    node[name] = check.COUNT.accepts(count) and count
      or refuse(path, "expected %s, got %s", check.COUNT.words, count)
  end
end

function READERS.type(node, value, path)
  node.types = {}
  for _, name in ipairs(keywords.type_of(value) == "array" and value.items or { value }) do
    name = expect(name, path, "string").bytes
    node.types[name] = TYPES[name] or refuse(path, "%s is no type", check.describe(name))
  end
  node.types.integer = node.types.integer or node.types.number
end

function READERS.enum(node, list, path)
  local literals = {}
  for _, value in ipairs(expect(list, path, "array").items) do
    literals[keywords.key_of(value)] = { value = value, text = printing.json(value).bytes }
  end
  table.insert(node.literals, literals)
end

function READERS.const(node, value, ...)
  READERS.enum(node, values.list { value }, ...)
end

function READERS.format(node, value, path)
  local name = expect(value, path, "string").bytes
  node.format = strings.FORMATS[name] and name
    or refuse(path, "the format %s is not enforced", check.describe(name))
end

function READERS.properties(node, object, path, read)
  node.properties = {}
  for k, key in ipairs(expect(object, path, "object").items) do
    node.names[k] = key.bytes
    node.properties[key.bytes] = read(object.by_key[key.bytes], path .. "/" .. key.bytes)
  end
end

function READERS.required(node, list, path)
  for _, name in ipairs(expect(list, path, "array").items) do
    table.insert(node.required, expect(name, path, "string").bytes)
  end
end

-- OpenAPI's and pydantic's. They need the property to tell the alternatives apart.
function READERS.discriminator(node, object, path, ...)
  local name = expect(object, path, "object").by_key.propertyName
  READERS.required(node, values.list { name }, path, ...)
end

function READERS.additionalProperties(node, value, path, read)
  node.additional = read(value, path)
end

function READERS.prefixItems(node, list, path, read)
  node.prefix = read_list(list, path, read)
end

function READERS.items(node, value, path, read)
  node.items = read(value, path)
end

function READERS.uniqueItems(_, value, path)
  if expect(value, path, "boolean") then
    refuse(path, "uniqueItems = true is not enforced")
  end
end

function READERS.allOf(node, list, path, read)
  for _, part in ipairs(read_list(list, path, read)) do
    table.insert(node.all, part)
  end
end

function READERS.anyOf(node, list, path, read)
  table.insert(node.any_of, read_list(list, path, read))
end

function READERS.oneOf(node, list, path, read)
  node.one_of = read_list(list, path, read)
  table.insert(node.any_of, node.one_of)
end

READERS["$id"] = function(node, _, path)
  if node.path ~= "#" then
    refuse(path, "$id is not implemented below the top")
  end
end

READERS["$ref"] = function(node, value, path, read, root)
  local reference, target = expect(value, path, "string").bytes, root
  if reference ~= "#" and not reference:find("^#/") then
    refuse(path, 'a $ref must start with "#/", got %s', check.describe(reference))
  end
  local pointer = reference:gsub("%%(%x%x)", function(digits)
    return string.char(tonumber(digits, 16))
  end)
  for key in pointer:gmatch("/([^/]*)") do
    local kind = keywords.type_of(target)
    local entries = kind == "object" and target.by_key or kind == "array" and target.items or {}
    key = key:gsub("~[01]", { ["~0"] = "~", ["~1"] = "/" })
    target = entries[kind == "array" and (tonumber(key) or -1) + 1 or key]
    if target == nil then
      refuse(path, "the schema has no %s", check.describe(reference))
    end
  end
  table.insert(node.all, read(target, reference))
end

--- The node of the whole schema. Definitions that nothing refers to are not read.
---@param root lumat.JinjaValue
---@return lumat.SchemaNode
function keywords.read(root)
  local nodes, pending = {}, {}
  local function read(value, path)
    if not nodes[value] then
      nodes[value] = {
        path = path,
        all = {},
        any_of = {},
        literals = {},
        names = {},
        required = {},
        prefix = {},
      }
      nodes[value].types = value == false and {} or nil
      pending[#pending + 1] = value
    end
    return #pending <= MOST_NODES and nodes[value]
      or refuse(path, "the schema has more than %d parts", MOST_NODES)
  end
  read(root, "#")
  for _, value in ipairs(pending) do
    local node = nodes[value]
    for _, key in
      ipairs(type(value) == "boolean" and {} or expect(value, node.path, "object").items)
    do
      local name = key.bytes
      if READERS[name] then
        READERS[name](node, value.by_key[name], node.path .. "/" .. name, read, root)
      elseif not (ANNOTATIONS[name] or name:find("^x%-")) then
        refuse(node.path, "the keyword %s is not enforced", check.describe(name))
      end
    end
  end
  return nodes[root]
end

return keywords
