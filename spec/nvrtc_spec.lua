-- Compiling at run time. NVRTC needs no GPU, so any build with CUDA checks the generated code.
local ffi = require "ffi"
local formulas = require "spec.support.references.formulas"
local internal = require("lumat.core").internal
local lumat = require "lumat"
local suite = require "spec.support.suite"

local fn = lumat.fn

local SOURCE = [[
struct Pair { double x; int n; };

extern "C" __global__ void add_to(float* y, const float* __restrict__ x, float a, long long count) {
  const long long i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] += a * x[i];
}

template <class T>
__global__ void mirror(T* data, Pair pair, unsigned char offset) {
  extern __shared__ double moved[];
  __shared__ int sizes[1];
  const int k = threadIdx.y * blockDim.x + threadIdx.x;
  if (k == 0) sizes[0] = blockDim.x * blockDim.y;
  moved[k] = data[blockIdx.y * 6 + k];
  __syncthreads();
  data[blockIdx.y * 6 + k] = moved[sizes[0] - 1 - k] * pair.x + pair.n + offset;
}
]]

local _, why_no_compiler = pcall(lumat.cuda_kernel, "", "")
local has_compiler = not why_no_compiler:find("built without CUDA")

suite.on_cpu("without running anything, lumat.cuda_kernel", function()
  it("checks its arguments", function()
    suite.assert_fails(function()
      lumat.cuda_kernel(SOURCE)
    end, "nvrtc_spec.lua", "lumat.cuda_kernel: name must be a string, got nil")
    suite.assert_fails(function()
      lumat.cuda_kernel("int a;\0int b;", "a")
    end, "source must be free of zero bytes")
  end)

  if not has_compiler then
    return
  end

  it("gives the compiler's message", function()
    suite.assert_fails(function()
      lumat.cuda_kernel("\n\n__global__ void k(float* x) { x[0] = missing_name; }", "k")
    end, "nvrtc_spec.lua", "lumat.cuda_kernel: the source does not compile", "missing_name")
    suite.assert_fails(function()
      lumat.cuda_kernel(SOURCE, "no_such_kernel")
    end, "does not compile", "no_such_kernel")
  end)

  it("compiles without the system's list of libraries and without LD_LIBRARY_PATH", function()
    local loader = suite.read_file("/proc/self/maps"):match("(/%S+/ld%-linux%S+)")
    local source = 'require("lumat").cuda_kernel("__global__ void k() {}", "k") io.write("done")'
    local command = "env -u LD_LIBRARY_PATH %s --inhibit-cache $(command -v luajit) -e '%s' 2>&1"
    local pipe = assert(io.popen(command:format(loader, source)))
    local output = pipe:read("*a")
    pipe:close()
    assert.equal("done", output)
  end)

  it("knows the parameters of the kernel", function()
    local mirror = lumat.cuda_kernel(SOURCE, "mirror<double>")
    local x, pair = lumat.zeros(1, 1, { device = "cpu" }), ffi.new("double[2]")
    local double = x:to { dtype = "double" }
    local launch = { grid = 1, block = 1 }
    for expected, arguments in pairs {
      ["takes 3 arguments, got 2"] = { double, pair },
      ["argument 1 must be a matrix or a pointer, got 5"] = { 5, pair, 1 },
      ["argument 1 is a matrix of float, but its parameter points to reals of 8"] = { x, pair, 1 },
      ["argument 2 must be a structure of 128 bits, got a 1x1 matrix"] = { double, x, 1 },
      ["argument 3 must be an integer of 8 bits, got 256"] = { double, pair, 256 },
      ["argument 3 must be an integer of 8 bits, got 0.5"] = { double, pair, 0.5 },
      ["got ctype<int>"] = { double, pair, ffi.new("int", 1) },
      ["a CUDA kernel runs on a GPU"] = { double, pair, 1 },
    } do
      suite.assert_fails(function()
        mirror(launch, unpack(arguments))
      end, "nvrtc_spec.lua", expected)
    end
  end)
end)

