-- A scratch folder for the specs of one `describe`, emptied after each.
local busted = require "busted"
local lfs = require "lfs"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local Folder = {}
Folder.__index = Folder

function Folder.new()
  local folder = setmetatable({}, Folder)
  busted.before_each(function()
    folder.root = os.tmpname()
    assert(os.remove(folder.root) and lfs.mkdir(folder.root))
  end)
  busted.after_each(function()
    for _, name in ipairs(folder:names()) do
      os.remove(folder:path(name))
    end
    lfs.rmdir(folder.root)
  end)
  return folder
end

function Folder:path(name)
  return self.root .. "/" .. name
end

function Folder:names()
  local names = {}
  for name in lfs.dir(self.root) do
    names[#names + 1] = name ~= "." and name ~= ".." and name or nil
  end
  table.sort(names)
  return names
end

-- Returns the file's path.
function Folder:write(name, content)
  os.remove(self:path(name)) -- some file systems flush a file that is emptied and rewritten
  suite.write_file(self:path(name), content)
  return self:path(name)
end

function Folder:read(name)
  return suite.read_file(self:path(name))
end

function Folder:load(name, content, opts)
  return lumat.load(self:write(name, content), opts)
end

-- Loading must fail with a message that has the file's path and `cause`.
function Folder:assert_refused(name, content, cause, opts)
  suite.assert_fails(function()
    self:load(name, content, opts)
  end, self:path(name) .. ": ", cause)
end

return Folder
