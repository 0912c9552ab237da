--- Answers each line of tab-separated words with the list that the first word's request returns.
local lumat = require "lumat"

---@param requests table<string, fun(words: string[]): table>
return function(requests)
  io.stdout:setvbuf("line")
  print(("%s (%s, %d threads)"):format(lumat._VERSION, lumat.simd(), lumat.threads()))
  for line in io.lines() do
    local words = {}
    for word in line:gmatch("[^\t]+") do
      words[#words + 1] = word
    end
    print(table.concat(requests[table.remove(words, 1)](words), "\t"))
  end
end
