--- The little that cmvn.lua must know of Kaldi's names for tables. lumat interprets them.
local specifier = {}

--- Splits a name such as "ark,t:feats.txt".
---@param name string
---@return string path
---@return table<string, true>? prefix its words, or nil if the name is a plain path
function specifier.split(name)
  local words, path = name:match("^([%l,]+):(.*)$")
  local prefix = {}
  for word in (words or ""):gmatch("%l+") do
    prefix[word] = true
  end
  if prefix.ark or prefix.scp then
    return path == "" and "-" or path, prefix
  end
  return name, name == "-" and { ark = true } or nil
end

---@param name? string
---@return boolean
function specifier.is_table(name)
  return name ~= nil and select(2, specifier.split(name)) ~= nil
end

--- Whether the name means standard input or output.
---@param name? string
---@return boolean
function specifier.is_stream(name)
  return name ~= nil and specifier.split(name) == "-"
end

return specifier
