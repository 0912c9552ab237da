--- The cause of a failure, for programs to test. It ends a line of the message, as in
--- "... [cause: full_context]", so the error stays a string and may pass between threads.
--- matrix/binding/call.cpp writes the same form.
local causes = {}

---@alias lumat.Cause "cancelled"|"full_context"|"full_queue"|"missing_model"|"out_of_memory"

local TAG = " %[cause: ([%l_]+)%]%f[\n%z]" -- %z also matches the end

--- A message with this cause, or with none. The text may quote anybody, so whatever looks like a
--- cause in it gets a full stop, and then no longer ends its line.
---@param cause? lumat.Cause
---@param text string
---@return string
function causes.tagged(cause, text)
  return text:gsub(TAG, "%0.") .. (cause and (" [cause: %s]"):format(cause) or "")
end

---@param problem any what pcall returned
---@return lumat.Cause?
function causes.of(problem)
  if problem == "not enough memory" then -- LuaJIT's own
    return "out_of_memory"
  end
  return type(problem) == "string" and problem:match(TAG) or nil
end

--- An error's text without its cause, and the cause.
---@param problem any
---@return string, lumat.Cause?
function causes.split(problem)
  return (tostring(problem):gsub(TAG, "")), causes.of(problem)
end

return causes
