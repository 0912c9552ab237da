-- Feeds each parser damaged files. It must load them or refuse them by name, within the memory that
-- their size justifies; a build with sanitizers also catches what goes wrong unseen.
--
-- LUMAT_FUZZ_SECONDS makes each parser run for that much processor time instead of a fixed number
-- of rounds, and LUMAT_FUZZ_SEED chooses other damage. After a crash, the input is in the scratch
-- folder.
local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local dice = require "spec.support.mistakes.dice"
local gguf = require "spec.io.gguf.bytes"
local lumat = require "lumat"
local mutate = require "spec.support.mutator"
local packing = require "spec.io.packing"
local picture_bytes = require "spec.io.picture_bytes"
local suite = require "spec.support.suite"

local ROUNDS = 3000
local SECONDS = tonumber(os.getenv("LUMAT_FUZZ_SECONDS") or "")
local SEED = tonumber(os.getenv("LUMAT_FUZZ_SEED") or "") or 1
local MOST_INPUTS = 1500
local BEST_DEFLATE_RATIO = 1032

local SIX = { 1, -2, 3, 4, 5, 6 }
local FLOATS = bytes.of("float", SIX)
local MATRIX = bytes.kaldi("FM", { 3, 2 }, SIX)
local QUARTILES = bytes.of("uint16_t", { 0, 100, 200, 65535 })
local ARCHIVE = "a " .. MATRIX .. "v " .. bytes.kaldi("DV", { 6 }, SIX) .. "t [ 1 2\n 3 4 ]\n"

local ARRAY = bytes.npy("<f4", "(2, 3)", FLOATS)
local SHARD = bytes.safetensors(
  ("{%s,%s}"):format(
    bytes.tensor("a", "F8_E4M3", "2,2", 0, 4),
    bytes.tensor("b", "F8_E5M2", "", 4, 5)
  ),
  FLOATS:sub(4, 8)
)

