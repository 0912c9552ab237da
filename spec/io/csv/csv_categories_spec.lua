local Folder = require "spec.support.folder"
local suite = require "spec.support.suite"

local NAN = 0 / 0

suite.on_cpu("text columns of a CSV file", function()
  local folder = Folder.new()

  local function assert_numbered(rows, categories, text, opts)
    local matrix, _, found = folder:load("a.csv", text, opts or { categories = true })
    suite.assert_matrix(rows, matrix)
    assert.same(categories, found)
  end

  it("are numbered in order of appearance, under their names", function()
    assert_numbered(
      { { 1, 1.5, 1, 1 }, { 2, NAN, NAN, 0 }, { 1, 3, 2, 1 } },
      { kind = { "red fox", "cat, wild" }, diet = { "None", "meat" } },
      'kind,size,diet,seen\nred fox,1.5,None,True\n"cat, wild",NA,NA,False\n red fox,3,meat,True\n'
    )
  end)

  it("go by their numbers in the file where they have no name of their own", function()
    local text = "5.1,3.5,rose\n4.9,3,lily\n4.7,3.2,rose\n"
    local opts = { categories = true, columns = { 3, 2 } }
    assert_numbered({ { 1, 3.5 }, { 2, 3 }, { 1, 3.2 } }, { [3] = { "rose", "lily" } }, text, opts)
    assert_numbered({ { 1, 1, 1, 7 } }, { { "x" }, { "y" }, { "z" } }, ",a,a,b\nx,y,z,7\n")
  end)

  it("are a third result only if asked for", function()
    assert.equal(2, select("#", folder:load("a.csv", "1\n", { categories = false })))
    assert_numbered({ { 1 } }, {}, "1\n")
  end)

  it("may be all that there is", function()
    local opts = { categories = true, header = true }
    assert_numbered({ { 1 }, { 2 } }, { city = { "Oslo", "La Paz" } }, "city\nOslo\nLa Paz\n", opts)
    assert_numbered(
      { { 1, 1 }, { 1, 2 } },
      { a = { "x" }, b = { "y", "z" } },
      "a,b\n\nx,y\n\nx,z\n",
      opts
    )
    local found = { who = { "ann" }, where = { "Elm Road 5" } }
    assert_numbered({ { 1, 1 } }, found, "who,where\nann,Elm Road 5\n", opts)
  end)

  it("may start with many numbers", function()
    local text = "n,ticket\n" .. ("0,17\n"):rep(300) .. ("0,PC 1\n0,A/5\n"):rep(20)
    local matrix, _, found = folder:load("a.csv", text, { categories = true })
    assert.same({ ticket = { "17", "PC 1", "A/5" } }, found)
    assert.same({ 1, 3 }, { matrix:get(1, 2), matrix:get(340, 2) })
  end)

  it("are not columns of numbers with a marker or a slip", function()
    local opts = { categories = true }
    folder:assert_refused("a.csv", "age\n30\n?\n?\n", 'opts.missing = {"?"}', opts)
    folder:assert_refused("a.csv", "age\n" .. ("30\n"):rep(50) .. "3o\n4o\n", '"3o"', opts)
    folder:assert_refused("a.csv", 'a,b\n1,"1,234.5"\n2,"6,789.5"\n', "thousands", opts)
    folder:assert_refused("a.csv", "a,b\n1,$5\n2,$7.5\n", '"$5" is not a number', opts)
    opts.missing = { "?" }
    assert_numbered({ { 30, 1 }, { NAN, NAN } }, { b = { "x" } }, "a,b\n30,x\n?,?\n", opts)
  end)

  it("are numbered as in another file, with new values after the known ones", function()
    local known = { kind = { "cat", "NA" }, doors = {}, label = { "yes" } }
    assert_numbered(
      { { 1, 3 }, { 2, 2 }, { 1, 1 } },
      { Kind = { "cat", "NA", "dog" }, doors = { "4", "2" } },
      "doors,Kind\n4,dog\n2,NA\n4,cat\n",
      { categories = known }
    )
    assert.same({ kind = { "cat", "NA" }, doors = {}, label = { "yes" } }, known)
    folder:assert_refused("a.csv", "n,other\n1,x\n", "opts.categories", { categories = known })
  end)

  it("refuse bad options", function()
    for message, opts in pairs {
      ["categories must be true, false or a table"] = { categories = "yes" },
      ["a list in categories must be"] = { categories = { "a" } },
      ["a key of categories must be a name or a number"] = { categories = { [true] = {} } },
      ["two entries for column 1"] = { categories = { {}, a = {} } },
      ["entry 1 of missing must be a string or a number"] = { missing = { {} } },
      ["an int cannot be NaN"] = { categories = true, dtype = "int" },
    } do
      suite.assert_fails(function()
        folder:load("a.csv", "a,b\nx,1\n,2\n", opts)
      end, message)
    end
  end)
end)