if has_compiler then
  suite.on_cpu("generated code compiles for sm_90, in every form", function()
    local function assert_compiles(kernel, opts, architecture, ...)
      local row, column = lumat.zeros(1, 4, opts), lumat.zeros(2, 1, opts)
      local compile = internal["kernel:compile"]
      assert.is_true(compile(architecture, kernel, row, column, 1, ...) > 0)
    end

    for _, dtype in ipairs(suite.real_dtypes) do
      local opts = { dtype = dtype, device = "cpu" }

      it("for every formula and its gradient, in " .. dtype, function()
        math.randomseed(3)
        local formula = formulas.random()
        local kernel = lumat.kernel(function(x, y, z)
          return formula(fn, x, y, z)
            + fn.sin(x) * fn.cos(y)
            - fn.erf(x % z) ^ y
            + x ^ 1 * math.huge
        end)
        local x = lumat.ones(1, 1, opts)
        lumat.grad(function()
          return kernel(x, 1, 1)
        end, { x })
        assert_compiles(kernel, opts, 90)
        assert_compiles(kernel.gradients[1], opts, 90, x)
      end)

      it("for a formula that is short enough to be inlined, in " .. dtype, function()
        local kernel = lumat.kernel(function(x, y, z)
          return x * fn.sigmoid(z * x) + y
        end)
        assert_compiles(kernel, opts, 90)
      end)
    end

    it("and for a GPU that is newer than the compiler", function()
      assert_compiles(lumat.kernel(fn.where, 3), { device = "cpu" }, 990)
    end)
  end)
end

if suite.gpu then
  describe("a raw kernel on " .. suite.gpu, function()
    local floats = { dtype = "float", device = suite.gpu }
    local add_to
    setup(function()
      add_to = lumat.cuda_kernel(SOURCE, "add_to")
    end)

    it("takes matrices, pointers, typed scalars and numbers", function()
      local x, y = lumat.arange(1, 5, floats), lumat.zeros(1, 5, floats)
      add_to({ grid = { 2 }, block = { 3 } }, y, x, ffi.new("float", 0.5), ffi.new("int64_t", 5))
      add_to({ grid = 1, block = 32 }, y:cols(4), x:data() + 1, -10, 2)
      suite.assert_matrix({ { 0.5, 1, 1.5, -18, -27.5 } }, y)
    end)

    it("may be a template, with structures and shared memory", function()
      local x = lumat.arange(1, 12, { dtype = "int", device = suite.gpu })
      local pair = ffi.new("struct { double x; int n; }", 10, -3)
      local mirror = lumat.cuda_kernel(SOURCE, "mirror<long long>")
      mirror({ grid = { 1, 2 }, block = { 3, 2 }, shared = 60000 }, x, pair, 203)
      suite.assert_matrix({ { 260, 250, 240, 230, 220, 210, 320, 310, 300, 290, 280, 270 } }, x)
    end)

    it("takes the compiler's flags", function()
      local source, x = "__global__ void set(float* x) { *x = VALUE; }", lumat.zeros(1, 1, floats)
      for value = 1, 2 do
        lumat.cuda_kernel(source, "set", { flags = { "-DVALUE=" .. value } })(
          { grid = 1, block = 1 },
          x
        )
        assert.equal(value, x:item())
      end
    end)

    it("refuses a launch that the GPU would", function()
      local y = lumat.zeros(1, 1, floats)
      for expected, launch in pairs {
        ["grid must be a number or a list of 1 to 3, got nil"] = { block = 1 },
        ["block must be a number or a list of 1 to 3"] = { grid = 1, block = { 1, 1, 1, 1 } },
        ["grid must be a whole number from 1 to 65535"] = { grid = { 1, 65536 }, block = 1 },
        ["block must be a whole number from 1 to 1024, got 0"] = { grid = 1, block = 0 },
        ["at most 1024 threads, got 2048"] = { grid = 1, block = { 64, 32 } },
        ["shared is at most"] = { grid = 1, block = 1, shared = 2 ^ 32 },
        ['unknown option "threads"'] = { grid = 1, threads = 1 },
        ["devices differ: cpu and cuda"] = { grid = 1, block = 1, device = "cpu" },
      } do
        suite.assert_fails(function()
          add_to(launch, y, y, 1, 1)
        end, "nvrtc_spec.lua", expected)
      end
    end)

    it("runs on every GPU, as a kernel written in Lua does", function()
      local halved = lumat.kernel(function(x)
        return x / 2
      end)
      for k = 2, #lumat.devices() do
        local x = lumat.ones(1, 4, { device = lumat.devices()[k] })
        add_to({ grid = 1, block = 4 }, x, x, 2, 4)
        suite.assert_matrix(1.5, halved(x))
      end
    end)

    it("has no gradient, and says so", function()
      local x = lumat.ones(1, 1, floats)
      suite.assert_fails(function()
        lumat.grad(function()
          add_to({ grid = 1, block = 1 }, x:create(), x, 1, 1)
        end, { x })
      end, "no gradient rule")
    end)
  end)
end
