local Folder = require "spec.support.folder"
local ffi = require "ffi"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local NAN = 0 / 0
local ROWS = { { 1.5, 2, -3 }, { 4, 5000.25, 6 } }
local NAMES = { "a", "b", "c" }

local WITH_HEADER = {
  ["commas"] = "a,b,c\n1.5,2,-3\n4,5000.25,6\n",
  ["no last line end"] = "a,b,c\n1.5,2,-3\n4,5000.25,6",
  ["a byte-order mark and CRLF"] = "\xEF\xBB\xBFa,b,c\r\n1.5,2,-3\r\n4,5000.25,6\r\n",
  ["CR alone"] = "a,b,c\r1.5,2,-3\r4,5000.25,6\r",
  ["quotes"] = '"a","b","c"\n"1.5","2","-3"\n"4","5000.25","6"\n',
  ["spaces around cells"] = "a, b, c\n 1.5 , 2,\t-3 \n4, 5000.25, 6\n",
  ["signs and exponents"] = "a,b,c\n+1.5,2.,-.3E1\n04,5.00025e+03,6\n",
  ["tabs"] = "a\tb\tc\n1.5\t2\t-3\n4\t5000.25\t6\n",
  ["bars"] = "a|b|c\n1.5|2|-3\n4|5000.25|6\n",
  ["aligned columns"] = "  a        b   c\n1.5        2  -3 \n  4\t 5000.25   6\t\n",
  ["semicolons"] = "a;b;c\n1.5;2;-3\n4;5000.25;6\n",
  ["semicolons and decimal commas"] = "a;b;c\n1,5;2;-3\n4;5000,25;6\n",
  ["tabs and decimal commas"] = "a\tb\tc\n1,5\t2\t-3\n4\t5000,25\t6\n",
  ["decimal commas in quotes"] = 'a,b,c\n"1,5",2,-3\n4,"5000,25",6\n',
  ["Excel's sep line"] = "sep=;\na;b;c\n1,5;2;-3\n4;5000,25;6\n",
  ["titles"] = 'Run 3, "final"\nMade in 2024\n\na,b,c\n1.5,2,-3\n4,5000.25,6\n',
  ["a padded title"] = "Results,,\n,,\na,b,c\n1.5,2,-3\n4,5000.25,6\n",
  ["a title as wide as the table"] = "Results for today\n\na b c\n1.5 2 -3\n4 5000.25 6\n",
  ["comments"] = '# x,"y,z\n#made today\na,b,c\n1.5,2,-3\n# 7,8,9\n#end\n4,5000.25,6\n',
  ["empty rows"] = "\na,b,c\n\n1.5,2,-3\n,,\n  \n4,5000.25,6\n\n\n",
  ["delimiters at the ends of lines"] = "a,b,c,\n1.5,2,-3,\n4,5000.25,6\n",
  ["delimiters at the ends of rows"] = "a,b,c\n1.5,2,-3,\n4,5000.25,6,\n",
  ["numpy.savetxt's header"] = "# a b c\n1.5 2 -3\n4 5000.25 6\n",
  ["gnuplot's header"] = "#a b c\n1.5 2 -3\n4 5000.25 6\n",
}

local WITHOUT_HEADER = {
  ["commas"] = "1.5,2,-3\n4,5000.25,6\n",
  ["quotes"] = '"1.5","2","-3"\n"4","5000.25","6"\n',
  ["decimal commas in quotes"] = '"1,5",2,"-3,0"\n4,"5000,25",6\n',
  ["a title"] = "My results\n1.5 2 -3\n4 5000.25 6\n",
  ["a comment"] = "# made in 2024\n1.5 2 -3\n4 5000.25 6\n",
  ["delimiters at the ends of lines"] = "1,5;2;-3;\n4;5000,25;6;\n",
}

