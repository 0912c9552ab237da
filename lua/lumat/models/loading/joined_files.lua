--- Two open files of tensors as one, with a prefix before the names of the second.
---@class lumat.JoinedFiles
---@field private first any
---@field private second lumat.File
---@field private prefix string
local JoinedFiles = {}
JoinedFiles.__index = JoinedFiles

---@param first lumat.File|lumat.JoinedFiles
---@param second lumat.File
---@param prefix string
---@return lumat.JoinedFiles
function JoinedFiles.new(first, second, prefix)
  return setmetatable({ first = first, second = second, prefix = prefix }, JoinedFiles)
end

---@return string[]
function JoinedFiles:names()
  local names = self.first:names()
  for _, name in ipairs(self.second:names()) do
    names[#names + 1] = self.prefix .. name
  end
  return names
end

for _, method in ipairs { "shape", "dtype", "read" } do
  JoinedFiles[method] = function(self, name, ...)
    if name:sub(1, #self.prefix) == self.prefix then
      return self.second[method](self.second, name:sub(#self.prefix + 1), ...)
    end
    return self.first[method](self.first, name, ...)
  end
end

function JoinedFiles:close()
  self.first:close()
  self.second:close()
end

return JoinedFiles
