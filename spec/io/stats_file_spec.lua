local Folder = require "spec.support.folder"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local ROWS = { { 1, 10 }, { 2, 10 }, { 6, 10 } }

suite.on_each_placement("saved statistics", function(opts)
  local folder = Folder.new()

  it("normalize to the same bits, and can be extended", function()
    local x = lumat.randn(50, 4, opts) + 1e4
    local y, stats = x:normalize()
    stats:save(folder:path("stats"))
    assert.same(
      y:totable(),
      x:normalize({ stats = lumat.load_stats(folder:path("stats")) }):totable()
    )

    lumat.matrix(ROWS, opts):rows(1, 2):colstats():save(folder:path("stats"))
    local loaded = lumat.load_stats(folder:path("stats")):update(lumat.matrix(ROWS[3], opts))
    assert.equal(3, loaded:count())
    suite.assert_matrix({ { 3, 10 } }, loaded:mean(), 1e-12)
    suite.assert_matrix({ { 7, 0 } }, loaded:var(), 1e-12)
  end)

  it("may be a table of them, and may be empty", function()
    local by_name = { ["ann.count"] = lumat.matrix(ROWS, opts):colstats(), bo = lumat.stats(5) }
    lumat.save_stats(folder:path("stats"), by_name)
    local loaded = lumat.load_stats(folder:path("stats"))
    suite.assert_matrix({ { 6, 10 } }, loaded["ann.count"]:max())
    assert.same({ 0, 5 }, { loaded.bo:count(), loaded.bo:ncol() })
  end)
end)

suite.on_cpu("a statistics file", function()
  local folder = Folder.new()

  -- Writes the documented layout for the values 1, 2 and 6.
  local function load_changed(change)
    local entries = { count = lumat.full(1, 1, 3, { dtype = "int" }) }
    for name, value in pairs { pivot = 1, sum = 6, squares = 26, min = 1, max = 6 } do
      entries[name] = lumat.full(1, 1, value, { dtype = "double" })
    end
    local metadata = { format = "lumat.stats", version = "1" }
    change(entries, metadata)
    lumat.save(folder:path("a.safetensors"), entries, { metadata = metadata })
    return lumat.load_stats(folder:path("a.safetensors"))
  end

  it("has the documented layout", function()
    local stats = load_changed(function() end)
    assert.same({ 3, 3, 7 }, { stats:count(), stats:mean():item(), stats:var():item() })
  end)

  for cause, change in pairs {
    ["not a file of lumat's statistics"] = function(_, metadata)
      metadata.format = nil
    end,
    ['of version "2"'] = function(_, metadata)
      metadata.version = "2"
    end,
    ['"sum" is missing'] = function(entries)
      entries.sum = nil
    end,
    ['"mean" is surplus'] = function(entries)
      entries.mean = entries.sum
    end,
    ['"max" must be 1x1 double, but is 1x2 float'] = function(entries)
      entries.max = lumat.ones(1, 2)
    end,
    ["-1 is no count"] = function(entries)
      entries.count:fill(-1)
    end,
    ["above its maximum"] = function(entries)
      entries.min:fill(7)
    end,
  } do
    it("is refused: " .. cause, function()
      suite.assert_fails(function()
        load_changed(change)
      end, folder:path("a.safetensors"), cause)
    end)
  end
end)
