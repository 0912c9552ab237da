-- Runs the fenced blocks of the README and docs/, each in a process and a folder of its own.
local Folder = require "spec.support.folder"
local Program = require "spec.cli.program"
local job = require "spec.support.hosts.job"
local lfs = require "lfs"
local lumat = require "lumat"
local manual = require "spec.support.manual"
local pretrained = require "spec.support.pretrained"
local suite = require "spec.support.suite"

-- A block that contains one of these texts is not run. Nor is one without a language: it is output.
local REASONS_NOT_TO_RUN = {
  ["sudo apt-get"] = "it installs packages",
  ["scripts/demo"] = "it compiles for minutes; .ci/run runs it",
  ["scripts/quick"] = "it runs other specs",
  ["cmake --build"] = "it compiles for minutes",
  ["lumat fetch"] = "it downloads a model",
  ["scripts/gpu-check"] = "it needs a GPU",
  ["bench/"] = "a benchmark takes minutes, and needs a quiet machine",
  ["safetensors.torch"] = "it needs the reader's model; spec/nn/pytorch_spec.lua does the same",
}

local SEEDED_LUAJIT = [[env LUMAT_DEVICE=%s luajit -e 'require("lumat").seed(0)']]

local blocks = {}
for _, page in ipairs(manual) do
  for position, language, code in page.text:gmatch("()```(%w*)\n(.-)```") do
    local above = page.text:sub(1, position)
    local line = select(2, above:gsub("\n", "")) + 1
    local block = { place = page.path .. ":" .. line, language = language, code = code }
    block.opens = not above:find("\n## ") and page.path
    for marker, reason in pairs(REASONS_NOT_TO_RUN) do
      block.reason = block.reason or code:find(marker, 1, true) and reason
    end
    blocks[#blocks + 1] = language ~= "" and block or nil
  end
end

-- The reader's own files, which some blocks load.
local function provide_files(folder)
  local utterances = { one = lumat.rand(9, 3), two = lumat.rand(7, 3) }
  for _, name in ipairs { "feats", "train", "test" } do
    lumat.save(folder:path(name .. ".ark"), utterances, { scp = folder:path(name .. ".scp") })
  end
  lumat.save(folder:path("model.safetensors"), utterances)
  folder:write("utt2spk", "one ann\ntwo ann\n")
  folder:write("prices.csv", "day,open,close\nMonday,1.5,2\n")
  assert(lfs.link(lfs.currentdir() .. "/examples", folder:path("examples"), true))
  for _, name in ipairs(pretrained.NAMES) do
    assert(not pretrained.path(name) or lfs.link(pretrained.path(name), folder:path(name), true))
  end
end

local function models_named_in(code)
  local names = {}
  for _, name in ipairs(pretrained.NAMES) do
    names[#names + 1] = code:find(name, 1, true) and name or nil
  end
  return names
end

-- What a shell command prints, which must succeed.
local function output_of(command)
  local pipe = assert(io.popen(('(%s) 2>&1 </dev/null; echo "exit $?"'):format(command)))
  local output, status = pipe:read("*a"):match("^(.-)exit (%d+)\n$")
  pipe:close()
  assert(status == "0", ("%s exited with %s:\n%s"):format(command, status, output))
  return output
end

-- The build under test takes the place of the demo's.
local function run_in(folder, interpreter, code)
  provide_files(folder)
  code = code:gsub("scripts/with%-lumat ", ""):gsub("build/demo/%S+/embed ", '"$LUMAT_EMBED" ')
  local script = folder:write("block", code)
  local command = "cd %s && PATH=%s:$PATH timeout 120 %s %s"
  return output_of(command:format(folder.root, Program.BIN, interpreter, script))
end

-- Every --flag is known in the folder of its command, and so is every variable.
local function check_options(code)
  for line in code:gsub("\\\n", ""):gsub(" #[^\n]*", ""):gmatch("[^\n]+") do
    local home
    for word in line:gmatch("[%w_./-]+") do
      local top = word:match("^(%a+)/")
      if top == "bench" or top == "examples" or top == "scripts" then
        home = top
      elseif word:find("^%-%-") and home then
        output_of(("grep -rqw -e %s %s"):format(word, home))
      elseif word:find("^%-?D?LUMAT_") then
        local variable = word:match("LUMAT_.*")
        output_of(("grep -rqw %s CMakeLists.txt kernels lua matrix scripts spec"):format(variable))
      end
    end
  end
end

suite.on_each_device("the documents' Lua", function(device)
  local folder = Folder.new()
  for _, block in ipairs(blocks) do
    local lacks_gpu = device == "cpu" and block.code:find('device = "cuda')
    local needed = models_named_in(block.code)
    local is_too_slow = device ~= "cpu" and #needed > 0 -- for the stand-in
    if block.language == "lua" and not (block.reason or lacks_gpu or is_too_slow) then
      local within = block.code:find('require "lumat.dist"') and job.describe or describe
      within(block.place, function()
        pretrained.it_with(unpack(needed))("runs", function()
          run_in(folder, SEEDED_LUAJIT:format(device), block.code)
        end)
      end)
    end
  end
end)

suite.on_cpu("the documents' other blocks:", function()
  local folder = Folder.new()
  for _, block in ipairs(blocks) do
    if block.language == "sh" and block.reason then
      it(("%s parses, and names what exists (%s)"):format(block.place, block.reason), function()
        run_in(folder, "bash -n", block.code)
        check_options(block.code)
      end)
    elseif block.language == "console" and not block.reason then
      it(block.place .. " prints what it shows", function()
        for command, shown in block.code:gmatch("%$ ([^\n]*)\n([^$]*)") do
          assert.equal(shown, run_in(folder, "bash -e", command))
        end
      end)
    elseif block.language ~= "lua" and not block.reason then
      it(block.place .. " runs", function()
        assert.equal("sh", block.language, "give a reason not to run this block")
        run_in(folder, "bash -e", block.code)
      end)
    end
  end

  it("every page begins with an example that runs", function()
    local begins_so = {}
    for _, block in ipairs(blocks) do
      if block.opens and block.language == "lua" and not block.reason then
        begins_so[block.opens] = true
      end
    end
    for _, page in ipairs(manual) do
      assert(begins_so[page.path], page.path)
    end
  end)

  it("no command needs more than scripts/demo to find lumat", function()
    for _, block in ipairs(blocks) do
      for line in (block.language == "lua" and "" or block.code):gmatch("[^\n]*luajit [^\n]*") do
        local finds_lumat = line:find("scripts/with%-lumat luajit") or block.code:find("luarocks")
        assert(finds_lumat, block.place .. ": " .. line)
      end
    end
  end)

  it("scripts/with-lumat puts the demo's build first, and stays in its folder", function()
    local commands = {
      "mkdir -p scripts build/demo/prefix/share/lua/5.1 elsewhere",
      ("cp %s/scripts/{common.sh,with-lumat} scripts"):format(lfs.currentdir()),
      "echo 'return 7' >build/demo/prefix/share/lua/5.1/lumat.lua",
      [[(cd elsewhere && ../scripts/with-lumat luajit -e 'print(require "lumat")' &&]],
      "../scripts/with-lumat pwd)",
      "rm -r scripts build elsewhere",
    }
    local script = folder:write("block", table.concat(commands, "\n"))
    local output = output_of(("cd %s && bash -e %s"):format(folder.root, script))
    assert.equal(("7\n%s/elsewhere\n"):format(folder.root), output)
  end)

  it("every reason not to run a block applies to one", function()
    for marker in pairs(REASONS_NOT_TO_RUN) do
      local applies = false
      for _, block in ipairs(blocks) do
        applies = applies or block.code:find(marker, 1, true)
      end
      assert(applies, "no block contains " .. marker)
    end
  end)
end)
