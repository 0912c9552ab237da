--- m:generate(f). A GPU's elements are collected on the CPU and sent in one transfer, unless f
--- makes a nerv call, which must find the elements that came before.
local check = require "lumat.nerv.check"
local object = require "lumat.nerv.object"

---@class nerv.Matrix
local Matrix = {}

---@param self nerv.Matrix
---@param f function
local function write_elements(self, f)
  local target, is_vector = self.matrix, object.is_vector(self)
  local nrow, ncol = target:shape()
  local values = target:to { device = "cpu" } -- the target itself, if that is on the CPU
  local written, sent = 0, 0
  if values ~= target then
    function check.before_call()
      for k = sent, written - 1 do
        local i, j = math.floor(k / ncol) + 1, k % ncol + 1
        target:set(i, j, values:get(i, j))
      end
      sent = written
    end
  end
  for i = 0, ncol > 0 and nrow - 1 or -1 do
    for j = 0, ncol - 1 do
      if is_vector then
        values:set(1, j + 1, check.to_number(f(j)))
      else
        values:set(i + 1, j + 1, check.to_number(f(i, j)))
      end
      written = written + 1
    end
  end
  target:copy(values)
end

--- If f fails, the matrix gets its old values back.
---@param f fun(i: integer, j: integer): number on a row, f(j)
function Matrix:generate(f)
  if type(f) ~= "function" then
    check.fail("f must be a function, got %s", check.describe(f))
  end
  local old_values, enclosing = self.matrix:clone(), check.before_call
  local succeeded, problem = pcall(write_elements, self, f)
  check.before_call = enclosing
  if not succeeded then
    self.matrix:copy(old_values)
    error(problem, 0)
  end
  old_values:free()
end

return Matrix
