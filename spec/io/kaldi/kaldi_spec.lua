local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local SIX = { 1, 2, 3, 4, 5, 6 }
local ROWS = { { 1, 2 }, { 3, 4 }, { 5, 6 } }
local MATRIX = bytes.kaldi("FM", { 3, 2 }, SIX)

suite.on_cpu("a Kaldi archive", function()
  local folder = Folder.new()

  it("loads binary matrices, vectors and alignments, in the file's order", function()
    local file = table.concat {
      "m " .. MATRIX,
      "d " .. bytes.kaldi("DM", { 3, 2 }, SIX),
      "v " .. bytes.kaldi("FV", { 6 }, SIX),
      "w " .. bytes.kaldi("DV", { 6 }, SIX),
      "a " .. bytes.kaldi_alignment { 0, -7 },
    }
    local entries, names = folder:load("a.ark", file)
    assert.same({ "m", "d", "v", "w", "a" }, names)
    for name, expected in pairs {
      m = { "float", ROWS },
      d = { "double", ROWS },
      v = { "float", { SIX } },
      w = { "double", { SIX } },
      a = { "int", { { 0, -7 } } },
    } do
      assert.same(expected, { entries[name]:dtype(), entries[name]:totable() })
    end
  end)

  it("loads the three compressed forms", function()
    local function loaded(...)
      return folder:load("a.ark", "c " .. bytes.kaldi_compressed(...)).c
    end
    local codes = bytes.of("uint16_t", { 0, 13107, 26214, 65535 }) -- 0, 0.2, 0.4 and 1
    suite.assert_matrix({ { -5, -3 }, { -1, 5 } }, loaded("CM2", -5, 10, { 2, 2 }, codes), 1e-6)
    suite.assert_matrix({ { -5, -3, 5 } }, loaded("CM3", -5, 10, { 1, 3 }, "\0\51\255"), 1e-6)
    local columns = codes .. codes .. "\0\32\64" .. "\128\192\255"
    local expected = { { -5, -2 }, { -4, -1 }, { -3, 5 } }
    suite.assert_matrix(expected, loaded("CM", -5, 10, { 3, 2 }, columns), 1e-6)
  end)

  it("loads text, as Kaldi writes it and as people type it", function()
    local text = "m  [\n  1 2 \n  3 4 \n  5 6 ]\nv  [ 0.5 -inf ]\na 7 8 \nnone \nempty  [ ]\n"
    local typed =
      "\xEF\xBB\xBFm\t[1 2; 3 4\r\n\r\n5 6]\r\n\r\nv\r\n[.5 -inf]\r\na 7 8\r\nnone\r\nempty []"
    for _, file in ipairs { text, typed } do
      local entries = folder:load("a.ark", file)
      suite.assert_matrix(ROWS, entries.m)
      suite.assert_matrix({ { 0.5, -math.huge } }, entries.v)
      assert.same({ "int", { { 7, 8 } } }, { entries.a:dtype(), entries.a:totable() })
      assert.same({ { 1, 0 }, { 0, 0 } }, { { entries.none:shape() }, { entries.empty:shape() } })
    end
    assert.equal(0.1, folder:load("a.ark", "v [ 0.1 ]", { dtype = "double" }).v:item())
  end)

  it("is saved with the bytes that Kaldi would write", function()
    local entries =
      { m = lumat.matrix(ROWS), a = lumat.matrix({ { 7 }, { 8 } }, { dtype = "int" }) }
    lumat.save(folder:path("a.ark"), entries)
    assert.equal("a " .. bytes.kaldi_alignment { 7, 8 } .. "m " .. MATRIX, folder:read("a.ark"))
    lumat.save(folder:path("a.ark"), entries, { text = true, names = { "m", "a" } })
    assert.equal("m  [\n  1 2\n  3 4\n  5 6 ]\na 7 8\n", folder:read("a.ark"))
    lumat.save(folder:path("a.ark"), { v = lumat.matrix(SIX) }, { vectors = true })
    assert.equal("v " .. bytes.kaldi("FV", { 6 }, SIX), folder:read("a.ark"))
    lumat.save(folder:path("a.ark"), { e = lumat.zeros(0, 5) })
    assert.equal("e " .. bytes.kaldi("FM", { 0, 0 }, {}), folder:read("a.ark"))
  end)

  it("is not saved with what Kaldi cannot hold", function()
    for cause, entries in pairs {
      ["must be one word"] = { ["a b"] = lumat.ones(1, 1) },
      ["no integer matrices"] = { a = lumat.ones(2, 2, { dtype = "int" }) },
      ["2147483648 does not fit"] = { a = lumat.full(1, 1, 2 ^ 31, { dtype = "int" }) },
    } do
      suite.assert_fails(function()
        lumat.save(folder:path("a.ark"), entries)
      end, cause)
    end
    assert.same({}, folder:names())
  end)

  it("is refused when cut anywhere within an entry", function()
    for _, object in ipairs { MATRIX, bytes.kaldi_alignment(SIX), "[\n 1 2\n 3 4 ]" } do
      local file = "first " .. MATRIX .. "x " .. object
      for length = #file - #object - 1, #file - 1 do
        folder:assert_refused("a.ark", file:sub(1, length), 'entry "x": the file')
      end
    end
  end)

  for cause, file in pairs {
    ["too short for the 2000000000x2000 elements"] = "m " .. bytes.kaldi("FM", { 2e9, 2e3 }, SIX),
    ["too short for the 2000000000x1"] = "c "
      .. bytes.kaldi_compressed("CM", 0, 1, { 2e9, 1 }, MATRIX),
    ["negative size -3"] = "m " .. bytes.kaldi("FM", { -3, 2 }, SIX),
    ["is no matrix, vector or alignment"] = "m \0B<Nnet>",
    ["one object without a name"] = MATRIX,
    ["line 3: the row has 1 values, but the first has 2"] = "m [\n1 2\n3 ]",
    ['line 2: "x" is not a number'] = "m [\n1 x\n]",
    ['"1.5" does not fit the dtype int'] = "a 1.5\n",
    ['"m" occurs twice'] = "m [ 1 ]\nm [ 2 ]\n",
    ["UTF-16"] = "\xFF\xFEm\0 \0",
  } do
    it("is refused: " .. cause, function()
      folder:assert_refused("a.ark", file, cause)
    end)
  end
end)

