-- All that values hold, bit for bit and without a call of their metamethods.
local check = require "lumat.check"
local ffi = require "ffi"
local lfs = require "lfs"
local lumat = require "lumat"
local native = require "lumat.native"

local fingerprint = {}

local ELEMENT_BYTES = { float = 4, double = 8, int = 8, half = 2, bfloat16 = 2 }

local function of_matrix(matrix)
  local nrow, ncol = matrix:shape()
  local copy = matrix:detach():to { device = "cpu" }
  copy = copy:stride() == ncol and copy or copy:clone()
  local bytes = nrow * ncol * ELEMENT_BYTES[matrix:dtype()]
  local content = bytes > 0 and ffi.string(copy:data(), bytes) or ""
  return ("%s %s %s "):format(check.shape(matrix), matrix:dtype(), matrix:device()) .. content
end

local function of_value(value, seen)
  if check.is_live_matrix(value) then
    return of_matrix(value)
  elseif type(value) == "userdata" and pcall(native.stats_methods.count, value) then
    return value:count() .. of_matrix(native.internal.stats_table(value))
  elseif type(value) == "table" and not seen[value] then
    seen[value] = true
    local entries = {}
    for _, key in ipairs(check.sorted_keys(value)) do
      entries[#entries + 1] = key .. "=" .. of_value(rawget(value, key), seen)
    end
    return "{" .. table.concat(entries, ",") .. "}"
  end
  local is_plain = type(value) == "string" or type(value) == "number" or type(value) == "boolean"
  return is_plain and tostring(value) or lumat.is_matrix(value) and "freed" or type(value)
end

function fingerprint.of(value)
  return of_value(value, {})
end

-- A file that is replaced gets another inode. The collector removes abandoned ones at any time.
function fingerprint.of_current_folder()
  local files = {}
  for name in lfs.dir(".") do
    local file = not name:find("^abandoned") and lfs.attributes(name) or nil
    files[name] = file and (file.mode == "file" and file.ino .. " " .. file.size or file.mode)
  end
  return fingerprint.of(files)
end

return fingerprint