-- Each is the text, a part of the message, and any options.
local REFUSED = {
  { "", "the file is empty" },
  { "a\0,\0b\0", "UTF-16" },
  { "a,b\n1,2\n3,four\n", 'line 3, column 2 ("b"): "four" is not a number' },
  { "a,b\nkg,m\n1,2\n", 'line 2, column 1 ("a"): "kg"' },
  { "1,2\n####,4\n", 'line 2, column 1: "####"' },
  { "id,a,b\n#1,2,3\n#2,4", "line 3 has 2 cells", { columns = { "a" } } },
  { "id,2019\n1,2\n", "line 1 may be a header or a row", { columns = { 2 } } },
  { "1,x\n3,4\n", 'line 1, column 2: "x" is not a number' },
  { "id,2019\n1,2\n", "opts.header = true" },
  { 'a,b\n"x\ny",1\nz,2x\n', "line 4, column 2", { columns = { "b" } } },
  { "a,b\n1,²\n", "beyond ASCII" },
  { "a\tb\n−1,234\t5\n", "may have decimals or thousands" },
  { "a,b\n1,1e999\n", '"1e999" does not fit the dtype double' },
  { "a,b\n1,1e39\n", "does not fit the dtype float", { dtype = "float" } },
  { "a,b\n1,2.5\n", '"2.5" does not fit the dtype int', { dtype = "int" } },
  { "a,b\n1,\n", "an int cannot be NaN", { dtype = "int" } },
  { "a,b,c\n1,2,3\n4,5\n", "line 3 has 2 cells, but the header has 3" },
  { "1,2\n3,4\n5,6,7\n", "line 3 has 3 cells, but the first row has 2" },
  { "1,\n3,4\n", "line 1 has 1 cell", { dtype = "int" } },
  { '"a" "b"\n"1" 1.5 2\n', "line 1 has 2 cells, but line 2 has 3; if" },
  { "1,2,3\n4\n5\n", "line 2 has 1 cell" },
  { "1,2,\n3,4\n5,6,7\n", "line 2 has 2 cells" },
  { "a,b\n1,2,3\n4,5,6\n", "if it is a title, give opts.skip = 1" },
  { "x,1\ny,2,3\nz,4,5\n", "line 1 has 2 cells, but line 2 has 3", { columns = { 2 } } },
  { 'a,b\n1,"cut off', "line 2: a quote is never closed", { columns = { 1 } } },
  { "a\tb\n1,234\t5\n", '"1,234" may have decimals or thousands' },
  { "a;b\n1.234;5\n", '"1.234" may have decimals or thousands' },
  { "a;b\n1,5;2,5\n3.5;4\n", 'line 3, column 1 ("a"): "3.5" is not a number where the decimal' },
  { 'a,b\n"1,234.5",2\n', "thousands separators" },
  { "value\n1,5\n2,5\n", '"1,5" may be one number or two' },
  { "a,b\n1,2\n", 'no column is named "c"; the names are "a, b"', { columns = { "c" } } },
  { "a\tb\n1 234\t5\n", '"1 234" is not a number; thousands' },
  { "a,a\n1,2\n", 'several columns are named "a"', { columns = { "a" } } },
  { "a,b\n1,2\n", "no column 3: the table has 2", { columns = { 3 } } },
  { "a,b\n1,2\n", '"a" is not a number', { header = false } },
  { "#DIV/0!\n1\n2\n", 'line 1, column 1: "#DIV/0!"' },
  { "a,b\n1,?\n", 'opts.missing = {"?"} reads it as NaN; opts.categories = true numbers' },
  { "a,b\n1,2\n3,4\nSource: us\n", "if the table ends above it, give opts.max_rows = 2" },
  { "a,b\nx,1\ny,2\nTotal,3\n", "totals; opts.max_rows = 2 leaves it out", { columns = { "b" } } },
  { "Ab,aB\n1,2\n", 'several columns are named "ab"', { columns = { "ab" } } },
  { '"u"\n"1" 5\n"2" 7\n', "if the rows start with their names, opts.header = true" },
  { "x,y\n1.5,2,0\n3,4,1\n", "line 1 has 2 cells, but line 2 has 3", { header = true } },
  { "x,y\n1.5,2,0\n3,4,1\n", "line 2 has 3 cells, but the header has 2", { columns = { "x" } } },
  { "x,y\n1,2,3,4\n5,6,7,8\n", "line 1 has 2 cells, but line 2 has 4", { header = true } },
  { "value\n1,5\n3,5\n", "may be one number or two", { header = true } },
}

