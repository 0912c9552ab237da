-- The CPU's kernels are compiled for several instruction sets, of which a process uses one. Child
-- processes run the specs that depend most on it with each of the others.
local lumat = require "lumat"
local suite = require "spec.support.suite"

local BUSTED = arg[0]
local SPECS =
  "spec/ops/along_rows_spec.lua spec/ops/elementwise_spec.lua spec/ops/normalize_spec.lua"

-- The error about an unknown instruction set lists those that this machine runs.
local function instruction_sets()
  local source = [[print(select(2, pcall(require("lumat").simd)))]]
  local names = suite.output_of(source, { LUMAT_SIMD = "unknown" }):match("runs only (.*)")
  return names:gmatch("[^,%s]+")
end

suite.on_cpu("the CPU back end #large", function()
  for name in instruction_sets() do
    if name ~= lumat.simd() then
      it("keeps its promises with " .. name, function()
        local output, status = suite.luajit(("%s --exclude-tags=large %s"):format(BUSTED, SPECS), {
          LUMAT_SIMD = name,
          LUMAT_TEST_DEVICES = "cpu",
          LUA_PATH = package.path,
          LUA_CPATH = package.cpath,
        })
        assert.are.equal(0, status, output)
      end)
    end
  end
end)
