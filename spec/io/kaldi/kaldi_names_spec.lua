-- Kaldi's ways to name a file: prefixes, standard streams, and files that are one object.
local Folder = require "spec.support.folder"
local bytes = require "spec.support.bytes"
local gzip = require("spec.io.packing").gzip
local lumat = require "lumat"
local suite = require "spec.support.suite"

local ROWS = { { 1, 2 }, { 3, 4 } }
local MATRIX = bytes.kaldi("FM", { 2, 2 }, { 1, 2, 3, 4 })

suite.on_cpu("a Kaldi prefix", function()
  local folder = Folder.new()

  it("tells the format and the style, whatever the extension", function()
    local path, index = folder:path("a.csv"), folder:path("index")
    lumat.save("ark,t:" .. path, { m = lumat.matrix(ROWS) })
    assert.equal("m  [\n  1 2\n  3 4 ]\n", folder:read("a.csv"))
    lumat.save(("b,ark,scp,f:%s,%s"):format(path, index), lumat.each("ark,s,cs:" .. path))
    assert.same(
      { "m " .. MATRIX, "m " .. path .. ":2\n" },
      { folder:read("a.csv"), folder:read("index") }
    )
    for _, name in ipairs { "scp:" .. index, "t,ark:" .. path, "ark,scp:" .. path .. ",x" } do
      suite.assert_matrix(ROWS, lumat.load(name).m)
    end
  end)

  it("is not seen in other names that have a colon", function()
    assert.equal(7, folder:load("ark:a.csv", "7\n"):item())
    suite.assert_fails(function()
      lumat.load("park:a.csv")
    end, "park:a.csv: No such file")
  end)

  -- @ stands for the folder.
  for _, case in ipairs {
    { "ark:| gzip -c > @a.gz", "let the shell run it: ... ark:- | gzip -c > " },
    { "| cat > @a.ark", "this is a pipe" },
    { "ark,scp:@a.ark,| cat", "must both be files" },
    { "ark,scp:-,@a.scp", "must both be files" },
    { "ark,scp:@a.ark", "ark,scp:ARCHIVE,INDEX" },
    { "scp,ark:@a.scp,@a.ark", "ark,scp:ARCHIVE,INDEX" },
    { "scp:@a.scp", "holds no data" },
    { "ark,p:@a.ark", "the option p would skip" },
    { "ark,x:@a.ark", 'no option "x"' },
    { "ark,t,b:@a.ark", "exclude each other" },
    { "ark:@a.ark.gz", "saves no gzipped files" },
    { "ark,b:@a.ark", "opts.text", { text = true } },
    { "ark,scp:@a.ark,@a.scp", "each name an index", { scp = "b.scp" } },
    { "ark:@a.ark", "opts.format differ", { format = "npz" } },
    { "-", "only Kaldi's formats", { format = "npz" } },
  } do
    it("is refused, and nothing is written: " .. case[1], function()
      suite.assert_fails(function()
        lumat.save(case[1]:gsub("@", folder:path("")), { m = lumat.ones(1, 1) }, case[3])
      end, case[2])
      assert.same({}, folder:names())
    end)
  end

  it("never runs a command to read from it", function()
    local command = "touch " .. folder:path("ran")
    for _, name in ipairs { "ark:" .. command .. "| ", "scp:" .. command .. "|", command .. "|" } do
      for _, load in ipairs { lumat.load, lumat.each, lumat.load_stats } do
        suite.assert_fails(function()
          load(name)
        end, "let the shell run it: " .. command .. " | ... ark:-")
      end
    end
    assert.same({}, folder:names())
  end)
end)