-- The first line of each may be the header or a row.
local DOUBTFUL = {
  { "region,2001,2002\nnorth,1.5,2.5\nsouth,3.5,4.5\n", { columns = { 2, 3 } } },
  { "region,2002,2001\nnorth,1500,2500\nsouth,3500,1000\n", { categories = true } },
  { ",2001,2002\nnorth,1,2\nsouth,3,4\n", { columns = { 2 } } },
  { ",0,1\n0,1.5,2.5\n1,3.5,4.5\n" },
  { "dose,10,20\nann,3,4\nbo,5,7\n", { columns = { 2 } } },
  { "2001,2002\n1.5,2.5\n3.5,4.5\n" },
  { "0,1\n0.5,1.5\n2.5,3.5\n" },
  { "0\n0.5\n1.5\n" },
  { "0\t1\n57\t-83\n12\t40\n" },
  { "0,1,2\n1,0,0\n0,0,1\n" },
  { "0,1\nann,1\nbo,2\n", { columns = { 2 } } },
  { "true,false\n1,2\n3,4\n" },
  { "red,small\nblue,large\nred,large\n", { categories = true } },
  { "ann,True\nbo,False\ncy,True\n", { columns = { 2 } } },
}

suite.on_cpu("tables as text", function()
  local folder = Folder.new()

  local function assert_table(rows, names, text, opts)
    local matrix, loaded_names = folder:load("a.csv", text, opts)
    suite.assert_matrix(rows, matrix)
    assert.same(names, loaded_names)
  end

  for title, text in pairs(WITH_HEADER) do
    it("load with a header and " .. title, function()
      assert_table(ROWS, NAMES, text)
    end)
  end

  for title, text in pairs(WITHOUT_HEADER) do
    it("load with no header and " .. title, function()
      assert_table(ROWS, nil, text)
    end)
  end

  for _, case in ipairs(REFUSED) do
    it("are refused: " .. case[2], function()
      folder:assert_refused("a.csv", unpack(case))
    end)
  end

  it("have NaN for an empty cell, NA and nan", function()
    assert_table(
      { { NAN, NAN, NAN }, { NAN, 1, -math.huge } },
      NAMES,
      "a,b,c\nNA,,nan\nNaN,1,-inf\n"
    )
    assert_table({ { 1 }, { NAN }, { 2 } }, { "a" }, 'a\n1\n""\n2\n')
    assert_table({ { 1, NAN }, { 2, 3 } }, nil, "1,\n2,3\n")
  end)

  it("have NaN for the usual markers, in the first row too", function()
    for marker in ("N/A n/a #N/A #NA <NA> NULL null None"):gmatch("%S+") do
      assert_table({ { NAN }, { 1 }, { NAN } }, nil, ("%s\n1\n%s\n"):format(marker, marker))
      assert_table({ { 1, 2 }, { NAN, NAN } }, nil, ("1,2\n%s,%s\n"):format(marker, marker))
    end
    assert_table({ { 1 } }, { "Na" }, "Na\n1\n")
  end)

  it("have NaN for the markers of opts.missing", function()
    local opts = { missing = { "?", "-", -999 } }
    assert_table({ { NAN, NAN }, { NAN, 2 }, { 3, 4 } }, nil, "?,-\n-999.0,2\n3,4\n", opts)
    assert_table({ { 1, NAN } }, { "a", "?" }, "a,?\n1,?\n", opts)
  end)

  it("have 1 and 0 for true and false", function()
    assert_table({ { 1, 0 }, { 0, 1 } }, nil, "True,FALSE\nfalse,true\n", { dtype = "int" })
    assert_table({ { 1 }, { 0 } }, { "ok" }, "name,ok\nann,True\nbo,False\n", { columns = { 2 } })
    assert_table({ { 1, 2 } }, { "true", "guess" }, "true,guess\n1,2\n")
  end)

  it("keep empty rows only if asked", function()
    local opts = { keep_empty_rows = true }
    assert_table({ { 1, 2 }, { 5, 6 } }, { "a", "b" }, "a,b\n1,2\n,\n5,6\n")
    assert_table({ { 1, 2 }, { NAN, NAN }, { 5, 6 } }, { "a", "b" }, "a,b\n1,2\n,\n5,6\n\n", opts)
    assert_table({ { NAN, NAN }, { 1, 2 } }, nil, ",\n1,2\n", opts)
    assert_table({ { 1 }, { NAN }, { 2 } }, { "a" }, "a\n1\n\n2\n", opts)
  end)

  it("stop after opts.max_rows", function()
    local text = "a,b\nx,1\ny,2\nTotal,3\n"
    assert_table({ { 1 }, { 2 } }, { "b" }, text .. "Notes\n", { columns = { 2 }, max_rows = 2 })
    assert_table({ { 1 }, { 2 }, { 3 } }, { "b" }, text, { columns = { 2 }, max_rows = 9 })
    assert_table({ { 1 }, { 2 }, { 4 } }, { "b" }, text:gsub("3", "4"), { columns = { 2 } })
  end)

  it("are refused if the first line may be a header or a row, until opts.header says", function()
    for _, case in ipairs(DOUBTFUL) do
      local text, opts = case[1], case[2] or {}
      folder:assert_refused(
        "a.csv",
        text,
        "line 1 may be a header or a row; give opts.header",
        opts
      )
      local with_header = { header = true, columns = opts.columns, categories = opts.categories }
      assert.equal(2, folder:load("a.csv", text, with_header):nrow())
    end
  end)

  it("keep a first row of 0, 1 and so on above a count or labels", function()
    assert_table({ { 0, 1, 2 }, { 3, 4, 5 } }, nil, "0,1,2\n3,4,5\n")
    assert_table({ { 0, 1 }, { 1, 0 } }, nil, "0,1\n1,0\n")
    assert_table({ { 0 }, { 7 }, { 2 } }, nil, "0\n7\n2\n")
  end)

  it("are saved so that a first row of 0, 1 and so on loads as a row", function()
    for text, rows in pairs {
      ["+0,1\n0.5,1.5\n"] = { { 0, 1 }, { 0.5, 1.5 } },
      ["0,1\n2,3\n"] = { { 0, 1 }, { 2, 3 } },
    } do
      lumat.save(folder:path("a.csv"), lumat.matrix(rows))
      assert.equal(text, folder:read("a.csv"))
      assert_table(rows, nil, text)
    end
  end)

  it("may have a typeset minus", function()
    assert_table({ { -1.5, 0.02 }, { -3, 4 } }, nil, "−1.5,2e−2\n–3,4\n")
    assert_table({ { -1.5, 2 } }, { "a", "b" }, "a;b\n−1,5;2\n")
    assert_table({ { -7 } }, nil, "−7\n", { dtype = "int" })
  end)

  it("keep a first row that has a label", function()
    for _, text in ipairs {
      "north,1.5,2\nsouth,3,4\n",
      "ann,84,2\nbo,22,4\n",
      "north,1,2\nnorth,3,4\n",
      "2020-01-01,1,2\n2020-01-02,3,4\n",
      '"a, b",1.5,2,"c, d"\ne,3,4,f\n',
      ",1,2\n5,3,4\n",
    } do
      assert_table({ { 2 }, { 4 } }, nil, text, { columns = { 3 } })
    end
  end)

  it("leave out the row names that R writes", function()
    for _, text in ipairs {
      '"u" "v"\n"1" 5 6\n"2" 7 8\n',
      '"u","v"\n"ann",5,6\n"bo",7,8\n',
      "u v\n1 5 6\n2 7 8\n",
      "u\tv\nr1\t5\t6\nr2\t7\t8\n",
    } do
      assert_table({ { 5, 6 }, { 7, 8 } }, { "u", "v" }, text, { header = true })
      assert_table({ { 6, 5 }, { 8, 7 } }, { "v", "u" }, text, { columns = { "v", 1 } })
    end
    assert_table({ { 1, 5 }, { 2, 7 } }, { "", "2001" }, '"","2001"\n"1",5\n"2",7\n')
  end)

  it("find a name in another letter case, and below a line of group names", function()
    assert_table({ { 1 } }, { "Price" }, "Price,n\n1,2\n", { columns = { "price" } })
    assert_table({ { 2 } }, { "n" }, "N,n\n1,2\n", { columns = { "n" } })
    assert_table({ { 2 } }, { "2002" }, "Sales\n2001\t2002\n1\t2\n", { columns = { "2002" } })
    assert_table({ { 2 } }, { "x" }, "Who,Where,\nid,x,y\n1,2,3\n", { columns = { "x" } })
  end)

  it("may have names that read as NaN, that are in quotes or that are not UTF-8", function()
    assert_table({ { 1, 2, 3 } }, { "NA", "inf", "EU" }, "NA,inf,EU\n1,2,3\n")
    assert_table({ { 1, 2 } }, { 'x, "y"\nz', "\xB0C" }, '"x, ""y""\nz",\xB0C\n1,2\n')
    assert_table({ { 0, 7 } }, { "", "value" }, ",value\n0,7\n")
  end)

  it("may have one column, or no rows", function()
    assert_table({ { 1 }, { 2.5 } }, { "air temperature" }, "air temperature\n1\n2.5\n")
    assert_table({ { 1.5 }, { 2.5 } }, { "value" }, "value\n1,5\n2,5\n", { decimal = "," })
    local matrix, names = folder:load("a.csv", "a,b,c\n")
    assert.same({ NAMES, 0, 3 }, { names, matrix:shape() })
  end)

  it("give the selected columns, whatever the others hold", function()
    local text = 'id,note,x,y\n#1,"a, b",1,2\n#2,5" pipe,3,4\nc,plain,5,6\n,,7,8\n'
    local rows = { { 2, 1, 2 }, { 4, 3, 4 }, { 6, 5, 6 }, { 8, 7, 8 } }
    assert_table(rows, { "y", "x", "y" }, text, { columns = { "y", 3, 4 } })
    assert_table({ { NAN }, { 1 } }, nil, "ann,NA,NA\nbo,1,2\n", { columns = { 2 } })
    assert_table({ { 2 } }, { "2020" }, "land,2019,2020\nPeru,1,2\n", { columns = { "2020" } })
  end)

  it("follow the options over their own look", function()
    assert_table({ { 3, 4 } }, { "1", "2" }, "1,2\n3,4\n", { header = true })
    assert_table({ { 3, 4 } }, nil, "1,2,3\n3,4\n", { skip = 1 })
    assert_table({ { 1, 5 } }, nil, "value\n1,5\n", { delimiter = "," })
    assert_table({ { 1.234, 5 } }, nil, "1.234;5\n", { decimal = "." })
  end)

  it("load as double, or exactly as the dtype asked for", function()
    assert.equal("double", folder:load("a.csv", "1,2\n"):dtype())
    local ints = folder:load("a.csv", "9007199254740993,1e3\n", { dtype = "int" })
    assert.is_true(ints:data()[0] - 2 ^ 53 == 1)
    assert.equal(1000, ints:get(1, 2))
    assert_table({ { 1, 2 }, { 3, 4 } }, nil, "1,2,\n3,4,\n", { dtype = "int" })
    assert_table({ { 0, 1 } }, nil, "1e-60,1\n", { dtype = "float" })
  end)

  it("round decimals of any length as LuaJIT's own reader does", function()
    local cells, rows = {}, {}
    math.randomseed(1)
    for i = 1, 5000 do
      local function digits(count)
        return (
          ("."):rep(count):gsub(".", function()
            return math.random(0, 9)
          end)
        )
      end
      cells[i] = ("-"):rep(i % 2) .. digits(math.random(10)) .. "." .. digits(math.random(0, 11))
      rows[i] = { tonumber(cells[i]) }
    end
    assert_table(rows, nil, table.concat(cells, "\n"))
    assert.equal(-math.huge, 1 / folder:load("a.csv", "-0.0\n"):item())
  end)

  it("lose nothing where one read of a long file ends and the next begins", function()
    for _, line_end in ipairs { "\n", "\r\n", "\r" } do
      local lines, rows = { ("# above" .. line_end):rep(500) .. "note,n" }, {}
      for i = 1, 20000 do
        local note = ('"%s"'):format(("x" .. line_end):rep(i == 9001 and 200000 or i % 4))
        lines[i + 1], rows[i] = (i % 3 == 0 and "plain" or note) .. "," .. i, { i }
      end
      local text = table.concat(lines, line_end) .. line_end
      assert_table(rows, { "n" }, text, { columns = { "n" } })
      local last_line = select(2, text:gsub(line_end, "")) + 1
      folder:assert_refused(
        "a.csv",
        text .. "a,b",
        "line " .. last_line .. ",",
        { columns = { 2 } }
      )
    end
  end)

  it("take memory by their size, not by their width times their lines", function()
    local text = ("1,"):rep(99999) .. "1" .. ("\n"):rep(1000000)
    assert.same({ 1, 100000 }, { folder:load("a.csv", text):shape() })
  end)

  it("are saved so that every number reads back to the same bits", function()
    for dtype, size in pairs { float = 4, double = 8, int = 8 } do
      local matrix = lumat.empty(500, 8, { dtype = dtype, device = "cpu" })
      local raw = ffi.cast("uint8_t*", matrix:data())
      math.randomseed(1)
      for k = 0, 4000 * size - 1 do
        raw[k] = math.random(0, 255)
      end
      if dtype ~= "int" then -- a NaN's payload is not kept
        matrix:copy(lumat.where(lumat.eq(matrix, matrix), matrix, -0.0))
      end
      for _, name in ipairs { "a.csv", "a.tsv", "a.txt" } do
        lumat.save(folder:path(name), matrix)
        local loaded = lumat.load(folder:path(name), { dtype = dtype, device = "cpu" })
        assert.same({ 500, 8 }, { loaded:shape() })
        assert.is_true(ffi.string(raw, 4000 * size) == ffi.string(loaded:data(), 4000 * size))
      end
    end
  end)

  it("are saved with names that stay text, and that read back", function()
    local names = { "=SUM(A1)", "+x", "-y", "@z", "'=q", 'a "b", c' }
    lumat.save(folder:path("a.csv"), lumat.arange(1, 6), { names = names })
    local header = [["'=SUM(A1)","'+x","'-y","'@z","''=q","a ""b"", c"]]
    assert.equal(header .. "\n1,2,3,4,5,6\n", folder:read("a.csv"))
    for _, written in ipairs { names, { "2019", "2020" }, { "#", "a b" }, { "x", "" }, { "7" } } do
      for _, name in ipairs { "a.csv", "a.tsv", "a.txt" } do
        lumat.save(folder:path(name), lumat.ones(2, #written), { names = written })
        local matrix, loaded = lumat.load(folder:path(name))
        assert.same({ written, 2, #written }, { loaded, matrix:shape() })
      end
    end
  end)

  it("are not saved with too few names", function()
    suite.assert_fails(function()
      lumat.save(folder:path("a.csv"), lumat.ones(1, 2), { names = { "a" } })
    end, "1 names for a 1x2 matrix")
  end)

  it("read and write 1.5 under a French locale", function()
    local built = os.execute(("localedef -i fr_FR -f ISO-8859-1 %s"):format(folder:path("fr_FR")))
    finally(function()
      os.execute("rm -r " .. folder:path("fr_FR"))
    end)
    assert(built == 0 or built == true, "localedef needs the package locales")
    local script = [[
      local lumat = require "lumat"
      local ffi = require "ffi"
      ffi.cdef "double atof(const char*);"
      assert(os.setlocale("fr_FR") and ffi.C.atof("1,5") == 3 / 2)
      local matrix = lumat.load(%q)
      lumat.save(%q, matrix)
      print(matrix:get(1, 1) == 3 / 2)
    ]]
    script = script:format(folder:write("a.csv", "1.5,2\n"), folder:path("b.csv"))
    assert.equal("true", suite.output_of(script, { LOCPATH = folder.root }))
    assert.equal("1.5,2\n", folder:read("b.csv"))
  end)
end)
