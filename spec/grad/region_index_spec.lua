local Region = require "lumat.grad.region"
local RegionIndex = require "lumat.grad.region_index"
local lumat = require "lumat"
local suite = require "spec.support.suite"

suite.on_cpu("an index of regions", function()
  local SIZE = 2520

  -- A small block of the buffer, seen in any of its shapes.
  local function random_view(buffer)
    local ncol = ({ 1, 7, 36, 60, 360, SIZE })[math.random(6)]
    local whole = buffer:reshape(SIZE / ncol, ncol)
    local i, j = math.random(whole:nrow()), math.random(ncol)
    local last_row, last_col = i + math.random(0, 4), j + math.random(0, 4)
    return whole:rows(i, math.min(last_row, whole:nrow())):cols(j, math.min(last_col, ncol))
  end

  it("finds an overlap just where elements have been marked", function()
    math.randomseed(3)
    local outcomes = { [true] = 0, [false] = 0 }
    for _ = 1, 20 do
      local buffer, index = lumat.zeros(1, SIZE), RegionIndex.new()
      for _ = 1, 200 do
        local view = random_view(buffer)
        local region, is_marked = Region.of(view), view:sum() > 0
        local other = index:overlapping(region)
        assert.equal(is_marked, other ~= nil)
        assert.is_true(not other or region:overlaps(Region.of(other)))
        outcomes[is_marked] = outcomes[is_marked] + 1
        if not is_marked then
          assert.is_nil(index:at(region))
          index:add(region, view:fill(1))
          assert.equal(view, index:at(Region.of(view)))
        end
      end
    end
    assert.is_true(outcomes[true] > 500 and outcomes[false] > 500)
  end)

  it("compares a row or a column with few of the others", function()
    local overlaps = spy.on(Region, "overlaps")
    finally(function()
      overlaps:revert()
    end)
    for _, line in ipairs { "row", "col" } do
      local buffer, index = lumat.zeros(300, 300), RegionIndex.new()
      for k = 1, 300 do
        local region = Region.of(buffer[line](buffer, k * 7 % 300 + 1))
        assert.is_nil(index:overlapping(region))
        index:add(region, k)
      end
    end
    assert.spy(overlaps).was.called_less_than(2 * 300 * 10)
  end)
end)
