--- The bounds of one rendering. A rendering never yields, so one account serves them all.
local limits = {}

limits.MOST_BYTES = 2 ^ 23
limits.MOST_NESTING = 64

local MOST_STEPS, MOST_ITEMS, MOST_MEGABYTES, MOST_DEPTH = 2e7, 1e6, 128, 1000
local STEPS_BETWEEN_CHECKS = 4096

local steps, next_check, depth, megabytes_before = 0, 0, 0, 0

--- The line of the tag that is being read or run.
---@type integer?
limits.line = nil

---@param format string
---@return any never
function limits.fail(format, ...)
  error(format:format(...), 0)
end

--- For what Jinja or Python has, and this engine has not.
---@param format string
---@return any never
function limits.lacks(format, ...)
  return limits.fail("%s is not implemented", format:format(...))
end

---@return number
local function megabytes()
  return collectgarbage("count") / 1024 - megabytes_before
end

local function check_account()
  next_check = steps + STEPS_BETWEEN_CHECKS
  if steps > MOST_STEPS then
    limits.fail("the template takes more than %d steps", MOST_STEPS)
  elseif megabytes() > 2 * MOST_MEGABYTES then -- the margin keeps collections rare
    collectgarbage()
    if megabytes() > MOST_MEGABYTES then
      limits.fail("the template holds more than %d MB", MOST_MEGABYTES)
    end
  end
end

--- Whatever takes time or memory spends steps in proportion.
---@param count number
function limits.spend(count)
  steps = steps + count
  if steps > next_check then
    check_account()
  end
end

--- To be called before a text of this size is made.
---@param bytes number
function limits.allow_text(bytes)
  if bytes > limits.MOST_BYTES then
    limits.fail("a text may have %d MB, but one has %.0f bytes", limits.MOST_BYTES / 2 ^ 20, bytes)
  end
  limits.spend(1 + bytes / 128)
end

--- To be called before a list of this size is made.
---@param items number
function limits.allow_list(items)
  if items > MOST_ITEMS then
    limits.fail("a list may have %d items, but one has %.0f", MOST_ITEMS, items)
  end
  limits.spend(1 + items / 4)
end

--- Calls the function, as one step and one level of recursion.
---@generic T
---@param action fun(...): T
---@return T
function limits.descend(action, ...)
  depth = depth + 1
  if depth > MOST_DEPTH then
    limits.fail("the template's calls and expressions are nested more than %d deep", MOST_DEPTH)
  end
  limits.spend(1)
  local result = action(...)
  depth = depth - 1
  return result
end

--- Calls the function with a new account. An error gets the number of its line.
---@generic T
---@param action fun(...): T
---@return T
function limits.run(action, ...)
  steps, next_check, depth, limits.line = 0, 0, 0, nil
  megabytes_before = collectgarbage("count") / 1024
  local succeeded, result = pcall(action, ...)
  if not succeeded then
    error(limits.line and ("line %d: %s"):format(limits.line, result) or result, 0)
  end
  return result
end

return limits