suite.on_cpu("standard input and output", function()
  local folder = Folder.new()

  -- What the script prints, when the content comes to it through a pipe.
  local function filtered(content, script)
    local command = "cat %s | LUMAT_DEVICE=cpu timeout 60 luajit %s 2>&1"
    local source = folder:write("filter.lua", "local lumat = require 'lumat'\n" .. script)
    local pipe = assert(io.popen(command:format(folder:write("input", content), source)))
    local output = pipe:read("*a")
    pipe:close()
    return output
  end

  it("carry entries that are smaller and larger than a pipe's buffer", function()
    local large = "l " .. bytes.kaldi("FM", { 300, 400 }, {}) .. ("\0\0\128\63"):rep(120000)
    local binary = large .. ("m " .. MATRIX):rep(5000) .. large
    local output =
      filtered(binary .. "t [\n1 2\n3 4 ]", "io.write('<') lumat.save('-', lumat.each('ark:-'))")
    assert(output == "<" .. binary .. "t " .. MATRIX, output:sub(-200))
  end)

  it("carry an index, or one object", function()
    local script = "lumat.save('-', lumat.load('scp:-').x, { format = 'kaldi' })"
    assert.equal(MATRIX, filtered("x " .. folder:write("m", MATRIX), script))
    assert.equal("10\n", filtered(MATRIX, "print(lumat.load('-', { format = 'kaldi' }):sum())"))
  end)

  it("pass an entry on before the next one has come", function()
    local script =
      folder:write("copy.lua", "local l = require 'lumat' l.save('ark,t:-', l.each('-'))")
    local command = "cd %s; mkfifo answer; { echo a 1; read -r line <answer; echo $line 2; }"
      .. " | LUMAT_DEVICE=cpu timeout 60 luajit %s | { head -n 1 >answer; cat; }"
    local pipe = assert(io.popen(command:format(folder.root, script)))
    assert.equal("a 1 2\n", pipe:read("*a"))
    pipe:close()
  end)

  for cause, content in pairs {
    ["gzipped; pass it through gunzip -c"] = gzip("m " .. MATRIX),
    ['entry "m": the file is too short for the 2000000000x2000'] = "m "
      .. bytes.kaldi("FM", { 2e9, 2e3 }, { 1 }),
    ['entry "bad": line 30002: "x" is not a number'] = ("a [ 1 ]\n"):rep(30000) .. "bad [\nx ]",
  } do
    it("are refused, and read only once: " .. cause, function()
      local script = "print(pcall(function() for _ in lumat.each('-') do end end)) lumat.load('-')"
      suite.assert_contains(
        filtered(content, script),
        cause,
        "standard input: it can be read only once"
      )
    end)
  end
end)

suite.on_cpu("a file that is one Kaldi object", function()
  local folder = Folder.new()

  it("loads by its extension or its first bytes", function()
    for _, name in ipairs { "global.cmvn", "lda.mat", "global_cmvn.stats", "final.mat.gz" } do
      for _, content in ipairs { MATRIX, gzip(MATRIX), "\xEF\xBB\xBF [\r\n 1 2 \r\n 3 4 ]\r\n" } do
        suite.assert_matrix(ROWS, folder:load(name, content))
      end
    end
    suite.assert_matrix({ { 7, 8 } }, folder:load("a.txt", "[ 7 8 ]", { format = "kaldi" }))
  end)

  it("is saved with the bytes that Kaldi would write", function()
    lumat.save(folder:path("a.cmvn"), lumat.matrix(ROWS))
    assert.equal(MATRIX, folder:read("a.cmvn"))
    local opts = { format = "kaldi", text = true, vectors = true }
    lumat.save(folder:path("counts"), lumat.matrix { 7, 8 }, opts)
    assert.equal(" [ 7 8 ]\n", folder:read("counts"))
  end)

  it("is not taken for an archive, nor an archive for it", function()
    folder:assert_refused("a.ark", " [\n 1 2\n 3 4\n]", 'load it with format = "kaldi"')
    folder:assert_refused("a.cmvn", "ann " .. MATRIX, "put ark: in front")
    folder:assert_refused("a.cmvn", MATRIX .. MATRIX, "more follows the object, at byte 31")
  end)
end)
