local Folder = require "spec.support.folder"
local lumat = require "lumat"
local python = require "spec.support.python"
local suite = require "spec.support.suite"

-- Ann's frames are 1, 3, 5 and 7, whose mean is 4 and whose variance is 5.
local FEATURES = "a1 [\n1\n3 ]\nb1 [\n10\n10\n40 ]\nnone [ ]\na2 [\n5\n7 ]\n"
local UTT2SPK = "a1 ann\na2 ann\nb1 bo\n"

suite.on_each_device("examples/cmvn.lua", function(device)
  local folder = Folder.new()

  before_each(function()
    folder:write("in.ark", FEATURES)
    folder:write("utt2spk", UTT2SPK)
  end)

  -- In the arguments, @ stands for the folder.
  local function command(arguments)
    return ("examples/cmvn.lua --device %s %s"):format(
      device,
      (arguments:gsub("@", folder:path("")))
    )
  end

  local function normalized(options, input)
    local output, status = suite.luajit(command((input or "@in.ark") .. " @out.ark " .. options))
    assert.same({ "", 0 }, { output, status })
    return lumat.load(folder:path("out.ark"))
  end

  local function assert_refused(options, ...)
    local output, status = suite.luajit(command("@in.ark @out.ark " .. options))
    assert.equal(1, status)
    suite.assert_contains(output, ...)
    assert.not_matches("traceback", output)
    assert.is_nil(io.open(folder:path("out.ark")))
  end

  it("normalizes each utterance in each mode, and keeps their order", function()
    local entries, names = normalized("")
    assert.same({ "a1", "b1", "none", "a2" }, names)
    suite.assert_matrix({ { -1 }, { 1 } }, entries.a2, 1e-5)
    suite.assert_matrix({ { -10 }, { -10 }, { 20 } }, normalized("--mode mean").b1, 1e-5)
    suite.assert_matrix({ { -0.5 }, { -0.5 }, { 1 } }, normalized("--mode minmax").b1, 1e-5)
    suite.assert_matrix({ { -(0.5 ^ 0.5) }, { 0.5 ^ 0.5 } }, normalized("--ddof 1").a1, 1e-5)
  end)

  it("normalizes per speaker, and reuses their statistics", function()
    folder:write("utt2spk", "\xEF\xBB\xBFa1\tann \r\n\r\na2 ann\r\nb1 bo")
    local entries = normalized("--utt2spk @utt2spk --save-stats @stats")
    suite.assert_matrix({ { 1 / 5 ^ 0.5 }, { 3 / 5 ^ 0.5 } }, entries.a2, 1e-5)
    folder:write("in.ark", "b1 [\n21 ]\n")
    entries = normalized("--utt2spk @utt2spk --load-stats @stats --mode mean")
    suite.assert_matrix({ { 1 } }, entries.b1, 1e-5)
  end)

  it("normalizes globally, and reuses the statistics", function()
    local entries = normalized("--per global --mode mean --save-stats @stats")
    suite.assert_matrix({ { 1 - 76 / 7 }, { 3 - 76 / 7 } }, entries.a1, 1e-5)
    folder:write("in.ark", "new [\n40 ]\n")
    suite.assert_matrix({ { 1 } }, normalized("--load-stats @stats --mode minmax").new, 1e-5)
  end)

  it("splices frames, writes text and an index, and reads an index", function()
    normalized("--mode mean --splice 1 --text --scp @index")
    suite.assert_contains(folder:read("out.ark"), "a1  [\n  -1 -1 1\n  -1 1 1 ]\n")
    suite.assert_matrix({ { 0, -1, 0 }, { 0, 1, 0 } }, normalized("", "scp:@index").a1, 1e-5)
  end)

  it("names what is wrong, and writes nothing", function()
    assert_refused("--per speaker", "--utt2spk")
    assert_refused("--per utterance --save-stats @stats", "not per utterance")
    folder:write("utt2spk", "a1 ann\n")
    assert_refused("--utt2spk @utt2spk", "utterance b1: ", "utt2spk does not list it")
    folder:write("utt2spk", "bo b1\nann a1 a2\n")
    assert_refused("--utt2spk @utt2spk", "utt2spk: line 2 must be an utterance and its speaker")
    lumat.ones(2, 3):colstats():save(folder:path("stats"))
    assert_refused("--load-stats @stats", "utterance a1: ", "statistics are of 3 columns")
    folder:write("in.ark", FEATURES .. "cut [\n1\n")
    assert_refused("", 'entry "cut": the file ends before the closing ]')
  end)

  it("takes Kaldi's prefixes in every argument, and exchanges statistics with Kaldi", function()
    local options = "--utt2spk ark,t:@utt2spk --save-stats ark,t,scp:@cmvn,@cmvn.index"
    assert.same(
      { "", 0 },
      { suite.luajit(command("ark,s,cs:@in.ark ark,scp:@a,@a.index " .. options)) }
    )
    assert.equal("ann  [\n  16 4\n  84 0 ]\nbo  [\n  60 3\n  1800 0 ]\n", folder:read("cmvn"))
    suite.assert_matrix(
      { { 1 / 5 ^ 0.5 }, { 3 / 5 ^ 0.5 } },
      lumat.load("scp:" .. folder:path("a.index")).a2,
      1e-5
    )
    options = "--utt2spk - --load-stats scp:@cmvn.index --mode mean --scp scp:@b.index <@utt2spk"
    suite.assert_matrix({ { 1 }, { 3 } }, normalized(options).a2, 1e-5)
    assert.matches("^a1 ", folder:read("b.index"))
  end)

  it(
    "takes Kaldi's tables of statistics to be per utterance, and one matrix to be global",
    function()
      folder:write("in.ark", "a1 [\n1\n3 ]\n")
      folder:write("cmvn", "a1 [\n10 2\n58 0 ]\n")
      suite.assert_matrix({ { -2 }, { -1 } }, normalized("--load-stats ark:@cmvn").a1, 1e-5)
      folder:write("cmvn", " [\n10 2\n58 0 ]\n")
      suite.assert_matrix({ { -2 }, { -1 } }, normalized("--load-stats @cmvn").a1, 1e-5)
      os.remove(folder:path("out.ark"))
      assert_refused("--load-stats @cmvn --mode minmax", "hold no extremes")
    end
  )

  it("reads standard input twice through a temporary file, which it removes", function()
    local line = command("- ark,t:- --per global --mode mean <@in.ark")
    folder:write("in.ark", "a [ 1 ]\nnone [ ]\nb [ 5 ]\n")
    local output = suite.luajit(line, { TMPDIR = folder.root })
    assert.equal("a  [\n  -2 ]\nnone  [ ]\nb  [\n  2 ]", output)
    folder:write("in.ark", "a [ 1")
    suite.assert_contains(suite.luajit(line, { TMPDIR = folder.root }), 'standard input: entry "a"')
    assert.same({ "in.ark", "utt2spk" }, folder:names())
  end)

  it("refuses what it would not honour, and runs no command", function()
    for arguments, cause in pairs {
      ["@in.ark 'ark:| gzip -c > @o.gz'"] = "... ark:- | gzip -c > ",
      ["@in.ark @out.ark.gz"] = "saves no gzipped files",
      ["scp,p:@in.ark @out.ark"] = "the option p",
      ["@in.ark @out.ark --utt2spk 'ark:touch @ran |'"] = "this is a pipe",
      ["- @out.ark --utt2spk ark:-"] = "only one file can be standard input",
    } do
      local output, status = suite.luajit(command(arguments))
      assert.equal(1, status)
      suite.assert_contains(output, cause)
    end
    assert.same({ "in.ark", "utt2spk" }, folder:names())
  end)

  it("has --help", function()
    local output, status = suite.luajit(command("--help"))
    assert.equal(0, status)
    suite.assert_contains(output, "--utt2spk", "--splice", "--load-stats")
  end)

  it("shows progress on a terminal", function()
    local line = command("@in.ark @out.ark --per global")
    local terminal = assert(io.popen(("script -qec 'luajit %s' /dev/null </dev/null"):format(line)))
    local output = terminal:read("*a")
    terminal:close()
    suite.assert_contains(output, "statistics: 4 utterances, 7 frames", "normalizing: 4 utterances")
  end)
end)

suite.on_cpu("examples/cmvn.lua", function()
  local folder = Folder.new()

  python.it("gives between gunzip and gzip what kaldiio reads as the right values", function()
    -- lumat needs what is preloaded for sanitizers, though Python does not get it.
    python.run("spec/examples/cmvn.py", folder.root, ("'%s'"):format(os.getenv("LD_PRELOAD") or ""))
  end)
end)
