--- A sorted list with a text for each file in a folder. Hidden files and folders, such as .git, are
--- left out.
---@param folder string
---@param format string of find's -printf
---@param opts? { follows_links: boolean }
---@return string[]
return function(folder, format, opts)
  local quoted = "'" .. folder:gsub("^[-!(]", "./%0"):gsub("'", [['\'']]) .. "'"
  local links, test = "-H", "-xtype"
  if opts and opts.follows_links then
    links, test = "-L", "-type"
  end
  local command = "find %s %s -mindepth 1 -name '.*' -prune -o %s f -printf '%s\\0'"
  local pipe, found = assert(io.popen(command:format(links, quoted, test, format))), {}
  for text in pipe:read("*a"):gmatch("%Z+") do
    found[#found + 1] = text
  end
  pipe:close()
  table.sort(found)
  return found
end
