--- An assertion for tests of code that uses lumat. It raises an ordinary error, so it works in
--- busted and in a plain script.
local check = require "lumat.check"
local lumat = require "lumat"

local CALL = "assert_close"

local OPTIONS = {
  rtol = { check.NOT_NEGATIVE },
  atol = { check.NOT_NEGATIVE },
  equal_nan = { check.BOOLEAN, false },
}
local TOLERANCES = { float = 1e-5, double = 1e-10 }

local testing = {}

---@class lumat.CloseOptions
---@field rtol? number
---@field atol? number
---@field equal_nan? boolean

--- The expected value as rows of numbers, which must have the shape of `actual`.
---@param expected lumat.Matrix|number[][]|number[]|number
---@param actual lumat.Matrix
---@return number[][]
local function rows_like(expected, actual)
  local doubles = { dtype = "double", device = "cpu" }
  if type(expected) == "number" then
    expected = lumat.full(actual:nrow(), actual:ncol(), expected, doubles)
  elseif type(expected) == "table" then
    expected = check.relay(pcall(lumat.matrix, expected, doubles))
  end
  check.argument(CALL, "expected, unless it is a number or a table,", expected, check.MATRIX)
  ---@cast expected lumat.Matrix
  if check.shape(expected) ~= check.shape(actual) then
    check.fail(CALL, "the matrix is %s, expected %s", check.shape(actual), check.shape(expected))
  end
  return expected:totable()
end

--- Fails unless |actual − expected| ≤ atol + rtol·|expected| in every element. An infinity matches
--- only itself, and NaN matches nothing unless `equal_nan` lets it match an expected NaN.
---@param actual lumat.Matrix
---@param expected lumat.Matrix|number[][]|number[]|number a number stands for every element
---@param ... lumat.CloseOptions?
function testing.assert_close(actual, expected, ...)
  check.argument(CALL, "actual", actual, check.MATRIX)
  local opts = check.options(CALL, OPTIONS, ...)
  local default = TOLERANCES[actual:dtype()] or 0
  local rtol, atol = opts.rtol or default, opts.atol or default

  local function is_close(value, wanted)
    if math.abs(wanted) < math.huge then
      return math.abs(value - wanted) <= atol + rtol * math.abs(wanted)
    end
    return value == wanted or opts.equal_nan and value ~= value and wanted ~= wanted
  end

  local wanted, count, first = rows_like(expected, actual), 0, nil
  for i, row in ipairs(actual:totable()) do
    for j, value in ipairs(row) do
      if not is_close(value, wanted[i][j]) then
        count = count + 1
        first = first
          or ("element (%d, %d) is %.17g, expected %.17g"):format(i, j, value, wanted[i][j])
      end
    end
  end
  if first then
    local format = "%s; %d of %d elements differ (rtol %g, atol %g)"
    check.fail(CALL, format, first, count, actual:nrow() * actual:ncol(), rtol, atol)
  end
end

return testing
