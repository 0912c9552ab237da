local Folder = require "spec.support.folder"
local hosted = require "spec.support.hosts.hosted"
local suite = require "spec.support.suite"

-- Turkish has a decimal comma, and its capital I is not that of i.
suite.on_cpu("under a Turkish locale", function()
  local folder = Folder.new()

  it("numbers and names stay as they are", function()
    os.execute("localedef -i tr_TR -f ISO-8859-9 " .. folder:path("tr_TR"))
    finally(function()
      os.execute("rm -r " .. folder:path("tr_TR"))
    end)
    folder:write("a.txt", "1.5 INF\n")
    local source = [[
      assert(os.setlocale("tr_TR"), "localedef needs the package locales")
      local lumat, nn, folder = require "lumat", require "lumat.nn", os.getenv("LOCPATH")
      local x = lumat.matrix { 1.5, math.huge }
      print(tostring(x):match("%S+%s+%S+$"), select(2, pcall(lumat.eye, 1.5)):match("got .*"))

      lumat.save(folder .. "/a.ark", { x = x }, { text = true })
      print(lumat.load(folder .. "/a.ark").x:get(1, 1))
      print(lumat.load(folder .. "/a.txt"):get(1, 2))

      local optimizer = nn.SGD({ x }, { lr = 0.25 })
      optimizer:save(folder .. "/optimizer")
      optimizer.lr = 1
      optimizer:load(folder .. "/optimizer")
      print(optimizer.lr)
    ]]
    local lines = hosted(source, { LOCPATH = folder.root })
    assert.are.same({ "1.5  inf\tgot 1.5", "1.5", "inf", "0.25" }, lines)
  end)
end)