local function words(text)
  local list = { "\n", "\r", "\r\n", " ", "\t", "\0", "\xEF\xBB\xBF" }
  for word in text:gmatch("%S+") do
    list[#list + 1] = word
  end
  return list
end

-- Most damage to a header would otherwise only make its length wrong.
local function with_mended_length(text, header_start, length_type, header_end)
  local _, last = text:find(header_end, header_start)
  if not last or math.random(4) == 1 then
    return text
  end
  local length = bytes.of(length_type, { last - header_start + 1 })
  return text:sub(1, header_start - #length - 1) .. length .. text:sub(header_start)
end

local function with_mended_checksums(text)
  local parts, at = { text:sub(1, 8) }, 9
  while at + 11 <= #text and text:sub(at, at + 2) == "\0\0\0" do
    local last = at + 7 + text:byte(at + 3)
    parts[#parts + 1] = picture_bytes.png_chunk(text:sub(at + 4, at + 7), text:sub(at + 8, last))
    at = last + 5
  end
  return table.concat(parts) .. text:sub(at)
end

local function with_mended_chunk_length(text)
  local metadata, data = text:match("^%[%d+%]\n([^\n]*)\n([^[]*)$")
  return metadata and math.random(4) > 1 and bytes.nerv_chunk(metadata, data) or text
end

local PARSERS = {
  npy = {
    inputs = {
      bytes.npy("<f4", "(2, 3)", FLOATS),
      bytes.npy(">f2", "(2L, 3L, 2L)", FLOATS, true),
      bytes.npy("<u8", "(3,)", FLOATS),
      bytes.npy("|b1", "(4, 2, 3)", FLOATS, true),
      bytes.npy("<i2", "(0, 5)", ""),
      bytes.npy("<f8", "()", FLOATS:sub(1, 8)),
      bytes.npy_with_header('{"shape":(6,1),"fortran_order":True,"descr":">i4"}', FLOATS, 3),
    },
    words = words "( ) , ' \" { } : [ L u True False f2 f8 i1 u4 O < > 0, 1, 'shape': 'descr':",
    prepare = function(text)
      return with_mended_length(text, 11, "uint16_t", "}\n")
    end,
  },
  safetensors = {
    inputs = {
      bytes.safetensors("{" .. bytes.tensor("a", "F32", "2,3", 0, 24) .. "}", FLOATS),
      bytes.safetensors(
        ('{"__metadata__":{"k":"\\u00e9"},%s,%s,%s}'):format(
          bytes.tensor("b", "BF16", "2,2,2", 8, 24),
          bytes.tensor("e", "BOOL", "0,7", 8, 8),
          bytes.tensor("u", "U64", "", 0, 8)
        ),
        FLOATS
      ),
      SHARD,
    },
    words = words '{ } [ ] , : " \\ null 0, 1, F16 I8 F64 "a":{}, "__metadata__": 1e9 .count',
    prepare = function(text)
      return with_mended_length(text, 9, "uint64_t", ".*}")
    end,
  },
  gguf = {
    inputs = {
      gguf.file({}, { gguf.tensor("a", { 3, 2 }, 0) }, FLOATS),
      gguf.file({
        gguf.pair("s", "string", { "a", "bc" }),
        gguf.pair("n", "int64_t", { 1, -2 }),
        gguf.pair("split.count", "uint16_t", 1),
        gguf.pair("b", "bool", true),
      }, {}),
      gguf.file(
        { gguf.pair("general.alignment", "uint32_t", 1), gguf.pair("lumat.width.q", "int8_t", 20) },
        { gguf.tensor("q", { 32 }, 2), gguf.tensor("h", {}, 30, 18), gguf.tensor("e", { 0 }, 8) },
        FLOATS,
        1
      ),
      gguf.file({}, { gguf.tensor("k", { 256, 1, 2 }, 12) }, FLOATS:rep(18)),
    },
    words = words "\1 \2 \3 \6 \7 \8 \9 \12 \13 \14 \20 \24 \28 \x20 \x80 \xFF",
  },
  sharded = {
    name = "in.index.json",
    inputs = {
      '{"weight_map":{"a":"shard","b":"shard"}}',
      '{"metadata": {"total_size": 5, "more": [1, {"x": null}]},\n "weight_map": {"b": "shard"}}\n',
    },
    words = words '{ } [ ] , : " \\u0000 null "a":"shard", "weight_map": "weight_map":{}, .. data',
  },
  npz = {
    inputs = {
      packing.zip { { "a.npy", ARRAY } },
      packing.zip { { "d/", "" }, { "d/a.npy", ARRAY, deflated = true } },
      packing.zip { { "a.npy", bytes.npy(">i2", "(2, 3, 2)", FLOATS, true) }, { "b.npy", ARRAY } },
    },
    words = words "PK\1\2 PK\3\4 PK\5\6 PK\6\6 PK\6\7 .npy / \1\0\8\0 \xFF\xFF\xFF\xFF",
    growth = BEST_DEFLATE_RATIO,
  },
  gzip = {
    name = "in.ark.gz",
    inputs = {
      packing.gzip(ARCHIVE),
      packing.gzip("a [ 1 ") .. packing.gzip(("2 "):rep(99) .. "]"),
    },
    words = words "\x1F\x8B\x08 \x08 \x1F",
    growth = BEST_DEFLATE_RATIO,
  },
  csv = {
    inputs = {
      "a,b,c\n1,2.5,-3e4\n4,,NA\n",
      '\xEF\xBB\xBFTitle;;\r\n\r\n"a";"b ""x""";c\r\n1,5;2;nan\r\n;;\r\n3;4,25;5\r\n',
      '# a b\n 1\t2  \n#3 4 5\n5 "6"\r7 8',
      'name\ta\t\n"two\nlines"\t1\t\n5" pipe\t2\t\n',
      '"2020","2021"\n1,2,\n3,4\n',
      "a\n1\n\n2\n",
      '"a" "b"\n"1" True ?\n"2" FALSE -9\n',
      "k,a,2001\nx y,1,2\n,,\nz,#N/A,3\nTotal,1,5\n",
      "a,b\r\n" .. ("1,2\r\n"):rep(203) .. ('"x\r\n,",3\r\n'):rep(30), -- takes several reads
    },
    words = words ', ; | " "" # . - + e NA None True ? Total nan inf 1,234 1.234 ,,, a \'=',
    options = {
      { columns = { "a" } },
      { columns = { 2, 1, 2 } },
      { header = true },
      { header = false },
      { delimiter = " ", skip = 1 },
      { decimal = "," },
      { delimiter = ",", decimal = "," },
      { categories = true },
      { categories = true, header = true, columns = { "A", 1 }, max_rows = 2 },
      { categories = { a = { "x", "x" }, [2] = {}, [9] = {} }, missing = { "?", -9 } },
      { keep_empty_rows = true, missing = { "a", "#" } },
    },
  },
  ark = {
    inputs = {
      ARCHIVE,
      "i " .. bytes.kaldi_alignment(SIX) .. "d " .. bytes.kaldi("DM", { 0, 0 }, {}),
      "c " .. bytes.kaldi_compressed("CM", -1, 2, { 3, 1 }, QUARTILES .. "\0\100\255"),
      "c " .. bytes.kaldi_compressed("CM2", -1, 2, { 2, 2 }, QUARTILES),
      "c " .. bytes.kaldi_compressed("CM3", -1, 2, { 2, 4 }, QUARTILES),
      "m  [\n 1 2.5 \n 3 4e2 ]\nv [ 1 2 ]\ni 1 2 3\ne \nz [ ]\n",
    },
    words = words "[ ] ; \0B \4 FM DM FV DV CM CM2 CM3 nan -inf",
  },
  scp = {
    inputs = {
      "a @:2\nb @:2[0:1]\nc @:2[1:2,0:0]\n",
      ("v @:%d[1:3]\r\nw\t@:2[:,1:1]"):format(#MATRIX + 4),
      ("t @:%d\n"):format(#ARCHIVE - 14),
      "p gunzip -c x |\n",
    },
    words = words "@ : [ ] , | - 1 2 9 0:0",
    -- @ stands for an archive in the scratch folder, and no other path leads anywhere.
    prepare = function(text, folder)
      return (text:gsub("/", ""):gsub("@", folder:path("data")))
    end,
  },
  kaldi = {
    name = "in.cmvn",
    inputs = { MATRIX, bytes.kaldi("DV", { 6 }, SIX), " [\n 1 2.5 \n 3 4e2 ]\n" },
    words = words "[ ] ; \0B \4 FM DM CM nan",
  },
  htk = {
    inputs = {
      bytes.htk(3, 8, 838) .. FLOATS,
      bytes.htk(6, 4, 9, bytes.of) .. FLOATS,
      bytes.htk(6, 4, 0x1406) .. FLOATS .. "\0\0",
    },
    words = words "\1 \2 \4 \6 \12 \16 \24",
  },
  nerv = {
    inputs = {
      bytes.nerv_chunk('{id="a",type="t"}', "2 2\n0.5 1 \n-1e-3 2 \n"),
      bytes.nerv_chunk([[{info={1,{x=true},[2.5]='\n\65'};["id"]="b",type=""}]], "1 1 7"),
      (bytes.nerv_chunk('{id="a",type="t"}', "0 3\n") .. bytes.nerv_chunk(
        '{type="t",id="b"}',
        "1 1\n1 \n"
      )):gsub("\n", "\r\n") .. "",
    },
    words = words "{ } [ ] = , ; ' \" \\ nan false {{{{ id=1, [0000000000016]",
    prepare = with_mended_chunk_length,
  },
  png = {
    inputs = {
      picture_bytes.png { height = 1, width = 3, colour = "rgba", bits = 16, lines = { FLOATS } },
      picture_bytes.png {
        height = 2,
        width = 2,
        colour = "palette",
        bits = 2,
        interlaced = true,
        lines = { "\0", "\x40", "\xB0" },
        before = picture_bytes.png_chunk("PLTE", FLOATS:sub(1, 9))
          .. picture_bytes.png_chunk("tRNS", "\9"),
        after = picture_bytes.png_chunk("eXIf", picture_bytes.exif(6)),
      },
    },
    words = words "IHDR PLTE tRNS eXIf IDAT IEND gAMA zTXt II MM \1 \2 \4 \8",
    prepare = with_mended_checksums,
    growth = 8 * BEST_DEFLATE_RATIO,
  },
  jpeg = {
    inputs = { picture_bytes.jpeg(8, 16, 6), picture_bytes.jpeg(5, 11, 3, 2) },
    words = words "\xFF\xC2 \xFF\xD0 \xFF\xD9 \xFF\xDA \xFF\xDD \xFF\xEE II MM \1\x12 \3 \4",
    growth = math.huge, -- arithmetic coding needs next to no bytes
  },
  idx = {
    inputs = {
      "\0\0\x08\3" .. bytes.big_endian("uint32_t", { 2, 3, 4 }) .. FLOATS,
      "\0\0\x0D\2" .. bytes.big_endian("uint32_t", { 2, 3 }) .. FLOATS,
      "\0\0\x0B\1" .. bytes.big_endian("uint32_t", { 12 }) .. FLOATS,
      "\0\0\x0E\0" .. FLOATS:sub(1, 8),
      -- The bytes 1, 2 and 3, gzipped.
      "\x1F\x8B\x08\x00\x00\x00\x00\x00\x02\x03\x63\x60\xE0\x60\x64\x60"
        .. "\x60\x60\x66\x64\x62\x06\x00\x8B\xE5\xBD\xA4\x0B\x00\x00\x00",
    },
    words = words "\x08 \x09 \x0B \x0C \x0D \x0E \x1F\x8B\x08",
    growth = BEST_DEFLATE_RATIO,
  },
}

local function random_options(parser)
  local opts = { device = "cpu", dtype = ({ "float", "double", "int" })[math.random(6)] }
  local extras = parser.options or {}
  for key, value in pairs(extras[math.random(2 * #extras + 1)] or {}) do
    opts[key] = value
  end
  return opts
end

-- Reads the last elements, so that a sanitizer sees a matrix that reaches beyond its memory.
local function count_elements(loaded)
  local count = 0
  for _, matrix in pairs(lumat.is_matrix(loaded) and { loaded } or loaded) do
    local nrow, ncol = matrix:shape()
    count = count + nrow * ncol
    if nrow * ncol > 0 then
      local last = lumat.is_matrix(matrix) and matrix:row(nrow) or matrix:take_rows { nrow }
      last:get(1, ncol)
    end
  end
  return count
end

-- Returns what kind of outcome it was, such as an error's text without its particulars.
local function try(path, size, parser)
  local loads, result = pcall(lumat.load, path, random_options(parser))
  if loads then
    local count = count_elements(result)
    assert(count <= 3 * (size + 1) * (parser.growth or 1), "more elements than the file can hold")
    return ("loaded %d"):format(math.min(count, 50))
  end
  local cause = select(2, result:find(path .. ": ", 1, true))
  assert(cause and not result:find("out of memory"), result)
  return (result:sub(cause):gsub('".*"', ""):gsub("^.*: (.*: )", ""):gsub("[%d-]+", ""))
end

suite.on_cpu("damaged files", function()
  local folder = Folder.new()

  for _, format in ipairs(dice.keys(PARSERS)) do
    it(("are loaded or refused by name as #%s"):format(format), function()
      local parser = PARSERS[format]
      local inputs, times_seen, rounds, loaded = { unpack(parser.inputs) }, {}, 0, 0
      folder:write("data", ARCHIVE)
      folder:write("shard", SHARD)
      math.randomseed(SEED)
      local start = os.clock()
      repeat
        rounds = rounds + 1
        local input = mutate(math.random(3) == 1 and parser.inputs or inputs, parser.words)
        local content = parser.prepare and parser.prepare(input, folder) or input
        local path = folder:write(parser.name or "in." .. format, content)
        local passed, outcome = pcall(try, path, #content, parser)
        if not passed then
          error(("round %d: %s\ninput: %q"):format(rounds, outcome, content))
        end
        loaded = loaded + (outcome:find("^loaded") and 1 or 0)
        -- An input with a rare outcome has got somewhere new, so it is damaged further.
        times_seen[outcome] = (times_seen[outcome] or 0) + 1
        if times_seen[outcome] <= 3 or (outcome:find("^loaded") and rounds % 20 == 0) then
          inputs[#inputs < MOST_INPUTS and #inputs + 1 or math.random(MOST_INPUTS)] = input
        end
        local seconds = os.clock() - start
        local is_done = SECONDS and seconds >= SECONDS or not SECONDS and rounds == ROUNDS
        if SECONDS and (is_done or rounds % 5000 == 0) then
          io.stderr:write(
            ("%s: %d s, %d files, %d loaded\n"):format(format, seconds, rounds, loaded)
          )
        end
      until is_done
      assert(loaded > rounds / 100 and loaded < rounds, "the damage is too heavy or too light")
    end)
  end
end)
