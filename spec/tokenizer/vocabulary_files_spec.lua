local files = require "spec.tokenizer.files"
local models = require "lumat.models"
local suite = require "spec.support.suite"
local tiny = require "spec.support.tiny_models"
local tokenizer = require "lumat.tokenizer"

local VOCAB_TXT = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n\n#\na\n##é\n"
local MERGES_TXT = "#version: 0.2\n# #\n## a\n"

local function bert(vocabulary)
  local config = { tokenizer_class = "BertTokenizer", do_lower_case = false }
  return { ["tokenizer_config.json"] = config, ["vocab.txt"] = vocabulary }
end

local function gpt2(merges)
  return {
    ["config.json"] = { model_type = "gpt2" },
    ["vocab.json"] = { ["#"] = 0, a = 1, ["##"] = 2, ["##a"] = 3 },
    ["merges.txt"] = merges,
  }
end

suite.on_cpu("a folder without a tokenizer.json", function()
  local new_folder = tiny.scratch()

  local function with_files(folder, contents)
    for name, content in pairs(contents) do
      tiny.write_file(folder, name, content)
    end
    return folder
  end

  local function load(contents)
    return tokenizer.load(with_files(new_folder(), contents))
  end

  it("has its vocabulary read however the lines were saved", function()
    for _, form in ipairs {
      { "\n", "\n" },
      { "\n", "\r\n" },
      { "\n", "\r" },
      { "\n", " \t\n" },
      { "^", "\xEF\xBB\xBF" },
      { "\n$", "" },
      { "\n$", "\n\n\n" },
    } do
      local words = load(bert((VOCAB_TXT:gsub(unpack(form)))))
      assert.same({ 3, 8, 9, 7, 4 }, words:encode("aé#"))
      assert.same({ 9, 1 }, { words:size(), words:id("[PAD]") })
      local bytes = load(gpt2((MERGES_TXT:gsub(unpack(form)))))
      assert.equal("## # a", files.tokens_of(bytes, bytes:encode("###a")))
    end
  end)

  it("is refused with the cause", function()
    for cause, contents in pairs {
      ["vocab.txt: line 9 is not UTF-8"] = bert((VOCAB_TXT:gsub("é", "\xE9"))),
      ["vocab.txt: line 1 is not UTF-8"] = bert("[\0U\0N\0K\0]\0"),
      ['vocab.txt: the vocabulary lacks "[UNK]"'] = bert("a\n"),
      ["merges.txt: line 2 must have two tokens"] = gpt2("# #\n# # a\n"),
      ["merges.txt: the file is empty"] = gpt2("\n"),
      ["merges.txt: No such file"] = gpt2(nil),
      ["no tokenizer_class says how"] = { ["vocab.txt"] = VOCAB_TXT },
      ["lumat needs it for a T5Tokenizer"] = {
        ["tokenizer_config.json"] = { tokenizer_class = "T5Tokenizer" },
      },
    } do
      suite.assert_fails(function()
        load(contents)
      end, "tokenizer.load: ", cause)
    end
  end)

  local function model_with(contents)
    local folder = with_files(tiny.write(new_folder(), "bert"), contents)
    assert(os.remove(folder .. "/tokenizer.json"))
    return models.load(folder, { device = "cpu" })
  end

  it("gives a model its tokenizer, which is saved with it", function()
    local folder = new_folder()
    model_with(bert(VOCAB_TXT)):save_pretrained(folder)
    assert.same({ 3, 8, 9, 4 }, models.load(folder, { device = "cpu" }).tokenizer:encode("aé"))
  end)

  it("gives a model that takes only ids if its vocabulary is of another kind", function()
    local contents = bert(VOCAB_TXT)
    contents["tokenizer_config.json"].tokenizer_class = "BertJapaneseTokenizer"
    local model = model_with(contents)
    assert.equal(2, model({ 1, 2 }):nrow())
    suite.assert_fails(function()
      model:embed("a")
    end, "takes only ids", '"BertJapaneseTokenizer" is not implemented')
  end)
end)
