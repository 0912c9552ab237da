-- Exchanges files with NumPy, safetensors, gguf and kaldiio, in LUMAT_TEST_PYTHON.
local Folder = require "spec.support.folder"
local lumat = require "lumat"
local python = require "spec.support.python"
local suite = require "spec.support.suite"

local function pattern(nrow, ncol)
  local rows = {}
  for i = 1, nrow do
    rows[i] = {}
    for j = 1, ncol do
      rows[i][j] = 3 * (i - 1) - (j - 1)
    end
  end
  return rows
end

suite.on_cpu("NumPy, safetensors, gguf and kaldiio", function()
  local folder = Folder.new()

  local function load(name)
    return lumat.load(folder:path(name))
  end

  python.it("write what lumat loads", function()
    python.run("spec/io/peers.py write", folder.root)
    local tensors, codes, metadata = load("all.safetensors")
    assert.same({ 12, { by = "python" } }, { #codes, metadata })
    local plain, compressed = load("plain.npz"), load("compressed.npz")
    for _, code in ipairs(codes) do
      local rows = code == "b1" and { { 0 }, { 1 }, { 1 }, { 1 } } or pattern(4, 1)
      local dtype = ({ f2 = "float", f4 = "float", f8 = "double" })[code] or "int"
      local little, big = load(code .. ".npy"), load(code .. "-big.npy")
      for _, matrix in ipairs {
        tensors[code],
        little,
        big,
        assert(plain[code]),
        (assert(compressed[code])),
      } do
        assert.same({ dtype, rows }, { matrix:dtype(), matrix:totable() })
      end
    end
    local weights, formats, keys = load("all.gguf")
    assert.same({ 11, { "größe", "" }, 0.25 }, { #formats, keys.words, keys.rate })
    local dtypes = { Q8_0 = "q8", Q4_0 = "q4", F16 = "half", BF16 = "bfloat16" }
    local floats = lumat.load(folder:path("all.gguf"), { dtype = "float" })
    for _, format in ipairs(formats) do
      assert.equal(dtypes[format] or format:lower(), weights[format]:dtype())
      assert.same(load(format .. ".npy"):totable(), floats[format]:totable())
    end
    for major = 1, 3 do
      suite.assert_matrix(pattern(4, 3), load("version" .. major .. ".npy"))
    end
    for _, arrays in ipairs {
      { tall = load("tall.npy"), deep = load("deep.npy") },
      plain,
      compressed,
    } do
      suite.assert_matrix(pattern(4100, 35), arrays.tall)
      suite.assert_matrix(pattern(5, 24), arrays.deep)
    end
    assert.same({ 5, 2, 3, 4 }, lumat.open(folder:path("compressed.npz")):shape("deep"))
    for _, name in ipairs { "plain.txt", "plain.csv", "plain.csv.gz" } do
      local matrix, names = load(name)
      assert.same({ pattern(4, 3), { "a", "b", "c" } }, { matrix:totable(), names })
    end
    for _, name in ipairs { "text.ark", "binary.ark", "binary.scp" } do
      local entries = load(name)
      suite.assert_matrix(pattern(4, 3), entries.f)
      suite.assert_matrix(pattern(4, 3), entries.d)
      suite.assert_matrix(pattern(1, 5), entries.v)
    end
    suite.assert_matrix(pattern(1, 5), load("binary.scp").i)
    for _, form in ipairs { "CM", "CM2", "CM3" } do
      suite.assert_contains(folder:read(form .. ".ark"), "\0B" .. form .. " ")
      suite.assert_matrix(load(form .. ".npy"):totable(), load(form .. ".ark").x, 1e-5)
    end
  end)

  python.it("load what lumat writes", function()
    local function save(name, value, opts)
      lumat.save(folder:path(name), value, opts)
    end
    local all = { bias = lumat.matrix(pattern(1, 3)) }
    for _, dtype in ipairs { "float", "double", "int" } do
      all[dtype] = lumat.matrix(pattern(5, 3), { dtype = dtype })
      save(dtype .. ".npy", all[dtype])
    end
    save("all.safetensors", all, { metadata = { by = "lumat" }, shapes = { bias = { 3 } } })
    local shapes = { bias = { 3 }, double = { 5, 1, 3 } }
    save("plain.npz", all, { shapes = shapes })
    save("compressed.npz", all, { shapes = shapes, compress = true })
    local odd =
      { ["größe"] = all.int:row(2):col(2), view = lumat.matrix(pattern(300, 100)):cols(2, 100) }
    save("odd.npz", odd, { shapes = { ["größe"] = {} } })
    save("none.npz", {})
    local sevenths = all.double / 7
    for _, format in ipairs { "npy", "tsv", "txt" } do
      save("sevenths." .. format, sevenths)
    end
    save("sevenths.csv", sevenths, { names = { "a", "b", "c" } })
    local entries = { float = all.float, double = all.double, alignment = all.int:row(1) }
    save("binary.ark", entries, { scp = folder:path("binary.scp") })
    save("text.ark", { x = sevenths }, { text = true })
    save("vectors.ark", { x = all.bias }, { vectors = true })
    for _, format in ipairs { "q8", "q4" } do
      all[format] = lumat.quantize(lumat.matrix(pattern(5, 40)), format)
      save(format .. ".npy", all[format]:dequantize())
    end
    local keys, types = { words = { "größe", "b" }, rate = 0.1 }, { rate = "float" }
    save("all.gguf", all, { metadata = keys, types = types, shapes = { bias = { 3 } } })
    sevenths:colstats():save(folder:path("stats.safetensors"))
    python.run("spec/io/peers.py check", folder.root)
  end)
end)
