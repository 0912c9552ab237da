local Folder = require "spec.support.folder"
local lfs = require "lfs"
local pretrained = require "spec.support.pretrained"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"

local PETS = "Cats purr when they are content.\n\nDogs bark at strangers\nand wag their tails.\n"

suite.on_cpu("examples/search.lua", function()
  local folder, new_folder = Folder.new(), tiny.scratch()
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

  it("keeps its index private, and free of deleted text", function()
    local query = "kitten --index " .. folder:path(".index")
    search(query)
    assert.equal("rw-------", lfs.attributes(folder:path(".index"), "permissions"))
    os.remove(folder:path("pets.txt"))
    search(query)
    assert.is_nil((folder:read(".index"):find("purr")))
    os.remove(folder:path("bank's rates.md"))
    suite.assert_contains(search(query, 1), "there is no text")
    assert.is_nil((folder:read(".index"):find("loans")))
  end)

  it("embeds all again when the model's files have changed, and in parts that fit", function()
    local files = { ["sentence_bert_config.json"] = { max_seq_length = 30 } }
    local model = tiny.write(new_folder(), "bert", { files = files })
    local query = ("cat --model %s --index %s"):format(model, folder:path(".index"))
    suite.assert_contains(search(query), "6 passages, 6 of them new")
    suite.assert_contains(search(query), "0 of them new")
    tiny.write(model, "bert", { files = files, edit = tiny.stored_as("half") })
    suite.assert_contains(search(query), "6 of them new")
  end)

  it("skips a huge file unread, and sends no escape codes to the terminal", function()
    for name, start in pairs { ["film.bin"] = "\0", ["log\27[2J.txt"] = ("a"):rep(2 ^ 16) } do
      local file = assert(io.open(folder:path(name), "wb"))
      assert(file:write(start) and file:seek("set", 2 ^ 28) and file:write("x") and file:close())
    end
    folder:write("pets.txt", "Cats \27]0;title\7 purr \u{9B}2J")
    local output = search("cats")
    suite.assert_contains(output, "film.bin: not text", ".txt: larger than 100 MB", "]0;title")
    assert.is_nil((output:find("[\7\27\x9B]")))
  end)

  it("cuts a long paragraph after a sentence, a word or a character", function()
    local path = package.path
    package.path = "examples/?.lua;" .. path
    local passages_in = require "search.passages"
    package.path = path
    local texts = { ("It is. "):rep(100), ("words "):rep(120), "a" .. ("語"):rep(250) }
    folder:write("pets.txt", table.concat(texts, "\n\n"))
    local lengths = {}
    for k, passage in
      ipairs(passages_in(folder.root, function()
        return true
      end))
    do
      lengths[k] = #passage.text
    end
    assert.are.same({ 39, 594, 104, 599, 119, 598, 153 }, lengths)
  end)
end)
