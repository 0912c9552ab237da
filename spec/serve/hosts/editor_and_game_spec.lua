-- Waiting in Neovim, and the examples for Neovim and LÖVE.
local Folder = require "spec.support.folder"
local gated = require "spec.serve.gated"
local lfs = require "lfs"
local pretrained = require "spec.support.pretrained"
local programs = require "spec.support.hosts.programs"
local tiny = require "spec.support.tiny_models"

programs.describe("Neovim", function()
  local folder, new_folder = Folder.new(), tiny.scratch()

  local function printed_by(source)
    local script =
      folder:write("script.lua", "print = function(text) io.write(text, ';') end " .. source)
    return programs.output_of(("nvim --headless --clean -n -S %s +quitall"):format(script))
  end

  it("goes on while coroutines wait for a worker, and blocks outside them", function()
    local root = gated.write(new_folder(), "llama")
    gated.allow(root, -1)
    local source = [[
      local gated, root = require "spec.serve.gated", %q
      gated.register()
      local llm, opts, texts = require("lumat.models").start(root), { max_tokens = 9 }, {}
      local shared, doomed = llm:submit("generate", "Once", opts), llm:submit("generate", "a")
      for _, work in ipairs {
        function() return (shared:result()) end,
        function() return (shared:result()) end,
        function()
          local text = ""
          for piece in llm:generate("Once", opts) do
            text = text .. piece .. vim.fn.getline(1) -- which a bare callback may not call
          end
          return text
        end,
      } do
        coroutine.wrap(function() table.insert(texts, work()) end)()
      end
      coroutine.wrap(function()
        print(require("lumat").cause(select(2, pcall(doomed.result, doomed))))
      end)()
      print(#texts)
      doomed:cancel()
      gated.allow(root)
      vim.wait(250000, function() return #texts == 3 end)
      local blocked = llm:submit("generate", "Once", opts):result()
      print(tostring(#blocked > 0 and vim.deep_equal(texts, { blocked, blocked, blocked })))
      gated.allow(root, 0)
      coroutine.wrap(llm.chat)(llm, { { role = "user", content = "This is under way at :quit." } })
    ]]
    assert.equal("0;cancelled;true;", printed_by(source:format(root)))
  end)

  pretrained.it_with("all-MiniLM-L6-v2")("searches a project by meaning", function()
    local project = new_folder()
    for name, content in pairs {
      ["pets.txt"] = "\u{FEFF}The stock market fell.\r\n\r\nA kitten purrs\r\non the sofa.\r\n",
      ["a b.txt"] = "Boil the pasta for ten minutes.\n\n\nCaf\xE9 au lait.",
      ["binary"] = "a small cat\0",
      ["empty"] = "",
    } do
      tiny.write_file(project, name, content)
    end
    os.execute(("cd %s && git init -q && git add ."):format(project))
    local source = [[
      vim.cmd "luafile examples/neovim/search.lua"
      vim.cmd "cd %s"
      local function search(words)
        vim.cmd("Search " .. words)
        vim.wait(250000, function() return vim.fn.getqflist({ title = 1 }).title == words end)
        local places = vim.fn.getqflist()
        print(("%%s:%%d of %%d"):format(vim.fn.bufname(places[1].bufnr), places[1].lnum, #places))
      end
      search("a small cat")
      search("cooking spaghetti")
      vim.fn.writefile({ "", "A rocket flies to the moon." }, "empty")
      search("space travel")
    ]]
    assert.equal("pets.txt:3 of 2;a b.txt:1 of 2;empty:2 of 3;", printed_by(source:format(project)))
  end)
end)

programs.describe("LÖVE", function()
  local folder = Folder.new()

  pretrained.it_with("SmolLM2-135M-Instruct")("shows a character's answer", function()
    folder:write("conf.lua", programs.HEADLESS_LOVE)
    -- Without a display: a line is typed, and the frames go on until the answer has some words.
    local main = ("dofile(%q)"):format(lfs.currentdir() .. "/examples/love/main.lua")
      .. [[
      function love.run()
        local shown = {}
        love.graphics = { circle = function() end }
        function love.graphics.printf(text) shown[text:match("%a+")] = text end
        love.textinput("Is there a room for me?é")
        love.keypressed("backspace")
        love.draw()
        print(shown.You)
        love.keypressed("return")
        return function()
          love.update(0.01)
          love.draw()
          love.timer.sleep(0.01)
          if shown.Mara:find("^Mara: %S+ %S+ ") then
            print(shown.Mara)
            return 0
          end
        end
      end
    ]]
    folder:write("main.lua", main)
    local output = programs.output_of("env SDL_VIDEODRIVER=dummy love " .. folder.root)
    assert.matches("^You: Is there a room for me%?\nMara: %u", output)
  end)
end)
