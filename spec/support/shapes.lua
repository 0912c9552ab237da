-- Shapes, as {nrow, ncol}, on both sides of each threshold at which a back end changes its method.
local shapes = {}

local function joined(...)
  local all = {}
  for _, list in ipairs({ ... }) do
    for _, shape in ipairs(list) do
      all[#all + 1] = shape
    end
  end
  return all
end

local function with_rows(nrow, widths)
  local list = {}
  for k, ncol in ipairs(widths) do
    list[k] = { nrow, ncol }
  end
  return list
end

-- A row's number of GPU lanes doubles at each power of two, and the CPU's vectors, blocks of sums
-- and softmax tiles end at some. Narrow shapes get enough rows to spill over a block or a tile.
local function around_powers_of_two(last)
  local list = {}
  for exponent = 0, math.log(last, 2) + 0.5 do
    local ncol = 2 ^ exponent
    local nrow = math.min(math.ceil(1024 / ncol), 257) + 2
    list = joined(list, with_rows(nrow, { ncol, ncol + 1 }))
  end
  return list
end

shapes.small = { { 1, 1 }, { 1, 19 }, { 19, 1 }, { 5, 7 }, { 6, 16 }, { 9, 37 } }
shapes.empty = { { 0, 3 }, { 3, 0 }, { 0, 0 } }

-- A GPU grid's y and z end at 65,535.
shapes.tall = { 65537, 2 }

-- Enough work for several threads or blocks, for operations that share their kernel with another.
shapes.medium = { { 131, 260 } }

-- The CPU threads from 32,768 elements, and cuts rows that long into pieces.
shapes.elementwise = joined(
  around_powers_of_two(1024),
  { { 127, 258 }, { 128, 256 }, { 2, 32767 }, { 2, 32768 }, { 1, 49153 } }
)

-- The GPU splits rows above 8192 columns, and the CPU above 131,072.
shapes.along_rows = joined(
  around_powers_of_two(4096),
  with_rows(3, { 63, 1000, 3001, 8192, 8193 }),
  { { 2, 20004 }, { 2, 131073 } }
)
shapes.few_along_rows = { { 131, 260 }, { 2, 8193 } }

-- A row leaves the GPU's registers in steps, then its shared memory at about 29,000 doubles or
-- 68,000 floats.
shapes.softmax = joined(
  shapes.along_rows,
  with_rows(2, { 16384, 16385, 16389 }),
  with_rows(1, { 28000, 30001, 32768, 68099, 68100 })
)

-- Other operations hold a row in a GPU's registers up to 4097 doubles or 8195 floats, with single
-- elements up to 64, and then in shared memory, which on an H100 ends at 57,859 floats. The
-- CPU threads from 8192 elements, and renews a double's pivot after 512 columns.
shapes.held_rows = joined(
  { { 259, 8 }, { 35, 64 }, { 35, 65 }, { 5, 256 }, { 33, 513 } },
  with_rows(2, { 2049, 4097, 4098, 8195, 8196 }),
  with_rows(1, { 57859, 57860 })
)

-- Tiles are 64 doubles or 128 floats wide on the GPU, and strips 1024 columns on the CPU, which
-- takes rows 8 at a time. Both slice the rows of tall matrices.
shapes.along_columns = joined(
  with_rows(17, { 2, 3, 4, 8, 15, 17, 32, 33, 63, 64, 65, 66, 127, 128, 129, 132 }),
  { { 7, 1024 }, { 8, 1025 }, { 9, 2052 }, { 2, 17000 } },
  { { 100, 132 }, { 300, 132 }, { 513, 65 }, { 511, 36 }, { 1023, 19 }, { 1025, 20 } },
  { { 8191, 1 }, { 8191, 2 }, { 8193, 2 }, { 20001, 1 }, { 9001, 4 } }
)
shapes.few_along_columns = { { 9, 1025 }, { 300, 132 }, { 11001, 3 } }

-- The GPU selects up to 64 values, with more lanes from 17 and from 160 columns on. The CPU selects
-- once a row has 64, or 4k.
shapes.sorting = joined(
  with_rows(11, { 2, 16, 17, 32, 33, 63, 64, 65, 66, 159, 160, 255, 256, 259, 260 }),
  { { 5, 1025 }, { 2, 8193 }, { 1, 65537 } }
)

-- Tiles are 32x32 on the GPU and 64x64 on the CPU.
shapes.transposing = joined(
  { { 31, 33 }, { 32, 32 }, { 33, 31 }, { 63, 65 }, { 64, 64 }, { 65, 129 } },
  { { 200, 170 }, { 2, 65537 } }
)

shapes.copying_rows = joined(with_rows(40, { 3, 4, 32, 33, 128, 129 }), { { 3, 33000 } })

return shapes
