--- Answers each line of tab-separated words with the list that the first word's request returns.
local lumat = require "lumat"

local PRECISION = os.getenv("LUMAT_BENCH_PRECISION") or "float" -- from precision.py

---@param requests table<string, fun(words: string[]): table>
return function(requests)
  io.stdout:setvbuf("line")
  print(("%s (%s, %d threads)"):format(lumat._VERSION, lumat.simd(), lumat.threads()))
  for line in io.lines() do
    local words = {}
    for word in line:gmatch("[^\t]+") do
      words[#words + 1] = word
    end
    local request = requests[table.remove(words, 1)]
    print(table.concat(lumat.autocast(PRECISION, request, words), "\t"))
  end
end
