-- The limit on what a compressed file decodes to. spec/audio/sound_spec.lua has it for sound.
local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local lumat = require "lumat"
local packing = require "spec.io.packing"
local picture_bytes = require "spec.io.picture_bytes"
local suite = require "spec.support.suite"

local gzip, zip = packing.gzip, packing.zip
local ADVICE = "raise that with lumat.set_decoded_limit"

local function npy_of_bytes(count, data)
  return bytes.npy("|u1", ("(%d,)"):format(count), data or ("\0"):rep(count))
end

local function png(height, width, lines)
  return picture_bytes.png { height = height, width = width, colour = "grey", lines = lines or {} }
end

suite.on_cpu("the default limit on the decoded size", function()
  local folder = Folder.new()

  -- The data are missing, so a file that is within the limit fails when they are read.
  local function npz(...)
    local members = {}
    for k, count in ipairs { ... } do
      local header = npy_of_bytes(count, "")
      members[k] = { k .. ".npy", header, deflated = true, size = #header + count }
    end
    return zip(members)
  end

  it("refuses a small file by its header, counting the elements as they are loaded", function()
    folder:assert_refused("a.npz", npz(2.5e8), "at least 2000 MB, past the limit of 1000 MB")
    folder:assert_refused("a.npz", npz(1e8, 1e8), "at least 1600 MB")
    folder:assert_refused("a.png", png(10900, 10900), "at least 1425.72 MB")
    folder:assert_refused("a.png", png(8000, 8000), "at least 1536 MB", { dtype = "double" })
    folder:assert_refused("a.jpg", picture_bytes.jpeg(10900, 10900), ADVICE)
  end)

  it("lets Fashion-MNIST's bytes, 50 megapixels and a large file's 108 pass", function()
    folder:assert_refused("a.npz", npz(60000 * 784), "ends within its data")
    folder:assert_refused("a.png", png(6144, 8192), "Not enough image data")
    folder:assert_refused("a.png", png(9000, 12000) .. ("\0"):rep(13e6), "Not enough image data")
  end)

  it("counts one entry for file:read", function()
    local file = lumat.open(folder:write("a.npz", npz(2.5e8, 0)))
    suite.assert_fails(function()
      file:read("1")
    end, ADVICE)
    assert.equal(0, file:read("2"):ncol())
  end)
end)

suite.on_cpu("lumat.set_decoded_limit", function()
  local folder = Folder.new()
  after_each(function()
    lumat.set_decoded_limit(nil)
  end)

  local COUNT = 3000
  local ZEROS = ("\0"):rep(COUNT)
  local function kaldi_bytes(count)
    return "\0BCM3 "
      .. bytes.of("float", { 0, 1 })
      .. bytes.of("int32_t", { 1, count })
      .. ZEROS:sub(1, count)
  end
  local ARCHIVE = gzip("a " .. kaldi_bytes(COUNT / 2) .. "b " .. kaldi_bytes(COUNT / 2))
  local HTK_HEADER = bytes.big_endian("uint32_t", { COUNT, 1 }) .. "\0\4\0\9"

  for name, content in pairs {
    ["a.npz"] = zip { { "a.npy", npy_of_bytes(COUNT), deflated = true } },
    ["a.npy.gz"] = gzip(npy_of_bytes(COUNT)),
    ["a.idx.gz"] = gzip("\0\0\8\1" .. bytes.big_endian("uint32_t", { COUNT }) .. ZEROS),
    ["a.csv.gz"] = gzip(("1\n"):rep(COUNT)),
    ["a.ark.gz"] = ARCHIVE,
    ["text.ark.gz"] = gzip("a [ " .. ("1 "):rep(COUNT) .. "]\n"),
    ["a.htk.gz"] = gzip(HTK_HEADER .. ZEROS:rep(4)),
    ["a.nerv.gz"] = gzip(bytes.nerv_chunk('{id="a",type="t"}', COUNT .. " 1" .. (" 1"):rep(COUNT))),
    ["a.png"] = png(1, COUNT / 3, { ZEROS:sub(1, COUNT / 3) }),
  } do
    it("holds for the doubles of " .. name, function()
      lumat.set_decoded_limit(8 * COUNT - 1)
      folder:assert_refused(name, content, "past the limit of 0.024 MB", { dtype = "double" })
      lumat.set_decoded_limit(12 * COUNT) -- some formats are floats first
      assert(folder:load(name, content, { dtype = "double" }))
    end)
  end

  it("stops the unpacking of a gzipped file, and the splitting of a long line", function()
    lumat.set_decoded_limit(2e6)
    folder:assert_refused("a.csv.gz", gzip(("# comment\n"):rep(1e5)):rep(3), ADVICE)
    folder:assert_refused("a.csv.gz", gzip((","):rep(1e6)), ADVICE)
  end)

  it("counts one entry at a time for lumat.each", function()
    lumat.set_decoded_limit(3 * COUNT)
    folder:assert_refused("a.ark.gz", ARCHIVE, ADVICE)
    local next_entry = lumat.each(folder:path("a.ark.gz"))
    assert.same({ "a", "b" }, { next_entry(), (next_entry()) })
  end)

  it("does not concern a file that is not compressed", function()
    lumat.set_decoded_limit(0)
    assert.equal(COUNT, folder:load("a.npy", npy_of_bytes(COUNT)):ncol())
  end)
end)