suite.on_cpu("a Kaldi .scp", function()
  local folder = Folder.new()
  local archive

  before_each(function()
    archive = folder:write("my data.ark", "m " .. MATRIX .. "v " .. bytes.kaldi("FV", { 6 }, SIX))
  end)

  it("leads to offsets, whole files and ranges", function()
    local vector = ("%s:%d"):format(archive, #MATRIX + 4)
    for location, rows in pairs {
      [archive .. ":2"] = ROWS,
      [folder:write("one.mat", MATRIX)] = ROWS,
      [archive .. ":2[1:2]"] = { { 3, 4 }, { 5, 6 } },
      [archive .. ":2[0:1,1:1]"] = { { 2 }, { 4 } },
      [archive .. ":2[:,0:0]"] = { { 1 }, { 3 }, { 5 } },
      [archive .. ":2[2:5]"] = { { 5, 6 } },
      [vector .. "[1:3]"] = { { 2, 3, 4 } },
    } do
      suite.assert_matrix(rows, folder:load("a.scp", "\r\nx\t " .. location .. " \r\n").x)
    end
  end)

  it("gives each range its own memory", function()
    local entries = folder:load("a.scp", ("x %s:2[0:2]\ny %s:2[0:2]"):format(archive, archive))
    entries.x:fill(0)
    suite.assert_matrix(ROWS, entries.y)
  end)

  it("refuses a pipe, and does not run it", function()
    local command = "touch " .. folder:path("ran")
    for _, pipe in ipairs { command .. " |", command .. "|[0:1]", "| " .. command, "-" } do
      folder:assert_refused("a.scp", "x " .. pipe .. "\n", "is a pipe")
    end
    assert.same({ "a.scp", "my data.ark" }, folder:names())
  end)

  it("names the entry, the file that it points to, and the fault", function()
    for location, cause in pairs {
      [archive .. "x:2"] = archive .. "x: No such file",
      [archive .. ":999"] = archive .. ": the offset 999 is beyond",
      [archive .. ":2[0:6]"] = '"0:6" is no range within the 3 rows',
      [archive .. ":2[0:1,0:2]"] = '"0:2" is no range within the 2 columns',
      [archive .. ":2[1]"] = "a range must be first:last",
      [""] = "no file follows",
    } do
      folder:assert_refused("a.scp", "x " .. location .. "\n", 'entry "x": ' .. cause)
    end
  end)

  it("is written beside an archive", function()
    local entries = { a = lumat.ones(1, 2), b = lumat.matrix(ROWS) }
    for _, text in ipairs { false, true } do
      lumat.save(folder:path("b.ark"), entries, { scp = folder:path("b.scp"), text = text })
      suite.assert_matrix(ROWS, lumat.load(folder:path("b.scp")).b)
    end
  end)
end)

suite.on_cpu("lumat.each", function()
  local folder = Folder.new()

  it("gives every entry, twins too, and then nothing", function()
    local next_entry = lumat.each(folder:write("a.ark", "b [ 1 ]\na [ 2 ]\nb [ 3 ]\n"))
    local seen = {}
    for name, matrix in next_entry do
      seen[#seen + 1] = name .. matrix:item()
    end
    assert.same({ "b1", "a2", "b3" }, seen)
    assert.is_nil(next_entry())
  end)

  it("gives the entries before a fault, and never goes past it", function()
    local next_entry = lumat.each(folder:write("a.ark", "a [ 1 ]\nb [ x ]\nc [ 3 ]\n"))
    assert.equal("a", (next_entry()))
    for _ = 1, 2 do
      suite.assert_fails(next_entry, "lumat.each: " .. folder:path("a.ark") .. ': entry "b"')
    end
  end)

  it("feeds lumat.save, even into the file that it reads", function()
    local path = folder:write("a.ark", "m [\n1 2\n3 4\n5 6 ]\n")
    lumat.save(path, lumat.each(path))
    assert.equal("m " .. MATRIX, folder:read("a.ark"))
  end)

  it("does not run out of files when iterators are abandoned", function()
    local script = [[
      local ffi, lumat = require "ffi", require "lumat"
      ffi.cdef "int setrlimit(int, const uint64_t*);"
      local RLIMIT_NOFILE = 7
      assert(ffi.C.setrlimit(RLIMIT_NOFILE, ffi.new("uint64_t[2]", 32, 32)) == 0)
      collectgarbage("stop")
      local sum = 0
      for _ = 1, 200 do
        local next_entry = lumat.each(%q, { device = "cpu" })
        sum = sum + select(2, next_entry()):sum()
      end
      print(sum)
    ]]
    -- The .scp's archive is opened within a step, which is then repeated.
    local index = folder:write("a.scp", "m " .. folder:write("m.mat", MATRIX))
    assert.equal("4200", suite.output_of(script:format(index)))
  end)

  it("refuses other formats", function()
    suite.assert_fails(function()
      lumat.each(folder:write("a.csv", "1\n"))
    end, "only Kaldi's tables")
  end)
end)
