local Folder = require "spec.support.folder"
local ffi = require "ffi"
local lumat = require "lumat"
local suite = require "spec.support.suite"

suite.on_cpu("a size that is negative, fractional, NaN or too large", function()
  local SIZE = {} -- stands for it among the arguments
  local x = lumat.ones(2, 4)
  local calls = {
    arange = { 1, SIZE },
    empty = { SIZE, 8 },
    expand_frm = { x, SIZE },
    eye = { SIZE },
    full = { 8, SIZE, 1 },
    onehot = { { 1, 1 }, SIZE },
    ones = { SIZE, SIZE },
    rand = { SIZE, 8 },
    randn = { 8, SIZE },
    randperm = { SIZE },
    rearrange_frm = { x, SIZE },
    reshape = { x, SIZE, 8 },
    rowtopk = { x, SIZE },
    stats = { SIZE },
    sum_rows_by = { x, { 1, 1 }, SIZE },
    wrap = { ffi.new("float[8]"), SIZE, 8 },
    zeros = { 8, SIZE },
  }
  local TOO_LARGE = { 2 ^ 48, 2 ^ 53, 2 ^ 61, 2 ^ 63, 2 ^ 64, 1e300, 1 / 0, 0 / 0 }

  for name, pattern in pairs(calls) do
    it("is refused by " .. name, function()
      -- A range may end anywhere.
      local sizes = name == "arange" and TOO_LARGE or { -1, -2 ^ 63, 1.5, unpack(TOO_LARGE) }
      for _, size in ipairs(sizes) do
        local arguments = {}
        for k, argument in ipairs(pattern) do
          arguments[k] = argument == SIZE and size or argument
        end
        suite.assert_fails(function()
          (lumat[name] or x[name])(unpack(arguments))
        end, "lumat." .. name)
      end
    end)
  end
end)

suite.on_each_device("a matrix of more than 2^31 elements #large", function(device)
  if os.getenv("LUMAT_TEST_HUGE") ~= "1" then
    pending("needs 9 GB and LUMAT_TEST_HUGE=1")
    return
  end
  local NROW, NCOL = 2 ^ 21 + 2, 1024
  local opts = { dtype = "float", device = device }
  local folder = Folder.new()
  local huge, last

  -- All 1, but for a 3 at the very end.
  before_each(function()
    huge = lumat.ones(NROW, NCOL, opts):set(NROW, NCOL, 3)
    last = huge:row(NROW):cols(NCOL - 1)
  end)

  after_each(function()
    huge:free()
    last:free()
    collectgarbage()
    lumat.empty_cache()
  end)

  it("works elementwise, and through a kernel", function()
    huge:add(huge, lumat.arange(1, NCOL, opts))
    local doubled = lumat.kernel(function(a)
      return 2 * a
    end)
    doubled:into(huge, huge)
    suite.assert_matrix({ { 2 * NCOL, 2 * NCOL + 6 } }, last)
  end)

  it("takes a softmax and a product", function()
    assert.equal(NCOL + 2, (huge * lumat.ones(NCOL, 1, opts)):get(NROW, 1))
    huge:softmax(huge)
    local total = NCOL - 1 + math.exp(2)
    suite.assert_matrix({ { 1 / total, math.exp(2) / total } }, last, 1e-8)
  end)

  it("is normalized", function()
    huge:normalize(huge, { mode = "minmax" })
    suite.assert_matrix({ { 0, 1 } }, last, 1e-5)
  end)

  it("may be one row, or one column", function()
    local count = NROW * NCOL
    assert.equal(count, huge:reshape(1, count):rowargmax():item())
    assert.equal(count, huge:reshape(count, 1):colargmax():item())
  end)

  it("is saved and loaded", function()
    lumat.save(folder:path("huge.npy"), huge)
    huge:free()
    last:free()
    huge = lumat.load(folder:path("huge.npy"), opts)
    suite.assert_matrix({ { 1, 3 } }, huge:row(NROW):cols(NCOL - 1))
  end)
end)
