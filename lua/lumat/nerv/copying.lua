--- The methods that copy rows between nerv matrices of any classes.
local check = require "lumat.nerv.check"
local object = require "lumat.nerv.object"

---@class nerv.Matrix
local Matrix = {}

---@param dst lumat.Matrix
---@param src lumat.Matrix
local function check_widths(dst, src)
  if dst:ncol() ~= src:ncol() then
    check.fail("the source has %d columns, but the destination has %d", src:ncol(), dst:ncol())
  end
end

---@param dst lumat.Matrix
---@param src lumat.Matrix
---@param src_begin? integer
---@param src_end? integer
---@param dst_begin? integer
local function copy_rows(dst, src, src_begin, src_end, dst_begin)
  check_widths(dst, src)
  src_begin = check.count(src_begin or 0, "src_begin")
  dst_begin = check.count(dst_begin or 0, "dst_begin")
  local count = check.count(src_end or src:nrow(), "src_end") - src_begin
  local from = src:rows(check.range(src_begin, count, src:nrow(), "source rows"))
  local to = dst:rows(check.range(dst_begin, count, dst:nrow(), "destination rows"))
  to:copy(from)
  -- Left to the collector, the views would show in get_dataref_value.
  from:free()
  to:free()
end

---@param src nerv.Matrix
---@param src_begin? integer
---@param src_end? integer the first row that is not copied
---@param dst_begin? integer
function Matrix:copy_from(src, src_begin, src_end, dst_begin)
  copy_rows(self.matrix, check.matrix(src, "src"), src_begin, src_end, dst_begin)
end

---@param dst nerv.Matrix
---@param src_begin? integer
---@param src_end? integer the first row that is not copied
---@param dst_begin? integer
function Matrix:copy_toh(dst, src_begin, src_end, dst_begin)
  copy_rows(check.matrix(dst, "dst"), self.matrix, src_begin, src_end, dst_begin)
end

-- lumat knows where each matrix lives, so nerv's names for host and device mean the same.
Matrix.copy_fromh = Matrix.copy_from
Matrix.copy_fromd = Matrix.copy_from
Matrix.copy_tod = Matrix.copy_toh

--- Row i becomes row idx[0][idx_begin + i] of src.
---@param src nerv.Matrix
---@param idx nerv.Matrix one row
---@param idx_begin? integer
function Matrix:copy_rows_fromh_by_idx(src, idx, idx_begin)
  local source, all_indices = check.matrix(src, "src"), check.matrix(idx, "idx")
  check_widths(self.matrix, source)
  if all_indices:nrow() ~= 1 then
    check.fail("idx must be one row, got %dx%d", all_indices:shape())
  end
  idx_begin = check.count(idx_begin or 0, "idx_begin")
  local indices =
    all_indices:cols(check.range(idx_begin, self:nrow(), all_indices:ncol(), "entries of idx"))
  self.matrix:copy(source:take_rows(check.indices(indices, source:nrow(), "source row")))
  indices:free()
end

---@return nerv.Matrix
function Matrix:new_to_host()
  return object.copy_as(self.class.host, self.matrix)
end

return Matrix
