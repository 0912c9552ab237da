local suite = require "spec.support.suite"

-- in_child(work) prints what work returns or raises in a forked process, which an alarm ends if it
-- hangs. The child leaves through exit, so that the libraries' own clean-up runs in it too.
local PRELUDE = [[
  local ffi = require "ffi"
  local lumat = require "lumat"
  ffi.cdef "int fork(void); int waitpid(int, int*, int); unsigned alarm(unsigned);"
  io.stdout:setvbuf("no")

  local function in_child(work)
    local child = ffi.C.fork()
    if child == 0 then
      ffi.C.alarm(60)
      print((select(2, pcall(work))))
      os.exit(0, true)
    end
    local status = ffi.new("int[1]")
    assert(ffi.C.waitpid(child, status, 0) == child and status[0] == 0, "the child hung or crashed")
  end

  local function work_on(device)
    return function()
      local x = lumat.ones(256, 256, { device = device })
      return (x * x):rowsum():sum()
    end
  end
]]

local RESULT = tostring(256 ^ 3)

local function lines_printed_by(source)
  local lines = {}
  for line in suite.output_of(PRELUDE .. source, { LUMAT_DEVICE = "cpu" }):gmatch("[^\n]+") do
    lines[#lines + 1] = line
  end
  return lines
end

suite.on_cpu("fork", function()
  it("lets parent and child go on with threaded work", function()
    local lines = lines_printed_by([[
      lumat.set_threads(4)
      local work = work_on("cpu")
      print(work())
      in_child(work)
      print(work())
    ]])
    assert.are.same({ RESULT, RESULT, RESULT }, lines)
  end)
end)

if suite.gpu then
  describe("fork", function()
    local define_work = ("local work = work_on(%q)"):format(suite.gpu)

    it("lets each child use the GPU if the parent has not", function()
      local lines = lines_printed_by(define_work .. [[
        work_on("cpu")()
        in_child(work)
        in_child(work)
        print(work())
      ]])
      assert.are.same({ RESULT, RESULT, RESULT }, lines)
    end)

    it("leaves a child only the CPU, and says so, if the parent has used the GPU", function()
      local lines = lines_printed_by(define_work .. ([[
        local inherited = lumat.ones(2, 2, { device = %q })
        in_child(work)
        in_child(function() return inherited:sum() end)
        in_child(work_on("cpu"))
        print(work())
      ]]):format(suite.gpu))
      suite.assert_contains(lines[1], suite.gpu, "forked")
      suite.assert_contains(lines[2], suite.gpu, "forked")
      assert.are.same({ RESULT, RESULT }, { unpack(lines, 3) })
    end)
  end)
end
