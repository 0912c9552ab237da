--- The methods and operators that compute with nerv matrices.
local check = require "lumat.nerv.check"
local lumat = require "lumat"
local object = require "lumat.nerv.object"

local to_integer, to_number = check.to_integer, check.to_number

local SMALLEST_NORMAL_FLOAT = 2 ^ -126

---@class nerv.Matrix
local Matrix = {}

---@return nerv.Matrix zeros
function Matrix:create()
  return object.wrap(self.class, self.matrix:create():fill(0))
end

---@return nerv.Matrix
function Matrix:rowsum()
  return object.wrap(self.class, self.matrix:rowsum())
end

---@return nerv.Matrix
function Matrix:colsum()
  return object.wrap(self.class, self.matrix:colsum())
end

---@return nerv.Matrix
function Matrix:rowmax()
  return object.wrap(self.class, self.matrix:rowmax())
end

---@return nerv.Matrix
function Matrix:trans()
  return object.wrap(self.class, self.matrix:trans())
end

---@param m nerv.Matrix
---@return nerv.Matrix
local function row_argmax(m)
  check.holds_indices(m.class, m.matrix:ncol())
  return object.convert(m.class, m.matrix:rowargmax() - 1)
end

---@return nerv.Matrix values
---@return nerv.Matrix indices
function Matrix:rowmax_idx()
  return Matrix.rowmax(self), row_argmax(self)
end

--- Counts, in each column, the entries that equal those of `ref`.
---@param ref nerv.Matrix
---@return nerv.Matrix
function Matrix:colsame(ref)
  return object.convert(self.class, lumat.eq(self.matrix, check.operand(self, ref, "ref")):colsum())
end

--- One-hot rows from a column of labels.
---@param ncol integer
---@return nerv.Matrix
function Matrix:decompress(ncol)
  local column = check.operand(self, self, "the labels", nil, 1)
  ncol = check.count(ncol, "ncol")
  local labels = check.indices(column, ncol, "label")
  local placement = { dtype = column:dtype(), device = column:device() }
  return object.wrap(self.class, lumat.onehot(labels, ncol, placement))
end

--- a:sigmoid() is a new matrix, and b:sigmoid(a) writes b.
---@param ... nerv.Matrix
---@return nerv.Matrix
function Matrix:sigmoid(...)
  if select("#", ...) == 0 then
    return object.wrap(self.class, self.matrix:sigmoid())
  end
  self.matrix:sigmoid(check.operand(self, ..., "a"))
  return self
end

--- a:softmax() is a new matrix, and b:softmax(a) writes b and returns each row's argmax.
---@param ... nerv.Matrix
---@return nerv.Matrix
function Matrix:softmax(...)
  if select("#", ...) == 0 then
    return object.wrap(self.class, self.matrix:softmax())
  end
  local a = check.operand(self, ..., "a")
  local argmax = row_argmax(...) -- first, since a may be the receiver
  self.matrix:softmax(a)
  return argmax
end

---@param a nerv.Matrix
---@param b nerv.Matrix
---@param alpha? number
---@param beta? number
function Matrix:add(a, b, alpha, beta)
  local left, right = check.operand(self, a, "a"), check.operand(self, b, "b")
  self.matrix:add(left, right, to_number(alpha), to_number(beta))
end

--- Only the first letter counts, as in "Trans".
---@param flag any
---@return any
local function first_letter(flag)
  return type(flag) == "string" and flag:sub(1, 1):upper() or flag
end

--- The older mul(a, b, ta, tb) has no factors.
---@param a nerv.Matrix
---@param b nerv.Matrix
---@param alpha? number
---@param beta? number
---@param ta? string
---@param tb? string
---@overload fun(self: nerv.Matrix, a: nerv.Matrix, b: nerv.Matrix, ta: string, tb?: string)
function Matrix:mul(a, b, alpha, beta, ta, tb)
  alpha, beta = to_number(alpha), to_number(beta)
  if type(alpha) == "string" then
    return Matrix.mul(self, a, b, 1, 0, alpha, beta --[[@as string]])
  end
  local left, right = check.same_class(self, a, "a"), check.same_class(self, b, "b")
  self.matrix:mul(left, right, alpha, beta, first_letter(ta), first_letter(tb))
end

---@param err nerv.Matrix
---@param output nerv.Matrix
function Matrix:sigmoid_grad(err, output)
  self.matrix:sigmoid_grad(check.operand(self, err, "err"), check.operand(self, output, "output"))
end

---@param a nerv.Matrix
---@param b nerv.Matrix
function Matrix:mul_elem(a, b)
  self.matrix:mul_elem(check.operand(self, a, "a"), check.operand(self, b, "b"))
end

--- The floor keeps the cross-entropy of a probability of 0 finite.
---@param a nerv.Matrix
function Matrix:log_elem(a)
  self.matrix:clamp(check.operand(self, a, "a"), SMALLEST_NORMAL_FLOAT, math.huge)
  self.matrix:log(self.matrix)
end

---@param v nerv.Matrix one row
---@param beta? number
function Matrix:add_row(v, beta)
  self.matrix:add(self.matrix, check.operand(self, v, "v", 1, nil), 1, to_number(beta))
end

---@param v nerv.Matrix one row, with a factor for each column
function Matrix:scale_rows_by_row(v)
  self.matrix:mul_elem(self.matrix, check.operand(self, v, "v", 1, nil))
end

Matrix.scale_row = Matrix.scale_rows_by_row -- its name in early nerv

---@param v nerv.Matrix one column, with a factor for each row
function Matrix:scale_rows_by_col(v)
  self.matrix:mul_elem(self.matrix, check.operand(self, v, "v", nil, 1))
end

---@param value number
function Matrix:fill(value)
  self.matrix:fill(to_number(value))
end

---@param lo number
---@param hi number
function Matrix:clip(lo, hi)
  self.matrix:clamp(self.matrix, to_number(lo), to_number(hi))
end

---@param a nerv.Matrix
---@param context integer
function Matrix:expand_frm(a, context)
  self.matrix:expand_frm(check.same_class(self, a, "a"), to_integer(context))
end

---@param a nerv.Matrix
---@param step integer
function Matrix:rearrange_frm(a, step)
  self.matrix:rearrange_frm(check.operand(self, a, "a"), to_integer(step))
end

---@param compute fun(a: lumat.Matrix, b: lumat.Matrix): lumat.Matrix
---@param check_right fun(a: nerv.Matrix, b: any, name: string): lumat.Matrix
---@return fun(a: nerv.Matrix, b: nerv.Matrix): nerv.Matrix
local function operator(compute, check_right)
  return function(a, b)
    local left = check.matrix(a, "the left operand")
    return object.wrap(a.class, compute(left, check_right(a, b, "the right operand")))
  end
end

---@param a lumat.Matrix
---@param b lumat.Matrix
---@return lumat.Matrix
local function subtract(a, b)
  return a - b
end

return {
  methods = Matrix,
  metamethods = {
    __add = operator(lumat.add, check.operand),
    __sub = operator(subtract, check.operand),
    __mul = operator(lumat.mul, check.same_class),
  },
}
