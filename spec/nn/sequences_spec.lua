-- Recurrent layers and CTC as a script uses them. spec/ops has the values of their kernels.
local assert_close = require("lumat.testing").assert_close
local check = require "lumat.check"
local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

gradients.in_double("a recurrent layer", function()
  for _, kind in ipairs { "LSTM", "GRU" } do
    it(kind .. " gives the same in pieces, if each starts from the state of the last", function()
      local layer, x = nn[kind](2, 3, { num_layers = 2 }), lumat.randn(7, 2)
      local whole, _, final = layer(x, { 3, 4 })
      local start, _, state = layer(x:take_rows { 1, 2, 3, 4 }, { 3, 1 })
      local rest, _, last = lumat.scope(layer, x:rows(5), { 0, 3 }, state)
      assert_close(lumat.concat_rows { start, rest }, whole)
      for name, expected in pairs(final) do
        assert_close(last[name], expected)
      end
      assert_close(final.h:cols(4), whole:take_rows { 3, 7 })
    end)
  end

  it("takes no lengths as one sequence, and no state as zeros", function()
    local layer, x = nn.LSTM(2, 3), lumat.randn(4, 2)
    local y, lengths = layer(x)
    assert.is_nil(lengths)
    assert_close(y, (layer(x, { 4 }, { h = lumat.zeros(1, 3), c = lumat.zeros(1, 3) })))
  end)

  it("takes no rows and no sequences", function()
    local layer = nn.GRU(2, 3, { bidirectional = true })
    for _, lengths in ipairs { {}, { 0, 0 } } do
      local _, grads, y, state = lumat.grad(function()
        local y, _, state = layer(lumat.zeros(0, 2), lengths)
        return state.h:allsum(), y, state
      end, layer:parameters())
      assert.equal("0x6", check.shape(y))
      assert_close(state.h, lumat.zeros(#lengths, 6))
      assert_close(grads.weight_hh_l0, 0)
    end
  end)

  it("gets its lengths from Sequential", function()
    local model, x = nn.Sequential { nn.Tanh(), nn.GRU(2, 3), nn.LSTM(3, 2) }, lumat.randn(5, 2)
    local y, lengths = model(x, { 2, 3 })
    assert.same({ 2, 3 }, lengths)
    assert_close(y:rows(3), (model(x:rows(3))))
  end)

  it("drops out between its layers, in training only", function()
    local layer, x = nn.GRU(2, 3, { num_layers = 2, dropout = 1 }), lumat.randn(4, 2)
    local y = layer(x)
    assert_close(y, (layer(2 * x)))
    assert.is_true(y:abs():min() > 0)
    local plain = nn.GRU(2, 3, { num_layers = 2 }):load(layer:parameters())
    assert_close(layer:eval()(x), (plain(x)))
  end)

  it("shows its settings", function()
    assert.equal("GRU(2, 3)", tostring(nn.GRU(2, 3)))
    local layer = nn.LSTM(2, 3, { num_layers = 2, bidirectional = true })
    assert.equal("LSTM(2, 3, 2 layers, bidirectional)", tostring(layer))
  end)

  it("says what is wrong with a call", function()
    local layer, x, part = nn.LSTM(2, 3), lumat.ones(4, 2), lumat.ones(1, 3)
    for message, arguments in pairs {
      ["the input is 4x3, but the 12x2 weight takes 2 columns"] = { lumat.ones(4, 3) },
      ["LSTM: lengths add up to 5, but there are 4 rows"] = { x, { 2, 3 } },
      ["entry 2 of lengths must be a whole number from 0, got -1"] = { x, { 5, -1 } },
      ["lengths must be a list without holes, got a table"] = { x, { 2, [3] = 2 } },
      ["the state comes third, as in layer(x, nil, state)"] = { x, { h = part, c = part } },
      ["a recurrent layer takes no cache"] = { x, { 4 }, { cache = nn.KVCache(layer) } },
      ["the state must be a table with h and c, got a 1x3 matrix"] = { x, { 4 }, part },
      ["state.c must be a matrix, got nil"] = { x, { 4 }, { h = part } },
      ["state.h is 1x3, but must be 2x3"] = { x, { 2, 2 }, { h = part, c = part } },
      ["dtypes differ: float and double"] = { x:to { dtype = "float" } },
    } do
      suite.assert_fails(function()
        layer(unpack(arguments))
      end, message)
    end
    suite.assert_fails(function()
      nn.GRU(2, 3, { num_layers = 1e9 })
    end, "GRU: num_layers must be at most 1000, got 1000000000")
  end)
end)

gradients.in_double("CTC", function()
  it("averages each loss over its labels and then over the batch, or as asked", function()
    -- The first two targets have one path each, and the third is too long.
    local log_probs = lumat.full(6, 3, -1)
    local function loss(count, opts)
      opts.lengths = { unpack({ 2, 3, 1 }, 1, count) }
      local targets = { unpack({ {}, { 2, 2 }, { 2, 3 } }, 1, count) }
      return nn.ctc_loss(log_probs:rows(1, count + 3), targets, opts)
    end
    assert_close(loss(2, {}), (2 + 3 / 2) / 2)
    assert_close(loss(2, { reduction = "sum" }), 5)
    assert_close(loss(3, { reduction = "none" }), { { 2 }, { 3 }, { math.huge } })
    assert_close(loss(3, {}), math.huge)
    assert_close(loss(3, { zero_infinity = true }), (2 + 3 / 2) / 3)
    assert_close(nn.ctc_loss(lumat.zeros(0, 3), {}, { lengths = {} }), 0)
  end)

  it("decodes by merging repeats and then dropping blanks, within each sequence", function()
    local log_probs = lumat.onehot({ 1, 2, 2, 1, 2, 3, 3, 3, 1 }, 3):log()
    local labels, frames = nn.ctc_decode(log_probs, { lengths = { 6, 0, 2, 1 } })
    assert.same({ { 2, 2, 3 }, {}, { 3 }, {} }, labels)
    assert.same({ { 2, 5, 6 }, {}, { 1 }, {} }, frames)
    assert.same({ { 1, 2, 1, 2, 1 } }, (nn.ctc_decode(log_probs, { blank = 3 })))
    assert.same({ {} }, (nn.ctc_decode(lumat.zeros(0, 3))))
  end)

  it("says what is wrong with a call", function()
    local log_probs = lumat.zeros(4, 3)
    for message, arguments in pairs {
      ["targets must be a list of lists of classes, but entry 1 is 2"] = { { 2, 3 } },
      ["targets[1][2] must be a class from 1 to 3 other than the blank, 1, got 1"] = {
        { { 2, 1 } },
      },
      ["targets[2][1] must be a class from 1 to 3"] = { { {}, { 4 } }, { lengths = { 2, 2 } } },
      ["number of targets is 2, but that of the sequences in lengths is 1"] = { { {}, {} } },
      ["lengths add up to 3, but there are 4 rows"] = { { {} }, { lengths = { 3 } } },
      ["blank is class 4, but the 4x3 log_probs have 3 classes"] = { { {} }, { blank = 4 } },
      ["give the lengths as { lengths = { ... } }"] = { { {}, {} }, { 2, 2 } },
      ["blank must be a whole number from 1, got 0"] = { { {} }, { blank = 0 } },
    } do
      suite.assert_fails(function()
        nn.ctc_loss(log_probs, unpack(arguments))
      end, "nn.ctc_loss: ", message)
    end
  end)
end)
