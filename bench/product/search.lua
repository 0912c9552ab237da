--- Times a search for the ten nearest of many vectors in q8, beside a plain read of as many bytes.
local ffi = require "ffi"
local lumat = require "lumat"
local timing = require "bench.harness.timing"

local COUNT, SIZE, ROUNDS = 100000, 384, 9
local WORDS = COUNT * SIZE / 32 * 34 / 4 -- a block of 32 values has 34 bytes

lumat.seed(0)
local vectors = lumat.randn(COUNT, SIZE)
local index, query = lumat.quantize(vectors), vectors:row(77):clone()
local words = lumat.ones(1, WORDS)
vectors:free()

-- The plain read is the core benchmark's, built for this processor.
local library = os.tmpname()
assert(
  os.execute("c++ -O3 -march=native -fopenmp -shared -fPIC bench/harness/plain.cpp -o " .. library)
    == 0
)
ffi.cdef "unsigned plain_read(const void* words, size_t count);"
local plain = ffi.load(library)
os.remove(library)

local function search()
  local _, nearest = lumat.linear(query, index):rowtopk(10)
  assert(nearest:get(1, 1) == 77)
end

local function read()
  plain.plain_read(words:data(), WORDS)
end

local searches, reads = {}, {}
for round = 1, ROUNDS do
  searches[round], reads[round] = timing.per_call(40, search), timing.per_call(40, read)
end
local a, b = 1000 * timing.median(searches), 1000 * timing.median(reads)
print(("A search takes %.2f ms, which is %.2f times a read's %.2f ms."):format(a, a / b, b))
