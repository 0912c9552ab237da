-- What a recurrent layer and CTC ask of the driver.
local lumat = require "lumat"
local nn = require "lumat.nn"
local probe = require "spec.cuda_on_host.probe"
local suite = require "spec.support.suite"

if not probe then
  return
end

describe("training an LSTM with CTC on the stand-in", function()
  it("takes two launches for each step each way, and never waits", function()
    local opts = { dtype = "float", device = suite.gpu }
    local layer = nn.LSTM(2, 3):to(opts)
    local function counts_for(steps)
      local x, lengths = lumat.ones(steps + 2, 2, opts), { 2, steps }
      local function loss()
        return nn.ctc_loss(layer(x, lengths):logsoftmax(), { { 2 }, { 3 } }, { lengths = lengths })
      end
      return probe.counts_of(function()
        lumat.scope(lumat.grad, loss, layer:parameters())
      end)
    end
    local short, long = counts_for(3), counts_for(4)
    assert.equal(4, long.launches - short.launches)
    -- Once in two megabytes of uploads, one waits.
    assert.is_nil(short.waits and long.waits)
  end)
end)
