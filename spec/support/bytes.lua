-- Files of each binary format, put together byte by byte from the formats' descriptions.
local ffi = require "ffi"

local bytes = {}

-- Little-endian values of a C type.
function bytes.of(ctype, values)
  local array = ffi.new(ctype .. "[?]", #values, values)
  return ffi.string(array, ffi.sizeof(array))
end

function bytes.big_endian(ctype, values)
  return (bytes.of(ctype, values):gsub(("."):rep(ffi.sizeof(ctype)), string.reverse))
end

function bytes.npy_with_header(header, data, version)
  version = version or 1
  local length = bytes.of(version == 1 and "uint16_t" or "uint32_t", { #header + 1 })
  return "\x93NUMPY" .. string.char(version, 0) .. length .. header .. "\n" .. data
end

function bytes.npy(description, shape, data, column_major)
  local header = "{'descr': '%s', 'fortran_order': %s, 'shape': %s, }"
  return bytes.npy_with_header(
    header:format(description, column_major and "True" or "False", shape),
    data
  )
end

function bytes.safetensors(header, data)
  return bytes.of("uint64_t", { #header }) .. header .. data
end

-- A member of a safetensors header.
function bytes.tensor(name, dtype, shape, first, last)
  local member = '"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]}'
  return member:format(name, dtype, shape, first, last)
end

local function kaldi_int(value)
  return "\4" .. bytes.of("int32_t", { value })
end

-- `kind` is FM, DM, FV or DV.
function bytes.kaldi(kind, sizes, values)
  local header = kaldi_int(sizes[1]) .. (sizes[2] and kaldi_int(sizes[2]) or "")
  return "\0B" .. kind .. " " .. header .. bytes.of(kind:find("F") and "float" or "double", values)
end

function bytes.kaldi_alignment(values)
  local parts = { "\0B", kaldi_int(#values) }
  for _, value in ipairs(values) do
    parts[#parts + 1] = kaldi_int(value)
  end
  return table.concat(parts)
end

-- `kind` is CM, CM2 or CM3.
function bytes.kaldi_compressed(kind, min, range, sizes, codes)
  local header = bytes.of("float", { min, range }) .. bytes.of("int32_t", sizes)
  return "\0B" .. kind .. " " .. header .. codes
end

-- The header of an HTK file with 100 frames a second. `encode` gives the byte order.
function bytes.htk(frames, frame_bytes, kind, encode)
  encode = encode or bytes.big_endian
  return encode("int32_t", { frames, 100000 }) .. encode("uint16_t", { frame_bytes, kind })
end

function bytes.nerv_chunk(metadata, data)
  return ("[%013d]\n"):format(16 + #metadata + 1 + #data) .. metadata .. "\n" .. data
end

return bytes
