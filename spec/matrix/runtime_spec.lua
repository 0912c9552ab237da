-- Devices, defaults and loading. What changes the state of a process runs in a child.
local lumat = require "lumat"
local suite = require "spec.support.suite"

suite.on_each_device("the runtime", function(device)
  it("lists the device after the CPU, and can wait for it", function()
    local ones = lumat.ones(2, 2, { device = device })
    lumat.sync()
    assert.are.equal(device, ones:device())
    assert.are.equal("cpu", lumat.devices()[1])
    suite.assert_contains(table.concat(lumat.devices(), " "), device)
  end)

  it("describes the device", function()
    local details = device == "cpu" and "%d+ logical cores" or "sm_%d+, %d+ MB, driver for CUDA"
    assert.matches("\n" .. device .. ": [^\n]*" .. details, lumat.info())
  end)

  it("takes its default device from LUMAT_DEVICE", function()
    local source = [[
      local lumat = require "lumat"
      print(lumat.eye(1):device(), lumat.eye(1, { device = "cpu" }):device())
    ]]
    assert.are.equal(device .. "\tcpu", suite.output_of(source, { LUMAT_DEVICE = device }))
  end)

  it("takes defaults from set_default, one at a time", function()
    local source = ([[
      local lumat = require "lumat"
      lumat.set_default({ device = %q })
      lumat.set_default({ dtype = "double" })
      print(lumat.eye(1):dtype(), lumat.eye(1):device(), lumat.randperm(1):dtype())
    ]]):format(device)
    assert.are.equal(("double\t%s\tint"):format(device), suite.output_of(source))
  end)
end)

suite.on_cpu("the runtime", function()
  local NO_GPU = { CUDA_VISIBLE_DEVICES = "", LUMAT_DEVICE = "" }

  it("has a version", function()
    assert.matches("%d+%.%d+", lumat._VERSION)
  end)

  local function info_with(environment)
    local fields, output = {}, suite.output_of('print(require("lumat").info())', environment)
    for label, value in output:gmatch("([^\n]-): +([^\n]*)") do
      fields[label] = value
    end
    return fields
  end

  it("says what it sees, and why there is no GPU", function()
    local info = info_with { CUDA_VISIBLE_DEVICES = "", LUMAT_DEVICE = "", OMP_NUM_THREADS = 3 }
    assert.equal(lumat._VERSION, info.lumat)
    assert.equal(lumat.simd(), info["instruction set"]:match("%S+"))
    assert.are.same({ "3", "3" }, { info.threads, info.OMP_NUM_THREADS })
    assert.matches("^OpenBLAS %d", info.BLAS)
    assert.equal("float on cpu", info.default)
    local reason = info["cuda:0"] and "the CUDA stand%-in" or 'device "cuda" is not available: %S'
    assert.matches("^cpu, because " .. reason, info['"auto"'])
  end)

  it("says what it sees when its variables are wrong, too", function()
    assert.matches("^LUMAT_DEVICE: .*abacus", info_with({ LUMAT_DEVICE = "abacus" }).default)
    assert.matches('^LUMAT_SIMD is "MMX"', info_with({ LUMAT_SIMD = "MMX" })["instruction set"])
  end)

  it("defaults to float on the CPU", function()
    local source = [[print(require("lumat").eye(0))]]
    assert.are.equal("0x0 float matrix on cpu", suite.output_of(source, NO_GPU))
  end)

  it("names LUMAT_DEVICE when that is wrong", function()
    local source = [[print(select(2, pcall(require("lumat").eye, 1)))]]
    local message = suite.output_of(source, { LUMAT_DEVICE = "abacus" })
    suite.assert_contains(message, "LUMAT_DEVICE", "abacus")
  end)

  it('gives "auto" the CPU where there is no GPU', function()
    local source = [[print(require("lumat").eye(1, { device = "auto" }):device())]]
    assert.are.equal("cpu", suite.output_of(source, NO_GPU))
  end)

  it('never gives "cuda" the CPU, and says why there is no GPU', function()
    local source = [[
      local lumat = require "lumat"
      local works, result = pcall(lumat.eye, 1, { device = "cuda" })
      print(#lumat.devices() > 1, works and result:device() or result)
    ]]
    local lists_gpu, outcome = suite.output_of(source, NO_GPU):match("(%a+)\t(.*)")
    -- The stand-in for CUDA cannot be hidden.
    assert.matches(lists_gpu == "true" and "^cuda:0$" or '"cuda" is not available: %S+', outcome)
  end)

  it("loads nothing of CUDA for work on the CPU", function()
    local source = [[
      local lumat = require "lumat"
      lumat.eye(2):softmax()
      lumat.sync()
      lumat.empty_cache()
      io.write(io.open("/proc/self/maps"):read("*a"))
    ]]
    local mapped = suite.output_of(source, { LUMAT_DEVICE = "cpu" })
    suite.assert_contains(mapped, "lumat/core.so")
    for _, library in ipairs({ "lumat/cuda.so", "libcuda", "libcublas" }) do
      assert.is_nil(mapped:find(library, 1, true), library)
    end
  end)

  it("refuses bad settings", function()
    local settings =
      { set_threads = 0, seed = 0.5, set_tf32 = "yes", set_default = "cuda", memory = "gpu" }
    for name, value in pairs(settings) do
      suite.assert_fails(function()
        lumat[name](value)
      end, "lumat." .. name, tostring(value))
    end
  end)
end)
