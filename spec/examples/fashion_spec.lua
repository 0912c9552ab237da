local Folder = require "spec.support.folder"
local job = require "spec.support.hosts.job"
local lumat = require "lumat"
local suite = require "spec.support.suite"

local function run(arguments)
  local output, status = suite.luajit("examples/fashion.lua --device cpu " .. arguments)
  assert(status == 0, output)
  return output
end

-- 300 images of random bytes, with random labels.
local function write_tiny_set(folder, name)
  local function bytes(count, most)
    local list = {}
    for k = 1, count do
      list[k] = string.char(math.random(0, most))
    end
    return table.concat(list)
  end
  local count = "\0\0\1\44"
  local images = "\0\0\8\3" .. count .. ("\0\0\0\28"):rep(2) .. bytes(300 * 784, 255)
  folder:write(name .. "-images-idx3-ubyte.gz", images)
  folder:write(name .. "-labels-idx1-ubyte.gz", "\0\0\8\1" .. count .. bytes(300, 9))
end

suite.on_cpu("examples/fashion.lua", function()
  local folder = Folder.new()

  before_each(function()
    math.randomseed(1)
    write_tiny_set(folder, "train")
    write_tiny_set(folder, "t10k")
  end)

  it("reaches 83% on Fashion-MNIST in one epoch, and draws no bar in a pipe", function()
    local output = run("--epochs 1")
    assert(tonumber(output:match("test accuracy: ([%d.]+)%%")) >= 83, output)
    assert.not_matches("\r", output)
  end)

  it("resumes to the weights and the curve of an unbroken run", function()
    local function train(name, epochs)
      local path = folder:path(name)
      return run(
        ("--data %s --epochs %d --checkpoint %s --curve %s.svg"):format(
          folder.root,
          epochs,
          path,
          path
        )
      )
    end
    train("whole", 3)
    train("parts", 1)
    suite.assert_contains(train("parts", 3), "resuming after epoch 1\nepoch 2 of 3")
    for _, file in ipairs { ".3.model.safetensors", ".3.optimizer.safetensors", ".csv", ".svg" } do
      assert(folder:read("whole" .. file) == folder:read("parts" .. file), file .. " differs")
    end
    assert.is_nil(io.open(folder:path("parts.2.model.safetensors")))
    assert.equal(6, select(2, folder:read("parts.svg"):gsub("<circle", "")))
  end)

  it("lowers the loss of the convolutional model, and resumes it exactly", function()
    local function train(name, epochs)
      local options = "--model conv --data %s --epochs %d --checkpoint %s"
      return run(options:format(folder.root, epochs, folder:path(name)))
    end
    local first, last = train("whole", 3):match("1 of 3: training loss (%S+),.*loss (%S+),")
    assert(tonumber(last) < tonumber(first))
    train("parts", 1)
    train("parts", 3)
    local file = ".3.model.safetensors"
    assert(folder:read("whole" .. file) == folder:read("parts" .. file))
    assert.are.same({ 32, 16, 3, 3 }, lumat.open(folder:path("whole" .. file)):shape("4.weight"))
  end)

  job.describe("under mpirun", function()
    it("loses a rank, and resumes to the results of one process, printed once", function()
      local options = ("--data %s --epochs 2 --checkpoint "):format(folder.root)
      local alone = run(options .. folder:path("alone"))
      local example = " examples/fashion.lua --device cpu " .. options .. folder:path("ranks")
      local death_in_epoch_2 = folder:write(
        "death.lua",
        [[
        local dist, ffi, calls = require "lumat.dist", require "ffi", 0
        ffi.cdef "int raise(int signal);"
        local average = dist.average
        function dist.average(...)
          calls = calls + 1
          if calls == 6 and dist.rank() == 1 then ffi.C.raise(9) end
          return average(...)
        end
      ]]
      )
      suite.assert_contains(
        job.run(2, ("-e 'dofile %q'"):format(death_in_epoch_2) .. example),
        "signal 9"
      )
      local output, status = job.run(2, example)
      assert(status == 0, output)
      assert.equal((alone:gsub("epoch 1 of 2[^\n]*", "resuming after epoch 1")), output)
      local weights = lumat.load(folder:path("ranks.2.model.safetensors"))
      for name, expected in pairs(lumat.load(folder:path("alone.2.model.safetensors"))) do
        suite.assert_near(0, (weights[name] - expected):abs():mean(), 1e-7)
      end
    end)
  end)
end)

suite.on_cpu("examples/chart.lua", function()
  it("keeps text as text, and leaves out values that are not finite", function()
    local panel = { label = "</text>&", values = { 2, 0 / 0, math.huge, 2 } }
    local svg = dofile("examples/chart.lua").render("<b>", "x", { panel })
    suite.assert_contains(svg, ">&lt;b&gt;</text>", ">&lt;/text&gt;&amp;</text>")
    assert.equal(2, select(2, svg:gsub("<circle", "")))
    assert.is_nil(svg:find("nan") or svg:find("inf"))
  end)

  it("writes only characters that XML allows", function()
    local panel = { label = "é caf\233<\u{FFFF}", values = { 1 } }
    local svg = dofile("examples/chart.lua").render("\237\160\128", "x", { panel })
    suite.assert_contains(svg, ">é caf\u{FFFD}&lt; </text>")
    assert.is_nil(svg:find("\237\160"))
  end)
end)
