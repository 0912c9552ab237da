-- What attention asks of a GPU does not grow with the heads, the sequences or the squared length.
local lumat = require "lumat"
local probe = require "spec.cuda_on_host.probe"
local suite = require "spec.support.suite"

if not probe then
  return
end

local FLOATS = { dtype = "float", device = suite.gpu }

describe("attention on the stand-in", function()
  -- The counts of the forward pass, and of both with the loss.
  local function counts_for(opts)
    local q, k, v = lumat.ones(24, 8, FLOATS), lumat.ones(24, 8, FLOATS), lumat.ones(24, 8, FLOATS)
    local function loss()
      return lumat.attention(q, k, v, opts):allsum()
    end
    return probe.warm_counts_of(function()
      lumat.attention(q, k, v, opts)
    end),
      probe.warm_counts_of(function()
        lumat.grad(loss, { q, k, v })
      end)
  end

  it("never waits, and launches as often for many heads and sequences as for one", function()
    local forward, both = counts_for { causal = true }
    assert.same({ launches = 1 }, forward)
    assert.same({ launches = 7 }, both)
    assert.same({ forward, both }, { counts_for { heads = 4, lengths = { 6, 6, 6, 6 } } })
  end)

  it("only uploads the lengths if they differ", function()
    local forward, both = counts_for { heads = 2, lengths = { 9, 1, 4, 10 } }
    assert.same({ launches = 1, uploads = 2 }, forward)
    assert.same({ launches = 7, uploads = 4 }, both)
  end)

  it("takes two launches for one query", function()
    local q, cache = lumat.ones(1, 8, FLOATS), lumat.ones(200, 4, FLOATS)
    local counts = probe.warm_counts_of(function()
      lumat.attention(q, cache, cache, { heads = 4, kv_heads = 2 })
    end)
    assert.same({ launches = 2 }, counts)
  end)

  it("has rope and rms_norm beside it, at one launch each", function()
    local x = lumat.ones(6, 8, FLOATS)
    local counts = probe.warm_counts_of(function()
      lumat.rms_norm(x:rope { heads = 2, lengths = { 3, 3 } }, x)
    end)
    assert.same({ launches = 2, uploads = 1 }, counts)
  end)
end)
