local Program = require "spec.cli.program"
local lfs = require "lfs"
local lumat = require "lumat"
local suite = require "spec.support.suite"

suite.on_cpu("the command lumat", function()
  local program = Program.new()

  it("has the project's version, and says what lumat.info says", function()
    local version = suite.read_file("CMakeLists.txt"):match("project%(lumat VERSION (%S+)")
    assert.equal(("lumat %s\n"):format(version), program:output("lumat --version"))
    assert.equal(version, lumat._VERSION)
    local info = program:output([[lumat run -e 'print(require("lumat").info())']])
    assert.equal(info, program:output("lumat info"))
  end)

  it("has help for every command", function()
    local help = program:output("lumat --help")
    assert.equal(help, program:output("lumat"))
    for file in lfs.dir("lua/lumat/cli/commands") do
      local name = file:match("^(%l+)%.lua$")
      if name then
        suite.assert_contains(help, "\n   " .. name .. " ")
        suite.assert_contains(
          program:output(("lumat %s --help"):format(name)),
          "Usage: lumat " .. name
        )
      end
    end
  end)

  it("ends with 2 for a wrong use, and with 1 for a failure", function()
    program:assert_fails("lumat embedd", "unknown command 'embedd'", "", 2)
    program:assert_fails("lumat embed", "see lumat embed --help", "", 2)
    program:assert_fails("lumat chat x --seed 1.5", "--seed must be a whole number", "", 2)
    program:assert_fails("lumat embed owner/absent", "run: lumat fetch owner/absent\n")
    program:assert_fails("lumat embed $'\\e[2J.gguf'", "\u{FFFD}[2J.gguf: No such file")
    program:assert_fails("lumat info >/dev/full", "cannot write the output: No space left")
  end)

  it("runs a script with its arguments, its input and its exit status", function()
    program:write(
      "my script.lua",
      [[print(require("lumat").matrix({ 1, 2 }):sum(), io.read(), ...) os.exit(7)]]
    )
    assert.equal("3\ttyped\t--help\ta b\n", (program:run(7, "lumat run my* --help 'a b'", "typed")))
  end)

  it("loads no code from the current folder", function()
    program:write("argparse.lua", "os.exit(9)")
    program:output("lumat --version")
  end)

  it("works through a link, and in a clone once that has the demo's build", function()
    program:output(("ln -s %s/lumat linked && ./linked --version"):format(Program.BIN))
    program:output(("mkdir -p bin lua/lumat/cli build/demo && cp %s/lumat bin"):format(Program.BIN))
    program:assert_fails("bin/lumat --version", "run scripts/demo")
    program:output(("ln -s %s/.. build/demo/prefix && bin/lumat --version"):format(Program.BIN))
  end)

  it("is installed with the manual, the examples and the editor's types", function()
    local files = "doc/lumat/{README.md,docs/start.md,examples/gpt.lua} lua/5.1/lumat/types/nn.lua"
    program:output(("cd %s/../share && ls %s"):format(Program.BIN, files))
  end)
end)
