--- Argument checks in nerv's terms, and errors that name the nerv call.
local causes = require "lumat.causes"
local describe = require("lumat.check").describe
local lumat = require "lumat"
local object = require "lumat.nerv.object"

local check = {}

--- While m:generate holds elements back from a GPU, this sends them.
---@type function?
check.before_call = nil

--- Raises an error in the shape of lumat's own, for check.named to rename.
---@param format string
---@param ... any
function check.fail(format, ...)
  error(causes.tagged(nil, "lumat.nerv: " .. format:format(...)), 0)
end

---@param body function
---@return boolean ok
---@return any ...
local function attempt(body, ...)
  if check.before_call then
    check.before_call()
  end
  return pcall(body, ...)
end

---@param call string
---@param suffix string the rest of the call's name
---@param ok boolean
---@param ... any the results, or the error
---@return any ...
local function results_or_error(call, suffix, ok, ...)
  if ok then
    return ...
  end
  local problem = ...
  local reason = type(problem) == "string" and problem:match("lumat%.[%w_]+: (.*)")
  if not reason then
    error(problem, 0) -- from the script's own function, such as generate's
  end
  reason = reason:gsub("^out is", "the receiver is"):gsub("; %a+ %a+ with m:to.*", "")
  error(call .. suffix .. ": " .. reason, 2)
end

--- Makes the errors of `body` name `call` and the script's line.
---@generic F: function
---@param call string
---@param body F
---@return F
function check.named(call, body)
  return function(...)
    return results_or_error(call, "", attempt(body, ...))
  end
end

--- The same for a method of every class: its errors name the class of the receiver.
---@param name string
---@param body function
---@return function
function check.method(name, body)
  local suffix = "." .. name
  return function(self, ...)
    if not object.is_matrix(self) then
      return results_or_error("nerv.Matrix", suffix, pcall(check.matrix, self, "self"))
    end
    return results_or_error(self.class.__typename, suffix, attempt(body, self, ...))
  end
end

--- nerv takes a string that spells a number as that number. Anything else is left to be refused.
---@param value any
---@return any
function check.to_number(value)
  return type(value) == "string" and tonumber(value) or value
end

--- Where nerv wants an integer, it also drops a fraction.
---@param value any
---@return any
function check.to_integer(value)
  value = check.to_number(value)
  return type(value) == "number" and math.modf(value) or value
end

---@param value any
---@return string
function check.describe(value)
  if object.is_matrix(value) then
    return ("a %dx%d %s"):format(value:nrow(), value:ncol(), value.__typename)
  elseif lumat.is_matrix(value) then
    return "a lumat matrix"
  end
  return describe(value)
end

---@param value any
---@param name string
---@return lumat.Matrix
function check.matrix(value, name)
  if not object.is_matrix(value) then
    check.fail("%s must be a nerv matrix, got %s", name, check.describe(value))
  end
  return value.matrix
end

--- Classes must match even without a GPU, or the script would fail on the first machine with one.
---@param self nerv.Matrix
---@param value any
---@param name string
---@return lumat.Matrix
function check.same_class(self, value, name)
  if not object.is_matrix(value) or value.class ~= self.class then
    check.fail("%s must be a %s, got %s", name, self.class.__typename, check.describe(value))
  end
  return value.matrix
end

--- Where lumat would broadcast, nerv wants an exact shape: by default the receiver's.
---@param self nerv.Matrix
---@param value any
---@param name string
---@param nrow? integer
---@param ncol? integer
---@return lumat.Matrix
function check.operand(self, value, name, nrow, ncol)
  local matrix = check.same_class(self, value, name)
  nrow, ncol = nrow or self.matrix:nrow(), ncol or self.matrix:ncol()
  if matrix:nrow() ~= nrow or matrix:ncol() ~= ncol then
    check.fail("%s must be %dx%d, got %dx%d", name, nrow, ncol, matrix:shape())
  end
  return matrix
end

---@param value any
---@return boolean
local function is_count(value)
  return type(value) == "number" and value >= 0 and value % 1 == 0
end

---@param value any
---@param name string
---@return integer
function check.count(value, name)
  value = check.to_integer(value)
  if not is_count(value) then
    check.fail("%s must be a whole number from 0, got %s", name, check.describe(value))
  end
  return value
end

---@param index any counted from 0
---@param count integer
---@param noun string
---@return integer position counted from 1
function check.index(index, count, noun)
  if not (is_count(index) and index < count) then
    check.fail("no %s %s among %d (counted from 0)", noun, check.describe(index), count)
  end
  return index + 1
end

---@param indices lumat.Matrix a row or a column, counted from 0
---@param count integer
---@param noun string
---@return integer[] positions counted from 1
function check.indices(indices, count, noun)
  local positions = (indices:nrow() == 1 and indices or indices:trans()):totable()[1]
  for k, index in ipairs(positions) do
    positions[k] = check.index(index, count, noun)
  end
  return positions
end

--- nerv gives indices in the class of the matrix, and a float rounds those beyond 2^24.
---@param class nerv.Class
---@param count integer
function check.holds_indices(class, count)
  if class.placement.dtype == "float" and count > 2 ^ 24 + 1 then
    check.fail("a float cannot hold each of %d indices; use a class of doubles", count)
  end
end

--- The `count` rows or columns that start at `begin`, as lumat's first and last.
---@param begin integer counted from 0
---@param count integer
---@param size integer
---@param noun string
---@return integer first
---@return integer last
function check.range(begin, count, size, noun)
  if count < 0 or begin + count > size then
    check.fail("%s [%d, %d) are not a range within [0, %d)", noun, begin, begin + count, size)
  end
  return begin + 1, begin + count
end

return check
