local ffi = require "ffi"
local lumat = require "lumat"
local nn = require "lumat.nn"
local suite = require "spec.support.suite"

local function assert_freed(...)
  for k = 1, select("#", ...) do
    assert.equal("freed matrix", tostring((select(k, ...))))
  end
end

suite.on_each_device("a scope", function(device)
  local opts = { dtype = "float", device = device }
  local function full(value)
    return lumat.full(2, 2, value, opts)
  end

  it("passes arguments and results on, and frees the rest of what was made within", function()
    local older, dropped = full(2), nil
    local function pack(...)
      return { n = select("#", ...), ... }
    end
    local results = pack(lumat.scope(function(x, absent, term)
      dropped = x * 3
      return absent, dropped + term, x:to(opts):fill(4):sum(), nil
    end, older, nil, 1))
    assert.same({ 4, 16 }, { results.n, results[3] })
    suite.assert_matrix(7, results[2])
    suite.assert_matrix(4, older)
    assert_freed(dropped)
  end)

  it("gives the memory back without the collector", function()
    collectgarbage() -- since LuaJIT runs the finalizers that are due even when it is stopped
    collectgarbage("stop")
    finally(function()
      collectgarbage("restart")
    end)
    local before = lumat.memory(device).in_use
    lumat.scope(function()
      full(1):exp():rowsort()
      full(1):free()
    end)
    assert.equal(before, lumat.memory(device).in_use)
  end)

  it("leaves to the collector what is dropped before it ends", function()
    lumat.scope(function()
      local watched = setmetatable({ full(1) }, { __mode = "v" })
      collectgarbage()
      assert.is_nil(watched[1])
    end)
  end)

  it("spares what is returned in tables, however deep or circular", function()
    local first = lumat.scope(function()
      local head = { [full(1)] = true }
      local tail = head
      for _ = 1, 1e5 do
        tail.link = {}
        tail = tail.link
      end
      tail.link, tail.matrix = head, full(2)
      return head
    end)
    local last = first
    while not last.matrix do
      last = last.link
    end
    first.link = nil
    suite.assert_matrix(1, (next(first)))
    suite.assert_matrix(2, last.matrix)
  end)

  it("spares the storage of a returned view, and statistics", function()
    local whole, stats
    local view, row = lumat.scope(function()
      whole, stats = full(5), full(6):colstats()
      return whole:row(2), full(7)[1]
    end)
    full(0) -- would take over a block that had been released
    assert_freed(whole)
    suite.assert_matrix(5, view)
    suite.assert_matrix(6, stats:mean())
    assert.equal(7, row[2])
  end)

  it("hands its results to the enclosing one, but not what is kept", function()
    local returned, kept, kept_later, made_after
    lumat.scope(function()
      returned, kept_later = lumat.scope(function()
        kept = full(1):keep()
        return full(2), full(3)
      end)
      suite.assert_matrix(2, returned)
      made_after = full(4)
      lumat.scope(kept_later.keep, kept_later)
    end)
    assert_freed(returned, made_after)
    suite.assert_matrix(4, kept + kept_later)
  end)

  it("ends by an error too, which it passes on as it is", function()
    local dropped, problem = nil, {}
    local succeeded, caught = pcall(lumat.scope, function()
      dropped, problem.matrix = full(1), full(2)
      error(problem)
    end)
    assert.is_false(succeeded)
    assert.equal(problem, caught)
    assert_freed(dropped)
    suite.assert_matrix(2, problem.matrix)
    assert.same({ false, "as it is" }, { pcall(lumat.scope, error, "as it is", 0) })
  end)

  it("may yield, and frees only what its own coroutine made", function()
    local function request(value)
      return lumat.scope(function()
        local x = full(value)
        coroutine.yield(x)
        return x + 1
      end)
    end
    local first, second = coroutine.wrap(request), coroutine.wrap(request)
    local of_first, of_second
    lumat.scope(function()
      of_first, of_second = first(10), second(20)
    end)
    local between = full(30)
    suite.assert_matrix(11, first())
    assert_freed(of_first)
    suite.assert_matrix(50, of_second + between)
    suite.assert_matrix(21, second())
    assert_freed(of_second)
  end)

  it("does not hold on to a coroutine that is abandoned within it", function()
    local watched = setmetatable({ coroutine.create(lumat.scope) }, { __mode = "v" })
    assert(coroutine.resume(watched[1], coroutine.yield))
    collectgarbage()
    assert.is_nil(watched[1])
  end)

  it("within lumat.grad spares what the gradient needs, until the enclosing one ends", function()
    local x, needed, needless = full(3), nil, nil
    local grads = lumat.scope(function()
      local _, found = lumat.grad(function()
        local loss = lumat.scope(function()
          needed, needless = lumat.scope(full, 2), full(0)
          return lumat.mul_elem(lumat.mul_elem(x, x), needed):allsum()
        end)
        assert_freed(needless)
        suite.assert_matrix(2, needed)
        return loss
      end, { x })
      return found
    end)
    suite.assert_matrix(12, grads[1])
    assert_freed(needed)
  end)

  it("within lumat.grad may hold views of a parameter, used or not", function()
    local x = lumat.matrix({ { 1, 2 }, { 3, 4 } }, opts)
    local _, grads = lumat.grad(function()
      return lumat.scope(function()
        x:col(1):detach():sum()
        return (x:rows(1, 2):row(2) ^ 2):allsum() + x:col(2):allsum()
      end)
    end, { x })
    suite.assert_matrix({ { 0, 1 }, { 6, 9 } }, grads[1])
  end)

  it("around each step leaves training as it is, whatever state lumat makes within", function()
    local path = os.tmpname()
    finally(function()
      os.remove(path)
    end)
    local function train(run)
      lumat.seed(1)
      local model, optimizer, next_batch
      local points, labels = lumat.rand(8, 3, opts), lumat.matrix({ 1, 2, 1, 2, 2, 1, 1, 2 }, opts)
      run(function()
        model = nn.Sequential({ nn.Linear(3, 2), nn.BatchNorm(2) }):to(opts)
        optimizer = nn.Adam(model:parameters(), { lr = 0.1 })
        next_batch = nn.batches({ points, labels }, { size = 2, shuffle = true })
      end)
      local function step()
        local x, y = next_batch()
        local _, grads = lumat.grad(function()
          return nn.cross_entropy(model(x:to { dtype = model[1].weight:dtype() }), y)
        end, model:parameters())
        optimizer:step(grads)
      end
      run(step)
      run(model.to, model, { dtype = "double" })
      run(step)
      run(optimizer.save, optimizer, path)
      run(function()
        optimizer:load(path)
      end)
      run(step)
      return run(model:eval(), points:to { dtype = "double" }):totable()
    end
    local expected = train(function(f, ...)
      return f(...)
    end)
    assert.same(expected, train(lumat.scope))
  end)
end)

