-- Small PNG and JPEG files for the specs, put together from the formats' descriptions.
local bytes = require "spec.support.bytes"
local gzip = require("spec.io.packing").gzip

local picture_bytes = {}

local function u32(...)
  return bytes.big_endian("uint32_t", { ... })
end

local function u16(...)
  return bytes.big_endian("uint16_t", { ... })
end

function picture_bytes.png_chunk(name, data)
  local crc = -1
  for byte in (name .. data):gmatch(".") do
    crc = bit.bxor(crc, byte:byte())
    for _ = 1, 8 do
      crc = bit.bxor(bit.rshift(crc, 1), bit.band(crc, 1) * 0xEDB88320)
    end
  end
  return u32(#data) .. name .. data .. u32(bit.bnot(crc) % 2 ^ 32)
end

-- Gzip has the same deflate stream, between 10 bytes of header and 8 of trailer.
local function zlib_stream(data)
  local low, high = 1, 0
  for k = 1, #data do
    low = (low + data:byte(k)) % 65521
    high = (high + low) % 65521
  end
  return "\x78\x9C" .. gzip(data):sub(11, -9) .. u16(high, low)
end

local COLOUR_TYPES = { grey = 0, rgb = 2, palette = 3, rgba = 6 }

-- `png` has height, width, colour and lines, and may have bits, interlaced, and further chunks
-- before and after the pixels.
function picture_bytes.png(png)
  local chunk = picture_bytes.png_chunk
  local layout =
    string.char(png.bits or 8, COLOUR_TYPES[png.colour], 0, 0, png.interlaced and 1 or 0)
  return "\x89PNG\r\n\x1A\n"
    .. chunk("IHDR", u32(png.width, png.height) .. layout)
    .. (png.before or "")
    .. chunk("IDAT", zlib_stream("\0" .. table.concat(png.lines, "\0")))
    .. (png.after or "")
    .. chunk("IEND", "")
end

function picture_bytes.exif(orientation)
  return "MM\0*" .. u32(8) .. u16(1, 0x112, 3) .. u32(1) .. u16(orientation, 0) .. u32(0)
end

local function segment(marker, data)
  return "\xFF" .. marker .. u16(#data + 2) .. data
end

-- A grey picture with the data of two blocks, side by side: 8x8 pixels of 129, and of 128.
-- With `scans` it is progressive, and repeats the scan of the blocks' means so often.
function picture_bytes.jpeg(height, width, orientation, scans)
  -- A mean's difference has one bit, and the code for that is 0. So is that for a block's end.
  local one_code = "\1" .. ("\0"):rep(15)
  local scan = scans and segment("\xDA", "\1\1\0\0\0\0") .. "\x4F"
    or segment("\xDA", "\1\1\0\0\63\0") .. "\x43"
  return "\xFF\xD8"
    .. segment("\xE1", "Exif\0\0" .. picture_bytes.exif(orientation or 1))
    .. segment("\xDB", "\0" .. ("\8"):rep(64))
    .. segment(scans and "\xC2" or "\xC0", "\8" .. u16(height, width) .. "\1\1\x11\0")
    .. segment("\xC4", "\0" .. one_code .. "\1" .. "\x10" .. one_code .. "\0")
    .. scan:rep(scans or 1)
    .. "\xFF\xD9"
end

return picture_bytes
