local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local NAME = "a.safetensors"
local FLOATS = bytes.of("float", { 1, 2, 3, 4 })
local tensor = bytes.tensor

local function file_of(data, ...)
  return bytes.safetensors("{" .. table.concat({ ... }, ",") .. "}", data)
end

suite.on_cpu("safetensors", function()
  local folder = Folder.new()

  it("finds the data right after a header of any length", function()
    for padding = 0, 8 do
      local member = tensor("w", "F32", "2,2", 0, 16) .. (" "):rep(padding)
      suite.assert_matrix({ { 1, 2 }, { 3, 4 } }, folder:load(NAME, file_of(FLOATS, member)).w)
    end
  end)

  it("gives the matrices, their names in the header's order, and the metadata", function()
    local data = bytes.of("uint16_t", { 0x3F80, 0xC020, 0x3E00 }) .. "\1"
    local tensors, names, metadata = folder:load(
      NAME,
      file_of(
        data,
        tensor("z", "BOOL", "", 6, 7),
        '"__metadata__":{"format":"pt"}',
        tensor("bfloat16", "BF16", "2", 0, 4),
        tensor("none", "F64", "0,3", 4, 4),
        tensor("half", "F16", "1,1,1", 4, 6)
      )
    )
    assert.same({ "z", "bfloat16", "none", "half" }, names)
    assert.same({ format = "pt" }, metadata)
    suite.assert_matrix({ { 1 } }, tensors.z)
    suite.assert_matrix({ { 1, -2.5 } }, tensors.bfloat16)
    suite.assert_matrix({ { 1.5 } }, tensors.half)
    assert.same({ 0, 3 }, { tensors.none:shape() })
  end)

  it("loads floats of 8 bits, with subnormals, infinities and NaN", function()
    local data = "\x38\xC0\x7E\x01\xFF" .. "\x3C\x7B\x01\xFC\x7D"
    local tensors = folder:load(
      NAME,
      file_of(data, tensor("a", "F8_E4M3", "5", 0, 5), tensor("b", "F8_E5M2", "5", 5, 10))
    )
    assert.equal("float", tensors.a:dtype())
    suite.assert_matrix({ { 1, -2, 448, 2 ^ -9, 0 / 0 } }, tensors.a)
    suite.assert_matrix({ { 1, 57344, 2 ^ -16, -math.huge, 0 / 0 } }, tensors.b)
  end)

  it("saves names in the order given, with metadata and shapes", function()
    local odd_name = 'é "\n\\'
    local tensors = { [odd_name] = lumat.ones(1, 3), b = lumat.eye(2, { dtype = "double" }) }
    lumat.save(folder:path(NAME), tensors, {
      names = { odd_name, "b" },
      metadata = { note = "=1+1" },
      shapes = { [odd_name] = { 3 } },
    })
    suite.assert_contains(folder:read(NAME), '"shape":[3],"data_offsets":[32,44]')
    local loaded, names, metadata = lumat.load(folder:path(NAME))
    assert.same({ { odd_name, "b" }, { note = "=1+1" } }, { names, metadata })
    suite.assert_matrix({ { 1, 1, 1 } }, loaded[odd_name])
  end)

  it("refuses to save what would be lost or unreadable", function()
    local m = lumat.ones(2, 2)
    for cause, arguments in pairs {
      ["is not UTF-8"] = { { ["\xFF"] = m } },
      ["is reserved"] = { { __metadata__ = m } },
      ["each key of value must be a string, got 1"] = { { m } },
      ['entry "a" of value must be a matrix'] = { { a = 1 } },
      ["table whose keys are names"] = { m },
      ['names lacks "b"'] = { { a = m, b = m }, { names = { "a" } } },
      ['names has "a" twice'] = { { a = m }, { names = { "a", "a" } } },
      ["cannot have the shape {3}"] = { { a = m }, { shapes = { a = { 3 } } } },
    } do
      suite.assert_fails(function()
        lumat.save(folder:path(NAME), unpack(arguments))
      end, cause)
    end
    assert.same({}, folder:names())
  end)

  local all = tensor("a", "F32", "4", 0, 16)
  for cause, file in pairs {
    ["not a safetensors file"] = "version https",
    ["ends within its header"] = bytes.of("uint64_t", { 1e6 }) .. "{}",
    ["not valid JSON"] = bytes.safetensors('{"a"', ""),
    ["must be a JSON object"] = bytes.safetensors("[]", ""),
    ["nested too deeply"] = file_of("", '"a":' .. ("["):rep(100000)),
    ['"a" occurs twice'] = file_of(FLOATS, all, all),
    ["overlaps another's"] = file_of(FLOATS, all, tensor("b", "F32", "2", 8, 16)),
    ["after a hole"] = file_of(FLOATS, tensor("b", "F32", "2", 8, 16)),
    ['"a": the file ends within its data'] = file_of(FLOATS:sub(2), all),
    ["more data than"] = file_of(FLOATS .. "\0", all),
    ["take 20 bytes"] = file_of(FLOATS, tensor("a", "F32", "5", 0, 16)),
    ["shape must be a list of whole numbers"] = file_of(FLOATS, tensor("a", "F32", "-4", 0, 16)),
    ['type "C64"'] = file_of(FLOATS, tensor("a", "C64", "2", 0, 16)),
    ["git lfs pull"] = "version https://git-lfs.github.com/spec/v1\n",
    ["must map strings to strings"] = file_of("", '"__metadata__":{"a":1}'),
  } do
    it("refuses: " .. cause, function()
      folder:assert_refused(NAME, file, cause)
    end)
  end
end)