suite.on_cpu("a scope", function()
  local CPU = { device = "cpu" }

  it("spares the memory behind a returned pointer, and behind a wrapped one", function()
    local pointer, of_pointer, of_owner, of_array = lumat.scope(function()
      local owner = { lumat.full(1, 2, 3, CPU) }
      return lumat.full(1, 2, 1, CPU):data(),
        lumat.wrap(lumat.full(1, 2, 2, CPU):data(), 1, 2),
        lumat.wrap(owner[1]:data() + 1, 1, 1, { owner = owner }),
        lumat.wrap(ffi.new("float[2]", 4), 1, 2):col(2)
    end)
    for _ = 1, 4 do
      collectgarbage()
      lumat.zeros(1, 2, CPU)
      ffi.new("float[2]")
    end
    assert.same({ 1, 2, 3, 4 }, { pointer[1], of_pointer:max(), of_owner:item(), of_array:item() })
  end)

  it("needs something to call, and keep needs a matrix", function()
    local freed = lumat.ones(1, 1, CPU)
    freed:free()
    -- stylua: ignore
    for cause, call in pairs {
      ["lumat.scope: f must be a function, got a table"] = function() lumat.scope({}) end,
      ["lumat.keep: self (call methods with a colon) must be"] = function() freed.keep() end,
      ["got a matrix that has been freed"] = function() freed:keep() end,
    } do
      suite.assert_fails(call, "scope_spec.lua", cause)
    end
  end)
end)
