-- Tensors that are mapped from their file.
local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local lumat = require "lumat"
local suite = require "spec.support.suite"

suite.on_cpu("mapping", function()
  local folder = Folder.new()

  local function count_mappings()
    local count = 0
    for line in io.lines("/proc/self/maps") do
      count = count + (line:find(folder.root, 1, true) and 1 or 0)
    end
    return count
  end

  local function mappings_of(name, opts)
    collectgarbage()
    collectgarbage()
    local loaded = lumat.load(folder:path(name), opts)
    return count_mappings(), loaded
  end

  -- Filled with one value. The weight is 64 kB in float, and "small" is not worth a mapping.
  local function save(name, value)
    local weight = lumat.full(128, 128, value)
    local tensors = { weight = weight, half = weight:to { dtype = "half" }, small = weight:row(1) }
    tensors.q8 = name:find("gguf") and lumat.quantize(weight) or nil
    lumat.save(folder:path(name), tensors)
    return folder:path(name)
  end

  it("is for quantized weights, and on request for all that are wanted as stored", function()
    save("a.gguf", 1)
    save("a.safetensors", 1)
    folder:write("a.index.json", '{"weight_map": {"weight": "a.safetensors"}}')
    assert.equal(1, (mappings_of("a.gguf")))
    assert.equal(0, (mappings_of("a.gguf", { map = false })))
    assert.equal(3, (mappings_of("a.gguf", { map = true })))
    assert.equal(0, (mappings_of("a.safetensors")))
    assert.equal(1, (mappings_of("a.safetensors", { map = true, dtype = "half" })))
    assert.equal(0, (mappings_of("a.safetensors", { map = true, dtype = "double" })))
    assert.equal(1, (mappings_of("a.index.json", { map = true })))
  end)

  for _, name in ipairs { "a.gguf", "a.safetensors" } do
    it("is private, and outlives the closing, saving and removal of " .. name, function()
      local path = save(name, 1)
      local content, file = folder:read(name), lumat.open(path)
      local written, kept = file:read("weight", { map = true }), file:read("weight", { map = true })
      file:close()
      written:fill(5)
      assert.equal(content, folder:read(name))
      lumat.save(path, { weight = kept:row(1) * 2 })
      assert.equal(2, lumat.load(path).weight:mean())
      os.remove(path)
      assert.same({ 5, 1 }, { written:mean(), kept:mean() })
    end)
  end

  it("leaves a plain load unharmed by a program that empties the file", function()
    for _, name in ipairs { "a.gguf", "a.safetensors" } do
      local loaded, file = lumat.load(save(name, 1)), lumat.open(folder:path(name))
      suite.write_file(folder:path(name), "")
      assert.equal(1, loaded.weight:mean())
      suite.assert_fails(function()
        file:read("weight", { map = true })
      end, "the file shrank")
    end
  end)

  it("gives way to reading where elements are not aligned", function()
    local header = "{" .. bytes.tensor("a", "F32", "8192", 0, 32768) .. "}"
    header = header .. (" "):rep((1 - #header) % 4)
    folder:write("a.safetensors", bytes.safetensors(header, bytes.of("float", { 3 }):rep(8192)))
    local count, loaded = mappings_of("a.safetensors", { map = true })
    assert.same({ 0, 3 }, { count, loaded.a:mean() })
  end)

  it("ends when the matrix is freed or dropped", function()
    lumat.save(folder:path("a.gguf"), { weight = lumat.zeros(1024, 1024) })
    local file = lumat.open(folder:path("a.gguf"))
    file:read("weight", { map = true }):free()
    assert.equal(0, count_mappings())
    for _ = 1, 300 do
      file:read("weight", { map = true })
    end
    assert.is_true(count_mappings() < 70)
  end)
end)
