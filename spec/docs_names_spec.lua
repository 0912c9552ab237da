-- What the manual's text names must exist: paths, links, benchmarks and error messages.
local lfs = require "lfs"
local manual = require "spec.support.manual"
local suite = require "spec.support.suite"

-- Errors that Lua raises, or that lumat puts together from parts.
local ASSEMBLED = {
  ["module 'lumat' not found"] = true,
  ["attempt to call method"] = true,
  ["column must be a number"] = true,
}

local function without_blocks(text)
  return (text:gsub("```.-```", ""):gsub("~~~.-~~~", ""))
end

-- As GitHub spells them.
local function anchors_of(path)
  local anchors = {}
  for heading in ("\n" .. without_blocks(suite.read_file(path))):gmatch("\n#+ ([^\n]+)") do
    anchors[heading:lower():gsub("[^%w \128-\255_-]", ""):gsub(" ", "-")] = true
  end
  return anchors
end

local function leads_somewhere(page_path, link)
  local file, anchor = link:match("^([^#]*)#?(.*)")
  local path = file == "" and page_path or page_path:gsub("[^/]*$", "") .. file
  return lfs.attributes(path) and (anchor == "" or anchors_of(path)[anchor])
end

-- LuaJIT gives the exit status, or with Lua 5.2's extensions a boolean.
local function succeeds(command)
  local status = os.execute(command .. " >/dev/null 2>&1")
  return status == 0 or status == true
end

local function missing_paths(text)
  local missing = {}
  for word in text:gmatch("[%w_./-]+") do
    local top = word:match("^(%.?%a+)/")
    if top and top ~= "build" and lfs.attributes(top) and not lfs.attributes(word) then
      missing[#missing + 1] = word
    end
  end
  for name in text:gmatch("bench/run (%l[%w_]*)") do
    missing[#missing + 1] = not succeeds(("ls bench/*/%s.*"):format(name)) and name or nil
  end
  return missing
end

suite.on_cpu("the manual", function()
  for _, page in ipairs { { path = "CHANGELOG.md" }, unpack(manual) } do
    local text = suite.read_file(page.path)

    it("has no broken link in " .. page.path, function()
      local broken = {}
      for link in without_blocks(text):gsub("`[^`]*`", ""):gmatch("%]%(([^)]+)%)") do
        broken[#broken + 1] = not leads_somewhere(page.path, link) and link or nil
      end
      assert.same({}, broken)
    end)

    it("names no missing path in " .. page.path, function()
      assert.same({}, missing_paths(text))
    end)
  end

  it("quotes errors that the source has", function()
    local rows = suite.read_file("docs/start.md"):match("\n| The error says [^\n]*\n[^\n]*(.-)\n\n")
    for cell in rows:gmatch("\n| (.-) |") do
      for quote in cell:gmatch("`(.-)`") do
        local search = ("grep -rqF '%s' kernels lua matrix"):format(quote)
        assert(ASSEMBLED[quote] or succeeds(search), ("no error says %q"):format(quote))
      end
    end
  end)
end)
