local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local lumat = require "lumat"
local picture_bytes = require "spec.io.picture_bytes"
local python = require "spec.support.python"
local suite = require "spec.support.suite"

local png, jpeg = picture_bytes.png, picture_bytes.jpeg

local TWO_PIXELS = { height = 1, width = 2, colour = "rgb", lines = { "\1\2\3\4\5\255" } }

suite.on_each_device("a picture", function(device)
  local folder = Folder.new()

  it("is a float row and its size, unless another dtype is asked for", function()
    for asked, dtype in pairs { [false] = "float", int = "int", double = "double" } do
      local opts = { dtype = asked or nil, device = device }
      local pixels, size = folder:load("a.png", png(TWO_PIXELS), opts)
      assert.same({ dtype, device, { 1, 2 } }, { pixels:dtype(), pixels:device(), size })
      suite.assert_matrix({ { 1, 2, 3, 4, 5, 255 } }, pixels)
    end
  end)
end)

suite.on_cpu("a picture", function()
  local folder = Folder.new()

  it("of 16 bits is rounded to 8, and laid over white", function()
    local line = bytes.big_endian("uint16_t", { 0, 200, 65535, 65535, 0, 25700, 65535, 13107 })
    local file = png { height = 1, width = 2, colour = "rgba", bits = 16, lines = { line } }
    suite.assert_matrix({ { 0, 1, 255, 204, 224, 255 } }, (folder:load("a.png", file)))
  end)

  it("may be interlaced, and have its orientation after its pixels", function()
    local file = png {
      height = 2,
      width = 2,
      colour = "grey",
      interlaced = true,
      lines = { "\1", "\2", "\3\4" },
      after = picture_bytes.png_chunk("eXIf", picture_bytes.exif(6)),
    }
    suite.assert_matrix({ { 3, 3, 3, 1, 1, 1, 4, 4, 4, 2, 2, 2 } }, (folder:load("a.png", file)))
  end)

  it("is upright as it is when its orientation makes no sense", function()
    for orientation, expected in pairs { [0] = { 8, 16 }, [9] = { 8, 16 }, [8] = { 16, 8 } } do
      local pixels, size = folder:load("a.jpg", jpeg(8, 16, orientation))
      assert.same({ expected, orientation == 8 and 128 or 129 }, { size, pixels[1][1] })
    end
  end)

  it("is refused when cut anywhere", function()
    for _, file in ipairs { png(TWO_PIXELS), jpeg(8, 16), jpeg(8, 16, 1, 2) } do
      for length = 4, #file - 3 do
        folder:assert_refused("a.png", file:sub(1, length), "the file ends within its picture")
      end
    end
  end)

  for cause, file in pairs {
    ["the file is empty"] = "",
    ['neither a PNG nor a JPEG picture; it starts with "RIFF????WEBP'] = "RIFF\0\0\0\0WEBP",
    ["a damaged PNG file: IHDR: CRC error"] = png(TWO_PIXELS):gsub("IHDR%z", "IHDR\1"),
    ["premature end of data segment"] = jpeg(80, 16),
    ["more than 100 scans"] = jpeg(8, 16, 1, 101),
    ["60000x2001 pixels: it decodes to at least 1440.72 MB"] = jpeg(60000, 2001),
    ["2000000000x2000000000 pixels: it decodes to"] = png {
      height = 2e9,
      width = 2e9,
      colour = "grey",
      lines = {},
    },
  } do
    it("is refused: " .. cause, function()
      folder:assert_refused("a.jpg", file, cause)
    end)
  end

  python.it("loads as Pillow shows it", function()
    python.run("spec/io/pictures.py", folder.root)
    local shown = lumat.open(folder:path("shown.npz"))
    assert.equal(34, #shown:names())
    for _, name in ipairs(shown:names()) do
      local pixels, size = lumat.load(folder:path(name))
      assert.same(shown:shape(name), { size[1], size[2], 3 }, name)
      local expected = shown:read(name, { dtype = "float" }):reshape(pixels:shape())
      assert.same(expected:totable(), pixels:totable(), name)
    end
  end)
end)
