local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

-- Its input serves as the keys, and negated as the values.
local Keeper = nn.class("Keeper")

function Keeper:forward(x, opts)
  return opts.cache:append(self, x, -x)
end

local Model = nn.class("Model")

function Model:init()
  self.layers = { Keeper(), Keeper() }
end

function Model:forward(x, opts)
  self.layers[1](x, opts)
  if opts.fails then
    error("as asked")
  end
  return self.layers[opts.repeats and 1 or 2](x, opts)
end

suite.on_each_placement("a KVCache", function(placement)
  local model, cache
  before_each(function()
    model = Model()
    cache = nn.KVCache(model)
  end)

  local function column(first, last)
    return lumat.arange(first, last, placement):trans()
  end

  local function feed(first, last)
    return model(column(first, last), { cache = cache })
  end

  it("gives all rows so far, through scopes, and seldom moves", function()
    local moves, address = 0, nil
    for position = 1, 70 do
      lumat.scope(function()
        local storage = require("lumat.grad.region").of((feed(position, position))).storage
        moves, address = moves + (storage == address and 0 or 1), storage
      end)
    end
    assert.equal(2, moves)
    local keys, values = feed(71, 300)
    suite.assert_matrix(column(1, 300):totable(), keys)
    suite.assert_matrix((-column(1, 300)):totable(), values)
    assert.same({ 300, 300 }, { cache:length(), cache:length(model.layers[1]) })
  end)

  it("can be truncated, and takes rows of another kind once it is empty", function()
    feed(1, 5)
    assert.equal(2, cache:truncate(2):length())
    suite.assert_matrix({ { 1 }, { 2 }, { 9 } }, (feed(9, 9)))
    cache:truncate(0)
    suite.assert_matrix({ { 1, 1 } }, (model(lumat.ones(1, 2, placement), { cache = cache })))
  end)

  it("stays as it was after any call that fails", function()
    feed(1, 2)
    local x, first = column(3, 40), model.layers[1]
    -- stylua: ignore
    for message, mistake in pairs {
      ["as asked"] = function() model(x, { cache = cache, fails = true }) end,
      ["Model: the cache belongs to another model"] = function() Model()(x, { cache = cache }) end,
      ["Keeper runs twice"] = function() model(x, { cache = cache, repeats = true }) end,
      ["a cache is for inference"] = function()
        lumat.grad(function() model(x, { cache = cache }) end, { x })
      end,
      ["this Keeper is no part of"] = function() cache:append(Keeper(), x, x) end,
      ["the keys are 38x1 and the values 1x1"] = function() cache:append(first, x, x:row(1)) end,
      ["the new values are 38x2"] = function()
        cache:append(first, x, lumat.concat_cols { x, x })
      end,
      ["the length is 3, but the cache holds 2"] = function() cache:truncate(3) end,
      ["a whole number from 0, got -1"] = function() cache:truncate(-1) end,
      ["call methods with a colon"] = function() cache.length() end,
      ["the model must be a layer, got nil"] = function() nn.KVCache() end,
    } do
      suite.assert_fails(mistake, message)
      assert.same({ 2, 2 }, { cache:length(first), cache:length() })
    end
    suite.assert_matrix({ { 1 }, { 2 }, { 7 } }, (feed(7, 7)))
  end)
end)
