-- The README and the chapters in docs/: a list of { path, text }, in the order of their paths.
local lfs = require "lfs"
local suite = require "spec.support.suite"

local paths, pages = { "README.md" }, {}
for name in lfs.dir("docs") do
  paths[#paths + 1] = name:find("%.md$") and "docs/" .. name or nil
end
table.sort(paths)
for k, path in ipairs(paths) do
  pages[k] = { path = path, text = suite.read_file(path) }
end

return pages
