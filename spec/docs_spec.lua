-- Runs the fenced blocks of the README and docs/, each in a process and a folder of its own.
local Folder = require "spec.support.folder"
local job = require "spec.support.hosts.job"
local lfs = require "lfs"
local lumat = require "lumat"
local pretrained = require "spec.support.pretrained"
local suite = require "spec.support.suite"

-- A block that contains one of these texts is not run. Nor is one without a language: it is output.
local REASONS_NOT_TO_RUN = {
  ["sudo apt-get"] = "it installs packages",
  ["scripts/test"] = "it would run this spec",
  ["command -v busted"] = "it runs other specs",
  ["use_build release"] = "it needs the build folder of scripts/test",
  ["cmake --build"] = "it compiles for minutes",
  ["scripts/fetch-model"] = "it downloads a model",
  ["scripts/gpu-check"] = "it needs a GPU",
  ["bench/"] = "a benchmark takes minutes, and needs a quiet machine",
  ["safetensors.torch"] = "it needs the reader's model; spec/nn/pytorch_spec.lua does the same",
}

local SEEDED_LUAJIT = [[env LUMAT_DEVICE=%s luajit -e 'require("lumat").seed(0)']]

local function pages()
  local paths = { "README.md" }
  for name in lfs.dir("docs") do
    paths[#paths + 1] = name:find("%.md$") and "docs/" .. name or nil
  end
  table.sort(paths)
  return paths
end

local blocks = {}
for _, page in ipairs(pages()) do
  local text = suite.read_file(page)
  for position, language, code in text:gmatch("()```(%w*)\n(.-)```") do
    local line = select(2, text:sub(1, position):gsub("\n", "")) + 1
    local block = { place = page .. ":" .. line, language = language, code = code }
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
  for _, block in ipairs(blocks) do
    local name = block.code:match("^%-%- ([%w_]+%.lua)\n") -- a file that other blocks require
    if name then
      folder:write(name, block.code)
    end
  end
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

local function run_in(folder, interpreter, code)
  provide_files(folder)
  local script = folder:write("block", code)
  return output_of(("cd %s && timeout 120 %s %s"):format(folder.root, interpreter, script))
end

-- Every path into the project exists, and every later --flag and every variable is known there.
local function check_names(code)
  for line in code:gsub("\\\n", ""):gsub(" #[^\n]*", ""):gmatch("[^\n]+") do
    local home
    for word in line:gmatch("[%w_./-]+") do
      local top = word:match("^(%a+)/")
      if top and top ~= "build" and lfs.attributes(top) then
        assert(lfs.attributes(word), word .. " does not exist")
        home = top
      elseif word:find("^%-%-") and home == "spec" then
        suite.assert_contains(output_of('luajit "$(command -v busted)" --help || true'), word)
      elseif word:find("^%-%-") and (home == "bench" or home == "scripts") then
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
        check_names(block.code)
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
