-- Gzip files and zip archives for the specs, made without lumat.
local bytes = require "spec.support.bytes"
local suite = require "spec.support.suite"

local packing = {}

function packing.gzip(content)
  local path = os.tmpname()
  suite.write_file(path, content)
  local pipe = assert(io.popen("gzip -cn < " .. path))
  local packed = pipe:read("*a")
  pipe:close()
  os.remove(path)
  return packed
end

local function u16(...)
  return bytes.of("uint16_t", { ... })
end

local function u32(...)
  return bytes.of("uint32_t", { ... })
end

-- Each member is { name, content, deflated = boolean?, size = the size to claim? }.
function packing.zip(members)
  local body, directory = "", ""
  for _, member in ipairs(members) do
    local name, content = unpack(member)
    -- Gzip has the same deflate stream and checksum, between 10 bytes of header and the size.
    local gzipped = packing.gzip(content)
    local data = member.deflated and gzipped:sub(11, -9) or content
    local fields = u16(20, 0, member.deflated and 8 or 0, 0, 33)
      .. gzipped:sub(-8, -5)
      .. u32(#data, member.size or #content)
      .. u16(#name, 0)
    directory = directory .. "PK\1\2" .. u16(20) .. fields .. u16(0, 0, 0) .. u32(0, #body) .. name
    body = body .. "PK\3\4" .. fields .. name .. data
  end
  local ending = "PK\5\6" .. u16(0, 0, #members, #members) .. u32(#directory, #body) .. u16(0)
  return body .. directory .. ending
end

return packing
