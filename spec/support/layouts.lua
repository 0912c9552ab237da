-- The ways in which a matrix may lie in memory. The margin is the border before and after it, in
-- elements, so one that is no multiple of 4 misaligns the start.
local function without_gaps(ncol)
  return ncol
end

local function aligned_rows(ncol)
  return ncol - ncol % 4 + 4
end

local function odd_stride(ncol)
  return ncol + 1 + ncol % 2
end

local layouts = {
  -- With no border, AddressSanitizer sees any access past either end.
  whole = { name = "a whole matrix", margin = 0, stride = without_gaps },
  gap_free = { name = "a gap-free view", margin = 16, stride = without_gaps },
  aligned = { name = "a view with aligned rows", margin = 16, stride = aligned_rows },
  odd_stride = { name = "a view with an odd stride", margin = 16, stride = odd_stride },
  off_by_1 = { name = "a view misaligned by 1", margin = 17, stride = aligned_rows },
  off_by_2 = { name = "a gap-free view misaligned by 2", margin = 18, stride = without_gaps },
  off_by_3 = { name = "an odd-strided view misaligned by 3", margin = 19, stride = odd_stride },
}

-- The layouts of the inputs, in turn, and of out. Each operand gets to be the only misaligned one.
layouts.combinations = {
  { inputs = { layouts.whole }, out = layouts.whole },
  { inputs = { layouts.gap_free }, out = layouts.gap_free },
  { inputs = { layouts.aligned }, out = layouts.aligned },
  { inputs = { layouts.odd_stride }, out = layouts.odd_stride },
  { inputs = { layouts.off_by_1 }, out = layouts.off_by_1 },
  { inputs = { layouts.off_by_2 }, out = layouts.off_by_2 },
  { inputs = { layouts.off_by_1, layouts.aligned }, out = layouts.aligned },
  { inputs = { layouts.aligned, layouts.odd_stride }, out = layouts.aligned },
  { inputs = { layouts.aligned }, out = layouts.odd_stride },
  { inputs = { layouts.gap_free }, out = layouts.off_by_2 },
  { inputs = { layouts.off_by_3, layouts.off_by_2 }, out = layouts.off_by_1 },
}

return layouts
