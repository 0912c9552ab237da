--- Argument checks for the parts of lumat that are Lua. Errors point at the script's line.
local causes = require "lumat.causes"
local dtypes = require "lumat.dtypes"
local native = require "lumat.native"

local lumat = native.module

local check = {}

local LONGEST_QUOTE = 100
local LIBRARY = debug.getinfo(1, "S").source:match("^(.*)check%.lua$")

--- Raises the message at the innermost caller outside this library.
---@param message string
local function raise(message)
  local level, caller = 2, debug.getinfo(2, "S")
  while caller and (caller.what == "C" or caller.source:sub(1, #LIBRARY) == LIBRARY) do
    level = level + 1
    caller = debug.getinfo(level, "S")
  end
  error(message, level)
end
check.raise = raise

---@param call string
---@param format string
function check.fail(call, format, ...)
  check.fail_because(nil, call, format, ...)
end

--- Fails with a cause that `lumat.cause` tells.
---@param cause? lumat.Cause
---@param call string
---@param format string
function check.fail_because(cause, call, format, ...)
  raise(causes.tagged(cause, call .. ": " .. format:format(...)))
end

--- Raises an inner call's error, with its cause, in the name of the script's own call.
---@param call string
---@param problem any
function check.fail_on_behalf(call, problem)
  local text, cause = causes.split(problem)
  check.fail_because(cause, call, "%s", (text:gsub("^lumat%.[%w_]+: ", "")))
end

--- Passes on what pcall returned. An error of this library's own call moves to the script's line.
---@param succeeded boolean
---@return any ...
function check.relay(succeeded, ...)
  if succeeded then
    return ...
  end
  local problem = ...
  local message = type(problem) == "string"
    and (
      problem:match("^lumat%.[%w_]+: .*")
      or problem:match("^[^\n]-lumat/nn/[%w_/.]+:%d+: (.*)")
      or problem:match("^[^\n]-lumat/models/[%w_/.]+:%d+: (.*)")
      or problem:match("^[^\n]-lumat/generate/[%w_.]+:%d+: (.*)")
    )
  if message then
    raise(message)
  end
  error(problem, 0)
end

--- Whether the value is a matrix that has not been freed.
---@param value any
---@return boolean
function check.is_live_matrix(value)
  return lumat.is_matrix(value) and pcall(value.nrow, value)
end

---@param matrix lumat.Matrix
---@return string
function check.shape(matrix)
  return ("%dx%d"):format(matrix:shape())
end

--- Such as "2x3 float on cpu".
---@param matrix lumat.Matrix
---@return string
function check.layout(matrix)
  return ("%s %s on %s"):format(check.shape(matrix), matrix:dtype(), matrix:device())
end

--- A text as errors show it. It may be anybody's, so it is cut short and kept on one line.
---@param text string
---@return string
local function quoted(text)
  local escaped = ("%q"):format(text:sub(1, LONGEST_QUOTE)):gsub("\n", "n")
  if #escaped < #'""' + LONGEST_QUOTE then
    return escaped
  end
  return escaped:sub(1, LONGEST_QUOTE):gsub("[\xC0-\xFF][\x80-\xBF]*$", "") .. '..."'
end

--- The value as errors show it.
---@param value any
---@return string
function check.describe(value)
  local kind = type(value)
  if check.is_live_matrix(value) then
    return ("a %s matrix"):format(check.shape(value))
  elseif lumat.is_matrix(value) then
    return "a matrix that has been freed"
  elseif kind == "string" then
    return quoted(value)
  end
  return (kind == "nil" or kind == "number" or kind == "boolean") and tostring(value)
    or "a " .. kind
end

--- What a value must be: the words for it, and the test.
---@alias lumat.Kind { words: string, accepts: fun(value: any): boolean }

---@param words string
---@param accepts fun(value: any): boolean
---@return lumat.Kind
function check.kind(words, accepts)
  return { words = words, accepts = accepts }
end

---@param words string
---@param accepts fun(value: number): boolean
---@return lumat.Kind
local function finite_number(words, accepts)
  return check.kind(words, function(value)
    return type(value) == "number" and value < math.huge and accepts(value)
  end)
end

---@param name string
---@param words string
---@return lumat.Kind
local function lua_type(name, words)
  return check.kind(words, function(value)
    return type(value) == name
  end)
end

--- One of these strings.
---@param names string[] at least two
---@return lumat.Kind
function check.one_of(names)
  local is_known = {}
  for _, name in ipairs(names) do
    is_known[name] = true
  end
  local words = ('"%s" or "%s"'):format(table.concat(names, '", "', 1, #names - 1), names[#names])
  return check.kind(words, function(value)
    return is_known[value] == true
  end)
end

--- A list without holes or other keys, whose entries all pass the test if there is one.
---@param words string
---@param accepts? fun(entry: any): boolean
---@return lumat.Kind
function check.list(words, accepts)
  return check.kind(words, function(list)
    local count = 0
    for _ in pairs(type(list) == "table" and list or {}) do
      count = count + 1
      if list[count] == nil or accepts and not accepts(list[count]) then
        return false
      end
    end
    return type(list) == "table"
  end)
end

check.SIZE = finite_number("a whole number from 1", function(x)
  return x >= 1 and x % 1 == 0
end)
check.COUNT = finite_number("a whole number from 0", function(x)
  return x >= 0 and x % 1 == 0
end)
check.POSITIVE = finite_number("a number above 0", function(x)
  return x > 0
end)
check.NOT_NEGATIVE = finite_number("a number from 0", function(x)
  return x >= 0
end)
check.FRACTION = finite_number("a number from 0 to 1", function(x)
  return x >= 0 and x <= 1
end)
check.BOOLEAN = lua_type("boolean", "true or false")
check.STRING = lua_type("string", "a string")
check.TABLE = lua_type("table", "a table")
check.FUNCTION = lua_type("function", "a function")
check.FUNCTIONS = check.list("a list of functions", check.FUNCTION.accepts)
check.CALLABLE = check.kind("a function", function(value)
  local metatable = getmetatable(value)
  return type(value) == "function" or type(metatable) == "table" and metatable.__call ~= nil
end)
check.REAL_DTYPE = check.one_of(dtypes.names("real"))
check.MATRIX = check.kind("a matrix", check.is_live_matrix)
check.REAL_MATRIX = check.kind("a float or double matrix", function(value)
  return check.is_live_matrix(value) and dtypes.kind(value:dtype()) == "real"
end)
check.STATS = check.kind("statistics from colstats, normalize or lumat.stats", function(value)
  return (pcall(native.stats_methods.count, value))
end)

---@generic T
---@param call string
---@param name string
---@param value T
---@param kind lumat.Kind
---@return T value
function check.argument(call, name, value, kind)
  if not kind.accepts(value) then
    check.fail(call, "%s must be %s, got %s", name, kind.words, check.describe(value))
  end
  return value
end

--- A method that first checks its receiver, which is missing when a dot stands for the colon.
---@generic F: function
---@param call string
---@param kind lumat.Kind
---@param method F
---@return F
function check.method(call, kind, method)
  return function(self, ...)
    return method(check.argument(call, "self (call methods with a colon)", self, kind), ...)
  end
end

---@param call string
function check.no_more(call, ...)
  if select("#", ...) > 0 then
    check.fail(call, "too many arguments, starting with %s", check.describe((...)))
  end
end

---@param a string|number
---@param b string|number
---@return boolean
local function numbers_first(a, b)
  if type(a) == type(b) then
    return a < b
  end
  return type(a) == "number"
end

--- A table's numbers in order, then its strings: `pairs` has no order that repeats between runs.
---@param entries table
---@return (string|number)[]
function check.sorted_keys(entries)
  local keys = {}
  for key in pairs(entries) do
    if type(key) == "string" or type(key) == "number" then
      keys[#keys + 1] = key
    end
  end
  table.sort(keys, numbers_first)
  return keys
end

--- The kind and default of each option.
---@alias lumat.OptionList table<string, { [1]: lumat.Kind, [2]: any, required: boolean? }>

--- The options with their defaults filled in. No argument may follow them.
---@param call string
---@param known lumat.OptionList
---@param opts? table
---@return table
function check.options(call, known, opts, ...)
  check.no_more(call, ...)
  local chosen = {}
  check.argument(call, "opts", opts == nil and {} or opts, check.TABLE)
  for key, value in pairs(opts or {}) do
    if not known[key] then
      local expected = table.concat(check.sorted_keys(known), ", ")
      check.fail(call, "unknown option %s; expected %s", check.describe(key), expected)
    end
    chosen[key] = check.argument(call, key, value, known[key][1])
  end
  for key, option in pairs(known) do
    if chosen[key] == nil and option.required then
      check.fail(call, "%s is missing; it must be %s", key, option[1].words)
    elseif chosen[key] == nil then
      -- A list is copied, so that a change to it does not reach the default.
      chosen[key] = type(option[2]) == "table" and { unpack(option[2]) } or option[2]
    end
  end
  return chosen
end

--- The known options as `check.options` gives them, and all others unchecked.
---@param call string
---@param known lumat.OptionList
---@param opts? table
---@return table known, table others
function check.split_options(call, known, opts, ...)
  local own, others = {}, {}
  check.argument(call, "opts", opts == nil and {} or opts, check.TABLE)
  for key, value in pairs(opts or {}) do
    (known[key] and own or others)[key] = value
  end
  return check.options(call, known, own, ...), others
end

--- Checks a table of float or double matrices under names or numbers, and returns its sorted keys.
---@param call string
---@param name string
---@param matrices table<any, lumat.Matrix>
---@return (string|number)[]
function check.matrices(call, name, matrices)
  for key, matrix in pairs(check.argument(call, name, matrices, check.TABLE)) do
    if type(key) ~= "string" and type(key) ~= "number" then
      check.fail(call, "the keys of %s must be names or numbers, got %s", name, check.describe(key))
    elseif not check.REAL_MATRIX.accepts(matrix) then
      check.argument(call, ("%s[%s]"):format(name, check.describe(key)), matrix, check.REAL_MATRIX)
    end
  end
  return check.sorted_keys(matrices)
end

return check
