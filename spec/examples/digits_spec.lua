local Folder = require "spec.support.folder"
local suite = require "spec.support.suite"

local function run(arguments)
  return suite.luajit("examples/digits.lua --device cpu " .. arguments, { OMP_NUM_THREADS = 1 })
end

suite.on_cpu("examples/digits.lua", function()
  local folder = Folder.new()

  it("learns from WAV files, and saves a model that transcribes alike #large", function()
    local model, sound = folder:path("model.safetensors"), folder:path("sound.wav")
    os.execute(("espeak-ng -v en-us+m3 -w %s '4 0 7'"):format(sound))
    local training = "--train 80 --test 10 --epochs 30 --batch 4 --save %s %s"
    local output, status = run(training:format(model, sound))
    assert(status == 0, output)
    -- Guessing would get none.
    assert(tonumber(output:match("(%d+) of 10 held%-out strings are right")) >= 3, output)
    local transcript = assert(output:match("sound%.wav: %d[%d ]*$"), output)
    suite.assert_contains(run(("--load %s %s"):format(model, sound)), transcript)
  end)

  it("says what is wrong before it trains", function()
    for arguments, message in pairs {
      [folder:write("text.wav", "no sound")] = "text.wav: not a sound file",
      ["--load " .. folder:path("absent")] = "absent: No such file",
      ["--train 1000000"] = "--train and --test must add up to at most 100000",
    } do
      local output, status = run(arguments)
      assert.equal(1, status)
      suite.assert_contains(output, message)
      assert.not_matches("traceback", output)
    end
  end)
end)
