-- The stand-in gives generated code to the host's compiler. Here NVRTC compiles what such a run
-- left in its LUMAT_KEEP_KERNELS, the folder that LUMAT_TEST_KEPT_KERNELS names.
local lfs = require "lfs"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local folder = os.getenv("LUMAT_TEST_KEPT_KERNELS")
if not folder then
  return
end

local function compile(source)
  local flags = { "-I" .. folder .. "/include" }
  for option in source:gmatch("// option: (.-)\n") do
    flags[#flags + 1] = option
  end
  for name in source:gmatch("// kernel: (.-)\n") do
    lumat.cuda_kernel(source, name, { flags = flags })
  end
end

describe("NVRTC compiles the generated kernel", function()
  for name in lfs.dir(folder) do
    local source = name:find("%.cu$") and suite.read_file(folder .. "/" .. name)
    -- Raw kernels are left to nvrtc_spec.lua.
    if source and source:find("kernels/cuda/fused/fused.cuh", 1, true) then
      it(name, function()
        assert.has_no_error(function()
          compile(source)
        end)
      end)
    end
  end
end)
