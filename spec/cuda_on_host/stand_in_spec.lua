-- The stand-in is of use only if it catches mistakes, so each kind is planted once.
local program = os.getenv("LUMAT_FAULTY_KERNELS")

local function output_of(mistake, order)
  local command = ("LUMAT_HOST_ORDER=%s '%s' '%s' 2>&1"):format(order or "", program, mistake)
  local pipe = assert(io.popen(command))
  local output = pipe:read("*a")
  pipe:close()
  return output
end

local EXPECTED = {
  { "none", "no error\nfirst: 63\n" },
  { "missing barrier", "first: nan" },
  { "unwritten memory", "first: nan" },
  { "out of bounds", "AddressSanitizer" },
  { "out of shared bounds", "AddressSanitizer" },
  { "misaligned load", "misaligned address" },
  { "skipped barrier", "barrier is not reached by all threads" },
  { "absent lane", "shuffle" },
  { "host pointer", "not to its device's memory" },
  { "fragment layout", "first: 2" },
  { "fragment address", "address is not a multiple of 32" },
  { "fragment stride", "stride" },
  { "host access", "SEGV" },
  { "tall grid", "invalid configuration" },
  { "large block", "invalid configuration" },
  { "no opt-in", "invalid argument" },
}

if program then
  describe("the CUDA stand-in, given the mistake", function()
    for _, case in ipairs(EXPECTED) do
      local mistake, expected = unpack(case)
      it(mistake, function()
        assert.matches(expected, output_of(mistake), 1, true)
      end)
    end

    it("order of blocks", function()
      assert.matches("first: 2", output_of("order of blocks"))
      assert.matches("first: 0", output_of("order of blocks", "reverse"))
    end)
  end)
end
