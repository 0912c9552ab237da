--- What the examples share as commands: options, plain files, and how they end on an error.
local argparse = require "argparse"

local command = {}

--- An argparse parser that has --device.
---@param name string
---@param description string
---@return table
function command.parser(name, description)
  local parser = argparse(name, description)
  parser:option("--device", "cpu, cuda, cuda:N or auto.", "auto")
  return parser
end

--- Adds --precision, whose value is for lumat.autocast.
---@param parser table
function command.add_precision(parser)
  local description = "With bfloat16, products round their factors where that is faster."
  parser:option("--precision", description, "float"):choices { "float", "bfloat16" }
end

---@param parser table
---@param flag string
---@param description string
---@param default number
---@param rule string
---@param follows_rule fun(value: number): boolean
local function add_number(parser, flag, description, default, rule, follows_rule)
  parser:option(flag, description, tostring(default), function(text)
    local value = tonumber(text)
    if value and follows_rule(value) then
      return value
    end
    return nil, ("%s must be %s, got %s"):format(flag, rule, text)
  end)
end

---@param parser table
---@param flag string
---@param description string
---@param default integer
---@param least? integer 1 unless given
function command.add_whole(parser, flag, description, default, least)
  least = least or 1
  add_number(parser, flag, description, default, "a whole number from " .. least, function(value)
    return value >= least and value % 1 == 0
  end)
end

---@param parser table
---@param flag string
---@param description string
---@param default number
function command.add_positive(parser, flag, description, default)
  add_number(parser, flag, description, default, "a number above 0", function(value)
    return value > 0 and value < math.huge
  end)
end

---@param parser table
---@param flag string
---@param description string
---@param default number
function command.add_fraction(parser, flag, description, default)
  add_number(parser, flag, description, default, "a number from 0 and below 1", function(value)
    return value >= 0 and value < 1
  end)
end

---@param path string
---@return string
function command.read_file(path)
  local file, problem = io.open(path, "rb")
  if not file then
    error(problem, 0)
  end
  local content, reason = file:read("*a")
  file:close()
  return content or error(("%s: %s"):format(path, reason), 0)
end

---@param path string
---@param content string
function command.write_file(path, content)
  local file, problem = io.open(path, "wb")
  if not file then
    error(problem, 0)
  end
  local _, write_problem = file:write(content)
  local _, close_problem = file:close()
  if write_problem or close_problem then
    error(("%s: %s"):format(path, write_problem or close_problem), 0)
  end
end

--- Calls `main`. An error becomes a message without a traceback, and the exit status 1.
---@param main function
---@param ... any its arguments
function command.run(main, ...)
  io.stdout:setvbuf("line")
  local ok, problem = pcall(main, ...)
  if not ok then
    io.stderr:write(tostring(problem), "\n")
    os.exit(1)
  end
end

return command
