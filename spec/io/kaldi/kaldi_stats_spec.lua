local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local lumat = require "lumat"
local suite = require "spec.support.suite"

-- The first column has the mean 3 and the variance 7. The second is constant.
local ROWS = { { 1, 0.5 }, { 2, 0.5 }, { 6, 0.5 } }
local KALDI = { { 9, 1.5, 3 }, { 41, 0.75, 0 } }
local BINARY = bytes.kaldi("DM", { 2, 3 }, { 9, 1.5, 3, 41, 0.75, 0 })

suite.on_each_placement("Kaldi's statistics", function(opts)
  local folder = Folder.new()

  local function from_kaldi(rows)
    return lumat.stats_from_kaldi(lumat.matrix(rows, opts))
  end

  it("are the sums, the count and the sums of squares", function()
    local matrix = lumat.matrix(ROWS, opts):colstats():to_kaldi()
    assert.same({ "double", opts.device }, { matrix:dtype(), matrix:device() })
    suite.assert_matrix(KALDI, matrix, 1e-14)
    suite.assert_matrix({ { 0, 0 }, { 0, 0 } }, lumat.stats(1):to_kaldi())
    assert.equal(0, from_kaldi({ { 0, 0 }, { 0, 0 } }):count())
  end)

  it("normalize, and only centre a constant column", function()
    local result = lumat.matrix({ { 10, 2.5 } }, opts):normalize { stats = from_kaldi(KALDI) }
    suite.assert_matrix({ { 7 ^ 0.5, 2 } }, result, 1e-6)
  end)

  it("keep their mean and variance when frames were weighted", function()
    local stats = from_kaldi { { 7.5, 2.5 }, { 32.5, 0 } }
    assert.equal(3, stats:count())
    suite.assert_matrix({ { 3, 4 } }, lumat.concat_cols { stats:mean(), stats:var(0) }, 1e-14)
  end)

  it("have no extremes, even once extended, merged or saved", function()
    local x = lumat.matrix(ROWS, opts)
    local updated, merged = from_kaldi(KALDI):update(x), x:colstats():merge(from_kaldi(KALDI))
    merged:save(folder:path("stats"))
    for _, stats in ipairs { updated, merged, lumat.load_stats(folder:path("stats")) } do
      suite.assert_matrix({ { 18, 3, 6 }, { 82, 1.5, 0 } }, stats:to_kaldi(), 1e-14)
      suite.assert_fails(function()
        x:normalize { stats = stats, mode = "minmax" }
      end, "Kaldi's statistics hold no extremes")
      suite.assert_fails(function()
        stats:max()
      end, "no extremes")
    end
  end)

  it("are not confused with those of infinite data", function()
    lumat.matrix({ { -math.huge }, { math.huge } }, opts):colstats():save(folder:path("stats"))
    assert.equal(math.huge, lumat.load_stats(folder:path("stats")):max():item())
  end)

  it("are refused when they cannot be sums", function()
    for cause, rows in pairs {
      ["2x(D + 1) matrix, got 3x2"] = ROWS,
      ["-1 is no count"] = { { 1, -1 }, { 1, 0 } },
      ["squares of column 1 is negative"] = { { 1, 1 }, { -1, 0 } },
    } do
      suite.assert_fails(function()
        from_kaldi(rows)
      end, cause)
    end
  end)
end)

suite.on_cpu("Kaldi's statistics in files", function()
  local folder = Folder.new()

  it("load from one object under any name, and from tables", function()
    for _, content in ipairs { BINARY, " [\n  9 1.5 3 \n  41 0.75 0 ]\n" } do
      suite.assert_matrix(KALDI, lumat.load_stats(folder:write("cmvn.ark", content)):to_kaldi())
    end
    local archive = folder:write("speakers.cmvn", "ann " .. BINARY)
    for _, name in ipairs { archive, "scp:" .. folder:write("index", "ann " .. archive .. ":4") } do
      suite.assert_matrix(KALDI, lumat.load_stats(name).ann:to_kaldi())
    end
  end)

  it("are saved only under a prefix", function()
    local stats = lumat.stats_from_kaldi(lumat.matrix(KALDI))
    lumat.save_stats("ark:" .. folder:path("a"), { ann = stats })
    assert.equal("ann " .. BINARY, folder:read("a"))
    lumat.save_stats(folder:path("a.ark"), { ann = stats })
    suite.assert_contains(folder:read("a.ark"), "lumat.stats")
    assert.equal(3, lumat.load_stats(folder:path("a.ark")).ann:count())
    suite.assert_fails(function()
      stats:save("ark:" .. folder:path("b"))
    end, "stats:to_kaldi()")
  end)
end)
