local Folder = require "spec.support.folder"
local pretrained = require "spec.support.pretrained"
local suite = require "spec.support.suite"

local PETS = "Cats purr when they are content.\n\nDogs bark at strangers\nand wag their tails.\n"

suite.on_cpu("examples/search.lua", function()
  local folder = Folder.new()
  local it = pretrained.it_with("all-MiniLM-L6-v2", "ms-marco-MiniLM-L6-v2")

  local function search(arguments, expected_status)
    local command = ("examples/search.lua %s --top 1 --device cpu "):format(folder.root)
    local output, status = suite.luajit(command .. arguments)
    assert(status == (expected_status or 0), output)
    return output
  end

  before_each(function()
    folder:write("pets.txt", PETS)
    folder:write("bank's rates.md", "Interest on loans rose again this year.")
  end)

  it("answers each typed query by meaning, and reranks", function()
    folder:write("photo.jpg", "\xFF\xD8\xFF")
    local queries = folder:write(".queries", "a noisy puppy\r\n\n  cost of borrowing money")
    for _, options in ipairs { "", "--rerank ms-marco-MiniLM-L6-v2" } do
      local output = search(options .. " <" .. queries)
      suite.assert_contains(output, "photo.jpg: not text in UTF-8", "3 passages")
      local found = "pets.txt:3 %b()\n  Dogs bark at strangers and wag their tails.\n[^\n]*md:1 "
      assert(output:find(found), output)
    end
  end)

  it("embeds only what its index lacks, and overwrites no other file", function()
    local query = "happy kitten --index " .. folder:path(".index")
    local first = search(query)
    folder:write("pets.txt", "\u{FEFF}" .. PETS:gsub("\n", "\r\n") .. " \r\nFish swim.")
    local second = search(query)
    suite.assert_contains(second, "4 passages, 1 of them new", first:match("pets.txt:1 .*"))
    search("kitten --index " .. folder:path("pets.txt"), 1)
    suite.assert_contains(folder:read("pets.txt"), "Fish swim.")
  end)

  it("cuts a long paragraph after a sentence, a word or a character", function()
    local path = package.path
    package.path = "examples/?.lua;" .. path
    local passages_in = require "search.passages"
    package.path = path
    local texts = { ("It is. "):rep(100), ("words "):rep(120), "a" .. ("語"):rep(250) }
    folder:write("pets.txt", table.concat(texts, "\n\n"))
    local lengths = {}
    for k, passage in ipairs(passages_in(folder.root)) do
      lengths[k] = #passage.text
    end
    assert.are.same({ 39, 594, 104, 599, 119, 598, 153 }, lengths)
  end)
end)
