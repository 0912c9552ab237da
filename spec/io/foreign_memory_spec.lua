local ffi = require "ffi"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local function collect()
  for _ = 1, 5 do
    collectgarbage()
  end
end

suite.on_each_placement("a matrix wrapped around another's data", function(opts)
  it("shares its elements", function()
    local view = lumat.matrix({ { 1, 2, 3 }, { 4, 5, 6 } }, opts):cols(2, 3)
    local twin = lumat.wrap(view:data(), 2, 2, { stride = view:stride(), device = opts.device })
    assert.equal(opts.dtype, twin:dtype())
    suite.assert_matrix({ { 5 }, { 11 } }, twin:rowsum())
    twin:fill(7)
    suite.assert_matrix(7, view)
  end)
end)

suite.on_cpu("m:data()", function()
  it("points to a view's first element, with the dtype's C type", function()
    for dtype, ctype in pairs { float = "float*", double = "double*", int = "int64_t*" } do
      local matrix = lumat.zeros(3, 4, { dtype = dtype, device = "cpu" })
      local view = matrix:rows(2, 3):cols(2, 3)
      assert.is_true(ffi.istype(ctype, view:data()))
      view:data()[view:stride() + 1] = 9
      assert.same({ 4, 9 }, { view:stride(), matrix:get(3, 3) })
    end
  end)

  it("keeps its matrix alive", function()
    local pointer = lumat.full(1, 5, 3, { device = "cpu" }):data()
    collect()
    lumat.zeros(1, 5, { device = "cpu" })
    assert.equal(3, pointer[4])
  end)
end)

suite.on_cpu("lumat.wrap", function()
  it("computes on an FFI array in place, and skips the gaps between rows", function()
    local array = ffi.new("double[6]", { 1, 2, -1, 3, 4, -1 })
    local matrix = lumat.wrap(array, 2, 2, { stride = 3 })
    matrix:add(matrix, matrix)
    assert.same({ 2, -1, 8 }, { array[0], array[2], array[4] })
  end)

  it("takes an untyped pointer with a dtype", function()
    local array = ffi.new("int64_t[?]", 2, { 5, 6 })
    local matrix = lumat.wrap(ffi.cast("void*", array), 1, 2, { dtype = "int", owner = array })
    assert.same({ { 5, 6 } }, matrix:totable())
  end)

  it("keeps the owner for as long as any view lives, and no longer", function()
    local watched = setmetatable({}, { __mode = "v" })
    local views = {}
    local function make_views()
      watched.owner = { ffi.new("float[4]", { 1, 2, 3, 4 }) }
      local pointer = ffi.cast("float*", watched.owner[1])
      local matrix = lumat.wrap(pointer, 2, 2, { owner = watched.owner })
      views.of_view = matrix:reshape(1, 4):cols(3, 4)
      matrix:free()
    end
    collectgarbage("stop")
    make_views()
    collectgarbage("restart")
    collect()
    assert.is_not_nil(watched.owner)
    suite.assert_matrix({ { 3, 4 } }, views.of_view)
    views.of_view = nil
    collect()
    assert.is_nil(watched.owner)
  end)

  it("lets a script end while memory is wrapped", function()
    local script = [[
      local lumat = require "lumat"
      KEPT = lumat.wrap(require("ffi").new("float[1]", 8), 1, 1)
      print(KEPT:item())
    ]]
    assert.equal("8", suite.output_of(script))
  end)

  it("refuses what it can tell is wrong", function()
    local floats = ffi.new("float[8]")
    for cause, arguments in pairs {
      ["got a number"] = { 4096, 1, 1 },
      ["got a userdata"] = { io.stdout, 1, 1, { dtype = "float" } },
      ["got int [4]"] = { ffi.new("int[4]"), 1, 1 },
      ["got float **"] = { ffi.new("float**"), 1, 1 },
      ["got const float *"] = { ffi.cast("const float*", floats), 1, 1 },
      ["needs opts.dtype"] = { ffi.cast("void*", floats), 1, 1 },
      ["is to float, but opts.dtype is double"] = { floats, 1, 1, { dtype = "double" } },
      ["is null"] = { ffi.new("float*"), 1, 1 },
      ["aligned to 4 bytes"] = { ffi.cast("float*", ffi.cast("char*", floats) + 1), 1, 1 },
      ["stride must be a whole number from 4"] = { floats, 2, 4, { stride = 3 } },
      ["needs 36 bytes, but the array has 32"] = { floats, 2, 4, { stride = 5 } },
    } do
      suite.assert_fails(function()
        lumat.wrap(unpack(arguments))
      end, "lumat.wrap: ", cause)
    end
  end)
end)
