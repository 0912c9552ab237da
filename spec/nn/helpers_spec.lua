local gradients = require "spec.support.gradients"
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

gradients.in_double("nn.batches", function()
  local function collected(opts)
    local labels = lumat.arange(1, 7, { dtype = "int", device = "cpu" })
    local examples, sizes, order = lumat.arange(1, 7):trans() * lumat.matrix { 10, 20 }, {}, {}
    for x, y in nn.batches({ examples, labels }, opts) do
      sizes[#sizes + 1] = y:nrow()
      for i = 1, y:nrow() do
        order[#order + 1] = y:get(i, 1)
        assert.are.same({ 10 * y:get(i, 1), 20 * y:get(i, 1) }, x:totable()[i])
      end
    end
    return order, sizes
  end

  it("cuts in order, with a short last batch unless that is dropped", function()
    assert.are.same({ { 1, 2, 3, 4, 5, 6, 7 }, { 3, 3, 1 } }, { collected { size = 3 } })
    assert.are.same(
      { { 1, 2, 3, 4, 5, 6 }, { 3, 3 } },
      { collected { size = 3, drop_last = true } }
    )
    assert.is_nil(nn.batches({ lumat.zeros(0, 2) }, { shuffle = true })())
  end)

  it("shuffles anew each time, as the seed says", function()
    local opts = { size = 4, shuffle = true }
    local first, second = collected(opts), collected(opts)
    lumat.seed(1)
    assert.are.same(first, (collected(opts)))
    assert.are_not.same(first, second)
    table.sort(first)
    assert.are.same({ 1, 2, 3, 4, 5, 6, 7 }, first)
  end)

  it("refuses unequal counts and bad options", function()
    suite.assert_fails(function()
      nn.batches { lumat.zeros(4, 2), lumat.zeros(1, 3) }
    end, "entry 2 is 1x3, but needs a row for each of the 4 examples")
    suite.assert_fails(function()
      nn.batches({ lumat.zeros(4, 2) }, { size = 0 })
    end, "size must be a whole number from 1, got 0")
  end)
end)

gradients.in_double("nn.clip_grad_norm", function()
  it("only measures if there is no limit, even an infinite gradient", function()
    local grad = lumat.matrix { math.huge, 2 }
    assert.equal(math.huge, nn.clip_grad_norm({ grad }, math.huge):item())
    assert.same({ { math.huge, 2 } }, grad:totable())
  end)

  it("refuses a NaN or an infinity, and changes nothing", function()
    for name, value in pairs { ["a NaN"] = 0 / 0, ["an infinity"] = -math.huge } do
      local grads = { a = lumat.matrix { 30, 40 }, b = lumat.matrix { 5, value } }
      suite.assert_fails(function()
        nn.clip_grad_norm(grads, 1)
      end, 'the gradient of "b" has ' .. name)
      suite.assert_matrix({ { 30, 40, 5, value } }, lumat.concat_cols { grads.a, grads.b })
    end
  end)

  it("scales gradients of any finite size", function()
    for _, case in ipairs { { "double", 1e200 }, { "double", 1.5e308 }, { "float", 3e38 } } do
      local grad = lumat.full(2, 2, case[2], { dtype = case[1] })
      local norm = nn.clip_grad_norm({ grad }, 2e-9)
      suite.assert_matrix(lumat.full(1, 1, 2 * case[2], { dtype = case[1] }):item(), norm, 1e-15)
      suite.assert_matrix(1, grad * 1e9, 1e-6)
    end
  end)

  it("scales all gradients together, and only if they are too large", function()
    local grads = { a = lumat.matrix { 3, 4 }, b = lumat.matrix({ 12 }, { dtype = "float" }) }
    assert.equal(13, nn.clip_grad_norm(grads, 20):item())
    suite.assert_matrix({ { 3, 4 } }, grads.a)
    assert.equal(13, nn.clip_grad_norm(grads, 6.5):item())
    suite.assert_matrix({ { 1.5, 2 } }, grads.a, 1e-6)
    suite.assert_matrix(6, grads.b, 1e-6)
  end)
end)

gradients.in_double("nn.gradcheck", function()
  it("finds a wrong gradient and its place, and restores the parameters", function()
    local w = lumat.matrix { 0, 0.25 }
    local largest, key, i, j = nn.gradcheck(function()
      return lumat.mul_elem(w, w:detach()):allsum()
    end, { w = w })
    suite.assert_near(0.25, largest, 1e-9)
    assert.are.same({ "w", 1, 2 }, { key, i, j })
    suite.assert_matrix({ { 0, 0.25 } }, w)
  end)

  it("gives each call of f the same random numbers", function()
    local w, dropout = lumat.randn(4, 4), nn.Dropout()
    local largest = nn.gradcheck(function()
      return dropout(w):allsum()
    end, { w })
    suite.assert_near(0, largest, 1e-9)
  end)

  it("never passes NaN", function()
    local w = lumat.matrix { -1 }
    local largest = nn.gradcheck(function()
      return w:sqrt()
    end, { w })
    assert.equal(math.huge, largest)
  end)
end)
